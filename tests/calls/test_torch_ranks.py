"""The check on real ranks of PyTorch."""

import re

import pytest

from call_backends import TORCH

DISAGREE, DEADLOCK = r"the ranks disagree on call \d+ of ", "deadlock: ranks 0, 1 wait for each other"
HERE = r"mistakes\.py:\d+"
# How the output must begin, line by line.
MISTAKES = {
    "functional_reduction": (DISAGREE, rf"rank 0 all_reduce\(float32\[4\], SUM\) {HERE}", "rank 1 .*MAX"),
    "functional_crossed": (DEADLOCK, r"rank 0 .*group \[0, 1\] #3", r"rank 1 .*group \[0, 1\] #2"),
    "compiled": (DISAGREE, f"rank 0 .*SUM\\) compiled code's all_reduce,.* at {HERE}", "rank 1 .*MAX"),
    "coalesced": (DISAGREE, r"rank 0 all_reduce\(float32 tensors of 4, 2 elements", "rank 1 .* of 2, 4 elements"),
    "dtensor_on_one_rank": (DISAGREE, f"rank 0 .* DTensor's all_gather, in full_tensor at {HERE}", "rank 1 barrier"),
    "ddp_one_more_batch": (
        "rank 1 waits for rank 0, which has finished",
        "rank 0 finished after",
        rf"rank 1 all_reduce\(float32\[20\], SUM\) DDP's gradient all_reduce, in backward at {HERE}",
    ),
    "ddp_in_its_own_group": (DEADLOCK, "rank 0 barrier", "rank 1 .*DDP's gradient"),
    "fsdp_one_more_batch": (DISAGREE, "rank 0 barrier", f"rank 1 .* FSDP's all_gather,.* at {HERE}"),
    "after_monitored_barrier": (DISAGREE, "rank 0 .*SUM", "rank 1 .*MAX"),
    "own_group_only": (DISAGREE + "new_group", r"rank 0 new_group\(\[0\]\)", r"rank 1 new_group\(\[0, 1\]\)"),
    "barriers_crossed": (DEADLOCK, "rank 0 barrier", "rank 1 barrier"),
    "batch_nobody_sends": ("rank 1 waits for rank 0, which has finished, in message 1",),
    "timeout_not_expected": (DEADLOCK,),
    "gives_up": (
        r"(?s:.*)rank 0 got an error while it waited for rank 1;(?s:.*)",
        "rank 1 is at .* in wait_for_a_file",
    ),
}
ONLY_ON_GLOO = (
    "after_monitored_barrier",
    "timeout_not_expected",
    "gives_up",
    "own_ranks",
    "not_judged",
    "other_release",
)
ONLY_ON_NCCL = ("on_a_gpu",)
# NCCL only queues the call, and the rank then waits where the recorder does not see it.
NOT_ON_NCCL = ("ddp_in_its_own_group",)
OTHERS = {"on_a_gpu": 3, "innocent": 3, "across_cases": 2, "not_judged": 2, "own_ranks": 0, "other_release": 0}


@pytest.fixture(scope="module", params=TORCH, ids=str)
def project_of(request, tmp_path_factory):
    left_out = {"gloo": ONLY_ON_NCCL, "like_nccl": ONLY_ON_GLOO + ONLY_ON_NCCL, "nccl": ONLY_ON_GLOO + NOT_ON_NCCL}[
        request.param.name
    ]
    ranks = {
        f"test_{name}": count for name, count in (OTHERS | dict.fromkeys(MISTAKES, 2)).items() if name not in left_out
    }
    modules = {f"test_{name}": f"import mistakes\ndef test_it(): mistakes.make(mistakes.{name})\n" for name in MISTAKES}
    project = request.param.project(tmp_path_factory, "torch", ranks, **modules)
    project.outcomes = project.ctest("-j3")
    return lambda name: pytest.skip(f"not for {request.param}") if name in left_out else project


@pytest.fixture
def outcome_of(project_of):
    return lambda name: project_of(name).outcomes[f"test_{name}"]


@pytest.mark.parametrize("name", ["innocent", "across_cases", "on_a_gpu"])
def test_no_false_alarm(outcome_of, name):
    status, output = outcome_of(name)
    assert status == "Passed", output


@pytest.mark.parametrize("name", MISTAKES)
def test_the_mistake_is_named_first(outcome_of, name):
    status, output = outcome_of(name)
    assert re.match("gen_tests: " + ".*\n ?".join(MISTAKES[name]), re.sub(" +", " ", output)), output
    assert status == "Failed"


def test_forked_ranks_with_one_world_after_another(outcome_of):
    status, output = outcome_of("own_ranks")
    assert re.search(r"gen_tests: the ranks disagree on .*\n.*\[3\], SUM.*\n.*\[3\], MIN", output), output
    assert status == "Failed"


@pytest.mark.parametrize(
    ("name", "says"),
    [
        ("not_judged", "not judged: some calls of group [0, 1] (the test calls a backend's own methods)"),
        ("other_release", "does not know this release, and goes without the check of PyTorch's calls"),
    ],
)
def test_the_closing_line_says_what_was_not_judged(outcome_of, name, says):
    status, output = outcome_of(name)
    assert says in output.splitlines()[-1], output
    assert status == "Passed"


def test_the_reports_say_so_too(project_of, tmp_path):
    project, files = project_of("not_judged"), [tmp_path / "report.md", tmp_path / "report.html"]
    summary = project.gen_tests("report", project.build, "--markdown", files[0], "--html", files[1], status=None)
    assert re.search(r"Not judged\n(  .*\n)*  test_not_judged: some calls of group \[0, 1\]", summary), summary
    assert all("some calls of group [0, 1]" in file.read_text() for file in files)
