"""pytest-cov on several ranks."""

import coverage
import pytest

FILES = {
    "lib.py": """
        def work(rank):
            if rank == 0:
                return 1
            if rank == 1:
                return 2
            return 3
    """,
    "test_m.py": "import os, lib\ndef test_it():\n    assert lib.work(int(os.environ['GEN_TESTS_RANK']))\n",
}


@pytest.mark.parametrize("more", ["", "--cov-append -n 2"])
def test_every_ranks_lines_count_every_time(project, more):
    ini = f"[pytest]\naddopts = --cov=lib --cov-fail-under=100 --cov-report=term {more}\n"
    project.write("name,ranks,working_directory\ntest_m,3,.", FILES | {"pytest.ini": ini})
    (outcome,) = project.ctest("--repeat", "until-fail:4").values()
    assert outcome.status == "Passed" and outcome.output.count("Total coverage: 100.00%") == 1
    data = coverage.CoverageData(project.suite / ".coverage")
    data.read()
    assert sorted(data.lines(str(project.suite / "lib.py"))) == [1, 2, 3, 4, 5, 6]
    assert [path.name for path in project.suite.glob(".coverage*")] == [".coverage"]


def test_lines_that_no_rank_has_run_still_fail_it(project):
    ini = "[pytest]\naddopts = --cov=lib --cov-fail-under=100\n"
    (outcome,) = project.write("name,ranks\ntest_m,2", FILES | {"pytest.ini": ini}).ctest().values()
    assert outcome.status == "Failed" and "Total coverage: 83.33%" in outcome.output
    assert "no case failed, but a plugin failed the run" in outcome.output
