"""Rows that make several tests: one for each size in `ranks`, and one for each of their `parts`."""

import json
import re
from collections import Counter

import pytest

from support import write

NOTING = """
import os
def note(what):
    with open(os.environ["NOTES"], "a") as file:
        print(what, os.environ.get("GEN_TESTS_RANK", 0), os.environ.get("GEN_TESTS_WORLD_SIZE", 1), file=file)
"""
MODULES = {
    "noting": NOTING,
    "test_unit": """
        import unittest
        from noting import note
        class Whole(unittest.TestCase):
            @classmethod
            def setUpClass(cls): note("unit-set-up")
            def test_a(self): note("unit-a")
            def test_b(self): note("unit-b")
        class Loose(unittest.TestCase):
            def test_c(self): note("unit-c")
            def test_d(self): note("unit-d")
            def test_e(self): note("unit-e")
            def test_f(self): note("unit-f")
    """,
    "test_py": """
        import pytest
        from noting import note
        @pytest.fixture(scope="class")
        def shared(): note("py-set-up")
        class TestWhole:
            def test_a(self, shared): note("py-a")
            def test_b(self, shared): note("py-b")
        @pytest.mark.parametrize("word", [(each,) for each in set("cdef")])  # in another order in each process
        def test_word(word): note(f"py-{word[0]}")
        @pytest.mark.parametrize("number", range(3))
        def test_number(number): pass
    """,
    "test_few": "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass",
    "test_sizes": """
        import os, unittest
        from noting import note
        class T(unittest.TestCase):
            def test_it(self): note("size-" + os.environ["GEN_TESTS_MATRIX_OPT"])
    """,
}
LIST = "name,ranks,parts,matrix\ntest_unit,2,3,\ntest_py,,3,\ntest_few,,2,\ntest_sizes,1|3,,opt=x|y\n"


@pytest.fixture(scope="module")
def ran(module_project):
    project = module_project.write(LIST, **MODULES)
    project.env = {"NOTES": project.source / "notes", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}
    project.outcomes = project.ctest("-j2", env=project.env)
    project.notes = Counter((project.source / "notes").read_text().splitlines())
    project.summary = project.gen_tests("report", project.build)
    project.report = json.loads(project.gen_tests("report", project.build, "--json"))
    return project


def cases_of(ran, name):
    test = next(test for test in ran.report["tests"] if test["name"] == name)
    return [case["id"].rpartition(".")[2] for case in test["attempts"][0]["cases"]]


def test_each_case_and_each_class_set_up_runs_once_on_every_rank(ran):
    once = ("set-up", *"abcdef")
    expected = [f"unit-{each} {rank} 2" for each in once for rank in (0, 1)] + [f"py-{each} 0 1" for each in once]
    assert {note: times for note, times in ran.notes.items() if "size" not in note} == dict.fromkeys(expected, 1)


@pytest.mark.parametrize(("row", "cases"), [("test_unit", 2), ("test_py", 3)])
def test_the_parts_are_even(ran, row, cases):
    assert [len(cases_of(ran, f"{row}.part={number}of3")) for number in (1, 2, 3)] == [cases] * 3


def test_a_part_without_a_case_is_a_skip(ran):
    assert [ran.outcomes[f"test_few.part={number}of2"].status for number in (1, 2)] == ["Passed", "Skipped"]
    assert "lower the parts cell (1): test_few.part=2of2" in ran.summary


def test_each_size_is_a_test_beside_the_matrix(ran):
    expected = [f"size-{opt} {rank} {size}" for opt in "xy" for size in (1, 3) for rank in range(size)]
    assert sorted(note for note in ran.notes.elements() if "size" in note) == expected
    assert ran.registered()["test_sizes.opt=y.ranks=3"]["PROCESSORS"] == 3


def test_the_report_has_one_row_for_the_parts(ran):
    assert ran.summary.startswith("7 tests: 7 passed; 3 in parts\n")
    assert re.search(r" s  test_py, in 3 parts\n", ran.summary)
    assert ran.report["in_parts"][0] == {
        "name": "test_few",
        "status": "passed",
        "parts": ["test_few.part=1of2", "test_few.part=2of2"],
    }


def test_list_and_why(ran):
    listed = {test["name"]: test for test in json.loads(ran.gen_tests("list", "suite", "--json"))}
    assert listed.keys() == ran.outcomes.keys()
    assert (listed["test_sizes.opt=x.ranks=3"]["ranks"], listed["test_py.part=2of3"]["parts"]) == (3, 3)
    assert "Its row makes 4 tests" in ran.gen_tests("why", "test_sizes", "--build", ran.build)
    assert "part:    2 of 3" in ran.gen_tests("why", "test_py.part=2of3", "--build", ran.build)


def test_a_case_stays_in_its_part_when_it_is_selected_and_a_missing_part_is_named(ran):
    name = "test_py.part=3of3"
    case = next(case for case in cases_of(ran, name) if case.startswith("test_number"))
    assert "1 run" in ran.gen_tests("run", name, "--case", case, "--build", ran.build, env=ran.env)
    assert "missing part of test_py: 1 of 3, 2 of 3" in ran.gen_tests("report", ran.build, status=1)


def test_cases_that_another_process_would_not_know_again_stay_together(project):
    module = """
        import os, pytest
        from noting import note
        @pytest.mark.parametrize("path, number", [(f"/{os.urandom(4).hex()}", each) for each in range(6)])
        def test_path(path, number): note(f"path-{number}")
        @pytest.mark.parametrize("word", [{each} for each in set("abcdef")])
        def test_object(word): note(min(word))
    """
    notes = project.source / "notes"
    project.write("name,parts\ntest_m,2", test_m=module, noting=NOTING).ctest(env={"NOTES": notes})
    assert sorted(notes.read_text().split()[::3]) == [*"abcdef", *(f"path-{number}" for number in range(6))]
    assert project.gen_tests("report", project.build).startswith("1 test: 1 passed")


def test_parts_in_several_shards_are_one_row(project):
    project.write("name,parts\ntest_unit,2", **MODULES)
    builds = [project.source / name for name in ("one", "two")]
    for number, project.build in enumerate(builds, 1):
        project.ctest(env={"GEN_TESTS_SHARD": f"{number}/2", "NOTES": project.source / "notes"})
    assert project.gen_tests("report", *builds).startswith("1 test: 1 passed; 1 in parts\n")
    assert "missing part of test_unit" in project.gen_tests("report", builds[0], status=1)


def test_ranks_or_parts_that_find_different_cases_are_not_green(project):
    module = """
        import os, unittest
        class T(unittest.TestCase):
            def test_b(self): pass
            def test_c(self): pass
            if {}:
                def test_a(self): pass
    """
    mark = repr(str(project.source / "mark"))
    by_rank = module.format("os.environ['GEN_TESTS_RANK'] == '1'")
    by_time = module.format(f"os.path.exists({mark}) or os.mkdir({mark})")
    outcomes = project.write("name,ranks,parts\ntest_r,2,2\ntest_t,,2", test_r=by_rank, test_t=by_time).ctest()
    assert outcomes["test_r.part=1of2"].status == "Failed"
    assert re.search("rank 0 found 2 cases .* and rank 1 found 3 cases", outcomes["test_r.part=1of2"].output)
    assert "the parts of test_t found different cases" in project.gen_tests("report", project.build, status=1)


def test_adopt_keeps_such_rows_and_takes_an_edit_of_one(project):
    testlist = "name,ranks,parts,working_directory\ntest_unit,2|3,2,${DATA}\ntest_few,,,..\n"
    project.write(testlist, **MODULES).gen_tests()
    generated = project.suite / "CMakeLists.txt"
    write(project.suite, {generated.name: generated.read_text().replace("DIRECTORY ..", "DIRECTORY .")})
    assert "\nproven: the same 5 runnable tests" in project.gen_tests("adopt", "suite")
    rows = (project.suite / "testslist.csv").read_text().splitlines()
    assert rows[1:] == ["test_unit,2|3,2,${DATA}", "test_few,,,."]
    assert not (project.suite / "testslist.cmake").exists()
