"""Which of a case's worlds is blamed for its failure, at times that real processes meet only now and then."""

import pytest

from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, Recorded
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import verdict
from gen_tests.supervisor.evidence import Evidence, OwnWorld, Sighting

CRASH, OWN = "rank 1 was killed by SIGSEGV", "AssertionError: no checkpoint"


def world(began, crashed_at=None, ranks=(0, 1)):
    crash = {"exits": [Exited(1, -11, crashed_at)], "sightings": [Sighting(crashed_at, None, [])]} if crashed_at else {}
    return OwnWorld(name="", size=2, ranks=frozenset(ranks), began=began, **crash)


@pytest.mark.parametrize(
    ("worlds", "cause"),
    [
        pytest.param([world(2, crashed_at=3), world(4)], OWN, id="the case went on"),
        pytest.param([world(2, crashed_at=5), world(4)], CRASH, id="they overlap"),
        pytest.param([world(2, crashed_at=3), world(4, ranks=[0])], CRASH, id="one rank went on alone"),
        pytest.param([world(2, crashed_at=1.999)], CRASH, id="a file's clock is coarse"),
    ],
)
def test_a_crash_is_the_cause_unless_the_case_went_on(worlds, cause):
    events = {1: CaseStarted("a"), 8: CaseOutcome("a", Outcome.FAILED, OWN), 9: CaseEnded("a")}
    recorded = [Recorded(0, 1, time, event) for time, event in events.items()]
    evidence = Evidence(recorded=recorded, exits=[Exited(0, 1, 10)], own_worlds=worlds)
    result = verdict.reach(Job(name="row", kind=JobKind.LAUNCHER, words=["bash"]), evidence, adapter_for("torch"))
    assert result.cause == f"failed in a: {cause}" and CRASH in result.report
