"""The suite of tests that go wrong in the ways that users report."""

import re

import pytest

from support import WITH_OUR_MACROS, shared

pytest.importorskip("paddle")


@pytest.fixture(scope="module")
def outcomes(module_project):
    path = shared("inputs/misbehaving/testslist.csv")
    return module_project.write(top=WITH_OUR_MACROS.replace("suite/testslist.csv", f'"{path}"')).ctest("-j6")


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("test_plain_function_fails", "Failed", r"assert"),
        ("test_has_no_tests", "Failed", r"no tests were found"),
        ("test_exits_early", "Failed", r"exited with status 0 during \S*test_a_leaves"),
        ("test_all_skipped", "Skipped", r"needs a newer driver"),
        ("test_one_rank_crashes", "Failed", r"\Agen_tests: rank 1 was killed by SIGKILL"),
        ("test_one_rank_hangs", "Failed", r"timed out.*--- rank 0.*in all_reduce.*--- rank 1.*in wait_for_a_file_that"),
        ("test_leaves_a_daemon", "Passed", r"sleep 300 \(pid \d+\) leaked and was ended"),
        ("test_ignores_term", "Failed", r"timed out .*test_never_ends"),
    ],
)
def test_outcome(outcomes, name, status, says):
    assert outcomes[name].status == status
    assert re.search(says, outcomes[name].output, re.DOTALL), outcomes[name].output


def test_nothing_survives(outcomes, module_project):
    assert module_project.processes() == []
