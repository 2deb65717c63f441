"""Strict mode on real ranks of both frameworks."""

import ast
import json
import re
from pathlib import Path

import pytest

import planted_calls
from call_backends import PADDLE, TORCH, Backend

INPUTS = Path(__file__).parent / "inputs"
STRICT = {"GEN_TESTS_STRICT": "1"}
# These leave their cases to pass, so that one run shows them all.
FAULTS = {
    "never_waited_for": "nobody waited for",
    "input_written": "was written before the wait",
    "output_written": "was written before the wait",
}
POISONED = """
import {}
import math, kinds, pytest
@pytest.mark.parametrize("kind", {})
def test_it(kind):
    kinds.meet()
    started = getattr(kinds, kind)()
    assert started.target is None or all(map(math.isnan, started.target.tolist()))
    started.wait()
    assert started.target is None or started.target.tolist() == started.expected
"""


def result_of(project, name):
    return json.loads(max(project.build.glob(f"GenTests/tests/{name}/*/result.json")).read_text())


def failures(project, name):
    """What each case that failed says, by its function's name."""
    cases = result_of(project, name)["cases"]
    return {case["id"].rpartition(".")[2]: case["text"] for case in cases if case["status"] != "passed"}


def assert_as_the_docstrings_say(project, name):
    functions = [each for each in ast.parse((project.suite / f"{name}.py").read_text()).body if hasattr(each, "name")]
    wanted = {each.name: ast.get_docstring(each) for each in functions if ast.get_docstring(each)}
    found = failures(project, name)
    assert found.keys() == wanted.keys(), project.outcomes[name].output
    assert [case for case, pattern in wanted.items() if not re.search(pattern, found[case])] == [], found


@pytest.fixture(scope="module", params=[PADDLE[0], *TORCH], ids=str)
def project(request, tmp_path_factory):
    backend = request.param
    framework, is_plain = backend.framework, backend.name == "gloo"
    kinds = {fault: planted_calls.kinds_for(framework, fault) for fault in FAULTS}
    modules = {f"test_{fault}": planted_calls.module(framework, fault, kinds[fault]) for fault in FAULTS}
    modules["test_poisoned"] = POISONED.format(framework, planted_calls.KINDS[framework])
    modules["test_read_early"] = planted_calls.module(framework, "read_early", ["all_reduce"])
    ranks = dict.fromkeys([*modules, "test_correct", "test_wrong"], 2)
    ranks |= {"test_nan": 2} if framework == "paddle" else {}
    ranks |= {"test_own_ranks": 0} if is_plain else {}
    modules |= {name.removesuffix(".py"): text for name, text in planted_calls.HELPERS.items()}
    project = backend.project(tmp_path_factory, INPUTS / framework, ranks, **modules)
    if framework == "paddle":
        testlist = project.suite / "testslist.csv"
        testlist.write_text(testlist.read_text().replace(",paddle,0,", ",paddle,2,"))
        project.mark["GEN_TESTS_DEVICE"] = "simulate"
    project.framework, project.outcomes = framework, project.ctest("-j4", env=STRICT)
    return project


@pytest.mark.parametrize("name", ["test_poisoned", "test_correct"])
def test_a_correct_program_passes(project, name):
    status, output = project.outcomes[name]
    assert status == "Passed", output
    assert "does not know this release" not in output


@pytest.mark.parametrize("fault", FAULTS)
def test_each_kind_of_call_fails_with_its_line(project, fault):
    found = failures(project, f"test_{fault}")
    assert list(found) == [f"test_{kind}" for kind in planted_calls.kinds_for(project.framework, fault)], found
    assert [text for text in found.values() if FAULTS[fault] not in text or " at kinds.py:" not in text] == []


def test_a_failure_after_an_early_read_says_where_the_nan_is_from(project):
    status, output = project.outcomes["test_read_early"]
    assert status == "Failed"
    assert re.search(r"an output is NaN .* until its wait, as was that of all_reduce.* at kinds.py:\d+", output), output


@pytest.mark.parametrize("name", ["test_wrong", "test_own_ranks"])
def test_wrong_programs_fail_and_say_why(project, name):
    if name not in project.outcomes:
        pytest.skip("the stand-in for NCCL does not reach ranks that a test starts")
    assert_as_the_docstrings_say(project, name)


def test_what_is_left_alone_is_said(project):
    assert "not compared, since it took a step on gradients from under no_" in project.outcomes["test_correct"].output


def test_the_first_infinity_of_the_failed_case_is_found_in_the_reducer(project):
    if project.framework != "paddle":
        pytest.skip("PyTorch's reducer passes the operators")
    cause = result_of(project, "test_nan")["cause"]
    assert re.search(r"rank 1 first brought an infinity into call 5 .* DataParallel's gradient .*py:15$", cause), cause
    assert "NaN" not in cause


@pytest.mark.parametrize("backend", PADDLE + TORCH, ids=str)
def test_the_innocent_programs_of_the_check_of_calls_pass(backend, tmp_path_factory):
    ranks = {"test_innocent": 3, "test_pipeline" if backend.framework == "paddle" else "test_across_cases": 2}
    project = backend.project(tmp_path_factory, backend.framework, ranks)
    outcomes = project.ctest("-j5", env=STRICT)
    assert [output for status, output in outcomes.values() if status != "Passed"] == []


def test_outside_strict_mode_a_dropped_handle_is_a_note_and_a_wait_is_none(tmp_path_factory):
    ranks = {"test_wrong": 2, "test_correct": 2}
    outcomes = Backend("torch").project(tmp_path_factory, INPUTS / "torch", ranks).ctest("-j4")
    assert [status for status, _ in outcomes.values()] == ["Passed"] * 2, outcomes
    assert re.search(r"; nobody waited for broadcast\(.*\) at test_wrong.py:\d+", outcomes["test_wrong"].output)
    assert "nobody" not in outcomes["test_correct"].output
    assert "strict" not in outcomes["test_correct"].output.splitlines()[-1]
