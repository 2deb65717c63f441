"""The suites in inputs/: tests that go wrong, or only seem to, in the ways that users report."""

import re
import shutil
from pathlib import Path

import pytest

from support import PROJECT, wait_until

pytest.importorskip("paddle")

INPUTS = Path(__file__).parent / "inputs"
# What CTest shows, and what the output says.
EXPECTED = {
    # misbehaving
    "test_plain_function_fails": ("Failed", r"assert \(1 \+ 1\) == 3"),
    "test_has_no_tests": ("Failed", r"no tests were found"),
    "test_exits_early": ("Failed", r"exited with status 0 during \S*test_a_leaves"),
    "test_all_skipped": ("Skipped", r"needs a newer driver"),
    "test_one_rank_crashes": ("Failed", r"\Agen_tests: rank 1 was killed by SIGKILL"),
    "test_one_rank_hangs": ("Timeout", r"timed out.*--- rank 0.*in all_reduce.*--- rank 1.*in wait_for_a_file_that"),
    "test_leaves_a_daemon": ("Passed", r"sleep 300 \(pid \d+\) leaked and was ended"),
    "test_ignores_term": ("Timeout", r"timed out .*test_never_ends"),
    # false-greens
    "test_shadowed_name": ("Failed", r"failed in test_shadowed_name.test_loss.*2 run"),
    "test_under_if": ("Failed", r"failed in test_under_if.test_new_python"),
    "test_imported_base": ("Failed", r"failed in test_imported_base.TestMine.test_inherited"),
    "test_load_tests": ("Failed", r"failed in test_load_tests.double.*2 run, 0 skipped, 1 failed"),
    "test_thread_fails": ("Failed", r"failed in \S+test_worker:\nIn a thread.*wrong batch"),
    "test_child_fails": ("Failed", r"failed in \S+test_in_a_child:\nIn a child process.*loss is wrong"),
    "test_child_fails_on_purpose": ("Passed", r"ValueError ended a child process"),
    "test_never_awaited": ("Failed", r"test_reply was never awaited"),
    "test_guarded_body": ("Skipped", r"checked nothing[^;\n]*body.py:11; checked nothing[^;\n]*body.py:16"),
    "test_smoke": ("Passed", r"2 run"),
    "test_launched_script_leaves": ("Failed", r"test_b never ran"),
    "test_own_build": ("Failed", r"this build is broken"),
    "test_hash_order": ("Failed", r"AssertionError: Lists differ"),
    "test_leaves_files": ("Passed", r"1 run"),
    # runner
    "test_fifo_first": ("Passed", r"cold start"),
    "test_logging_first": ("Passed", r"cold start"),
    "test_handler_first": ("Failed", r"killed by SIGTERM"),
    "test_reconfigures_stdout": ("Passed", r"1 run"),
    "test_signals_its_parent": ("Failed", r"the loss is wrong"),
    "test_misspelt_fixture": ("Failed", r"fixture 'modle' not found"),
    "test_checks_a_status": ("Passed", r"2 run"),
    "test_unexpected_success": ("Failed", r"marked as an expected failure"),
    "test_guard_logs": ("Skipped", r"checked nothing"),
    "test_guard_after_setup": ("Skipped", r"checked nothing"),
    "test_copies_fixtures": ("Passed", r"1 run"),
    "test_sees_clean_data": ("Passed", r"1 run"),
    "test_comment": ("Passed", r"1 run"),
    # false-reds
    "test_relative_import": ("Passed", r"1 run"),
    "test_autouse_fixture": ("Passed", r"1 run"),
    "test_project_options": ("Passed", r"1 run, 0 skipped"),
    "test_mocks": ("Passed", r"2 run"),
    "test_own_path": ("Passed", r"1 run"),
}


@pytest.fixture(scope="module", params=["warm", pytest.param("cold", marks=pytest.mark.slow)])
def outcomes(module_project, short_temporary, request):
    # Left where they are, they would have this folder's pytest set-up.
    shutil.copytree(INPUTS, module_project.source, dirs_exist_ok=True)
    lists = "".join(f"gen_tests_add({suite.name}/testslist.csv)\n" for suite in sorted(INPUTS.iterdir()))
    module_project.write(top=f"{PROJECT}find_package(GenTests REQUIRED)\n{lists}")
    return module_project.ctest("-j4", env={"TMPDIR": short_temporary, "GEN_TESTS_FORK": int(request.param == "warm")})


@pytest.mark.parametrize("name", EXPECTED)
def test_outcome(outcomes, name):
    status, says = EXPECTED[name]
    assert outcomes[name].status == status and re.search(says, outcomes[name].output, re.DOTALL), outcomes[name].output


def test_every_row_has_an_expected_outcome(outcomes):
    assert outcomes.keys() == EXPECTED.keys()


def test_a_test_does_not_see_the_files_of_the_one_before(outcomes, module_project):
    again = module_project.ctest("-j1", "-R", "test_copies_fixtures|test_sees_clean_data", "--repeat", "until-fail:2")
    assert [each.status for each in again.values()] == ["Passed", "Passed"]


def test_nothing_is_left_behind(outcomes, module_project, short_temporary):
    assert module_project.processes() == []
    wait_until(lambda: not list(short_temporary.iterdir()), 5)
