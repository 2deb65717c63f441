"""The check on real ranks of Paddle, however they were started."""

import json
import re
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest

from call_backends import INPUTS, PADDLE

pytestmark = pytest.mark.skipif(not find_spec("paddle"), reason="paddle is not installed")

MISTAKES = {
    "unreceived": r"nobody receives message 1 from rank 0 to rank 1 of group \[0, 1\]",
    "both_send": r"deadlock: ranks 0, 1 wait for each other.*\n +rank 0 +send",
    "after_training": r"the ranks disagree on call 4 of .*\n.*SUM.*\n.*MAX",
    "after_a_forward": r"the ranks disagree on call 3 of .*\n.*SUM.*\n.*MAX",
    "one_more_batch": r"deadlock.*\n.*barrier.*\n.*\[6\], SUM\) +DataParallel's gradient all_reduce, in backward at",
    "own_group_only": r"the ranks disagree on call 1 of new_group.*\n.*new_group\(\[0\]\)",
    "one_more_micro_batch": r"deadlock.*\n.*\n +rank 1 .* the pipeline's recv, in train_batch at pipeline.py",
    "never_meets": r"rank 0 waits for rank 1, which has finished, in the rendezvous",
    "fails_first": r"rank 1 failed in \S*test_it",
}
OTHERS = {"innocent": 3, "pipeline": 2, "not_judged": 2, "switched_off": 2, "launched": 0, "own_ranks": 0, "hangs": 0}
# NCCL may buffer a send. The stand-in does not reach the ranks that a test starts.
ONLY_ON_GLOO = ("both_send", "switched_off", "launched", "own_ranks", "hangs", "never_meets", "fails_first")


@pytest.fixture(scope="module", params=PADDLE, ids=str)
def project_of(request, tmp_path_factory):
    left_out = () if request.param.name == "gloo" else ONLY_ON_GLOO
    ranks = {
        f"test_{name}": count for name, count in (OTHERS | dict.fromkeys(MISTAKES, 2)).items() if name not in left_out
    }
    # Rows with the same variables share their warm parents.
    module = "from mistakes import TestMistake, os\nos.environ['MISTAKE'] = '{}'\n"
    modules = {f"test_{name}": module.format(name) for name in MISTAKES}
    modules["test_switched_off"], envs = (
        modules["test_after_training"],
        {"test_switched_off": "GEN_TESTS_CHECK_CALLS=0"},
    )
    project = request.param.project(tmp_path_factory, "paddle", ranks, envs, **modules)
    project.outcomes = project.ctest("-j4")
    return lambda name: pytest.skip(f"not for {request.param}") if name in left_out else project


@pytest.mark.parametrize("name", ["innocent", "pipeline", "switched_off"])
def test_it_passes(project_of, name):
    status, output = project_of(name).outcomes[f"test_{name}"]
    assert status == "Passed", output


@pytest.mark.parametrize(
    ("name", "says"),
    [
        *((name, rf"\Agen_tests: {says}") for name, says in MISTAKES.items()),
        ("hangs", r"timed out.*\nrank 0 waits for rank 1; .*\n +> 1 .*\nrank 1 is at .*in wait_for_a_file\n"),
        ("launched", r"the ranks disagree on call 1 of .*\n.*SUM\) +reduce_differently.py:10\n.*MAX"),
        ("own_ranks", r"the ranks disagree on call 1 of .*\n.*\[3\], SUM.*\n.*\[3\], MIN"),
    ],
    ids=lambda value: value if value.isidentifier() else "",
)
def test_it_fails(project_of, name, says):
    status, output = project_of(name).outcomes[f"test_{name}"]
    assert re.search(says, output), output
    assert status == "Failed"


@pytest.mark.parametrize("name", ["after_training", "launched"])
def test_the_result_has_the_calls(project_of, name):
    project = project_of(name)
    (path,) = project.build.glob(f"GenTests/tests/test_{name}/*/result.json")
    calls = json.loads(path.read_text())["calls"]
    marked = [call for rank in calls["ranks"] for call in rank["calls"] if call["marked"]]
    assert calls["disagreement"]["kind"] == "mismatch"
    assert [call["text"][-4:-1] for call in marked] == ["SUM", "MAX"]
    assert marked[0]["key"] == marked[1]["key"]
    assert Path(marked[0]["file"]).parent == project.suite


def test_the_closing_line_says_what_was_not_judged(project_of):
    status, output = project_of("not_judged").outcomes["test_not_judged"]
    assert "the calls of tensors on a ProcessMesh (Paddle makes them from C++)" in output.splitlines()[-1], output
    assert "the calls of a group of 2 ranks (it was not made by new_group)" in output.splitlines()[-1], output
    assert status == "Passed"


def test_ranks_that_a_simulated_test_starts(project):
    shutil.copytree(INPUTS / "paddle", project.suite, dirs_exist_ok=True)
    names = ("skips", "fails_first")
    rows = "name,timeout,gpus,num_port,envs\n" + "".join(f"test_{name},400,2,2,MISTAKE={name}\n" for name in names)
    project.write(rows, **{f"test_{name}": "from own_cases import TestOwnRanks\n" for name in names})
    outcomes = project.ctest("-j2", env={"GEN_TESTS_DEVICE": "simulate", "GEN_TESTS_GPUS": None})
    assert [outcome.status for outcome in outcomes.values()] == ["Failed", "Failed"]
    assert "gen_tests: rank 0 waits for rank 1, which has skipped the case" in outcomes["test_skips"].output
    output = outcomes["test_fails_first"].output
    assert "rank 1 failed in" in output and "the loss is wrong" in output
    assert not re.search("disagree|waits for", output), output


def test_no_record_is_left(project_of):
    assert not list(project_of("innocent").build.rglob("*.calls"))
