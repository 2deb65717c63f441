"""A GPU build of Paddle with too few GPUs. The CPU build stands in: its CUDAPlace fails too, as for want of a GPU."""

import re

import pytest

import stand_ins
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, DeviceWanted, Recorded
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import verdict
from gen_tests.supervisor.evidence import Evidence

REASON = "needs 2 GPUs, this machine has 1"
MODULE = """
    import subprocess, sys, unittest
    import paddle
    from gen_tests.testing import launch

    class T(unittest.TestCase):
        def test_it(self):
            {}
"""
BODIES = {
    "test_place": "paddle.CUDAPlace(0)",
    "test_ranks": "paddle.CUDAPlace(0)",
    "test_launch": "launch('asks.py')",
    "test_child": "subprocess.run([sys.executable, 'asks.py'], check=True)",
    "test_cpu": "self.assertEqual(paddle.ones([1]).item(), 1)",
}
LIST = "name,run_type,ranks\n" + "".join(f"{name},DIST,{'2' * (name == 'test_ranks')}\n" for name in BODIES)


@pytest.fixture(scope="module")
def project(module_project):
    pytest.importorskip("paddle")
    modules = {name: MODULE.format(body) for name, body in BODIES.items()}
    return module_project.write(LIST, asks="import paddle; paddle.CUDAPlace(0)", **modules)


def test_only_a_test_that_asks_for_a_gpu_is_skipped(project, tmp_path):
    outcomes = project.ctest("-j2", env=stand_ins.paddle_build(tmp_path, cuda="12.6") | {"GEN_TESTS_GPUS": "0"})
    assert outcomes.pop("test_cpu").status == "Passed"
    for status, output in outcomes.values():
        assert status == "Skipped" and re.search(f"skipped: {REASON}", output), output


@pytest.mark.parametrize(("cuda", "gpus"), [("False", "0"), ("12.6", "0,1")], ids=["a CPU build", "enough GPUs"])
def test_nothing_else_excuses_the_request(project, tmp_path, cuda, gpus):
    env = stand_ins.paddle_build(tmp_path, cuda=cuda) | {"GEN_TESTS_GPUS": gpus}
    assert project.ctest("-R", "place", env=env)["test_place"].status == "Failed"


CHILD_ASKS = (2, DeviceWanted(REASON))
RAISES = DeviceWanted(REASON), DeviceWanted(REASON, "no GPU detected")


def case(name, *during, error=""):
    outcome = CaseOutcome(name, Outcome.FAILED if error else Outcome.PASSED, error)
    return CaseStarted(name), *during, outcome, CaseEnded(name)


@pytest.mark.parametrize(
    ("events", "outcome"),
    [
        (case("a", *RAISES, error="IndexError: no GPU detected"), Outcome.SKIPPED),
        (case("a", CHILD_ASKS, error="AssertionError: 255 != 0"), Outcome.SKIPPED),
        # A fixture raises its error again.
        ((*case("a", *RAISES, error="no GPU detected"), *case("b", error="no GPU detected")), Outcome.SKIPPED),
        # The test has caught the error, and gone on.
        (case("a", *RAISES, error="AssertionError"), Outcome.FAILED),
        (case("a", *RAISES, error="no GPU detected\nDuring handling of it:\nAssertionError"), Outcome.FAILED),
        ((*case("a", CHILD_ASKS), *case("b", error="AssertionError")), Outcome.FAILED),
        ((*case("a", error="AssertionError"), *case("b", CHILD_ASKS, error="AssertionError")), Outcome.FAILED),
    ],
)
def test_a_request_excuses_only_what_follows_from_it(events, outcome):
    with_pids = [each if isinstance(each, tuple) else (1, each) for each in events]
    recorded = [Recorded(0, pid, time, event) for time, (pid, event) in enumerate(with_pids)]
    job = Job(name="row", kind=JobKind.LAUNCHER, words=["bash"])
    evidence = Evidence(recorded=recorded, exits=[Exited(0, 1, 99)])
    assert verdict.reach(job, evidence, adapter_for("paddle")).status is outcome


def test_another_ranks_request_excuses_no_assertion():
    recorded = [Recorded(1, 2, 1, event) for event in RAISES]
    recorded += [Recorded(0, 1, 2 * time, event) for time, event in enumerate(case("a", error="AssertionError"))]
    job = Job(name="row", kind=JobKind.LAUNCHER, words=["bash"], ranks=2)
    evidence = Evidence(recorded=recorded, exits=[Exited(0, 1, 99)])
    assert verdict.reach(job, evidence, adapter_for("paddle")).status is Outcome.FAILED
