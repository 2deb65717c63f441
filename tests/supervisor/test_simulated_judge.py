"""What becomes a skip on simulated GPUs, and what must not."""

import pytest

from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, OwnRanksEnded, Recorded
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.protocol.placement import Placement
from gen_tests.supervisor import verdict
from gen_tests.supervisor.evidence import Evidence

LACK = "RuntimeError: Unimplemented cpu kernel for all_to_all."
WRONG = "AssertionError: 1 != 2"
PASSED, FAILED, SKIPPED = Outcome.PASSED, Outcome.FAILED, Outcome.SKIPPED


def judged(*events, status=1):
    recorded = [Recorded(0, 1, time, event) for time, event in enumerate(events)]
    job = Job(
        name="row", kind=JobKind.LAUNCHER, words=["bash"], placement=Placement(env={variables.SIMULATED_GPUS: "2"})
    )
    return verdict.reach(job, Evidence(recorded=recorded, exits=[Exited(0, status, 99)]), adapter_for("paddle"))


def case(name, outcome, text=""):
    return CaseStarted(name), CaseOutcome(name, outcome, text), CaseEnded(name)


def ranks(began, outcome, cause=""):
    lack = cause if outcome is SKIPPED else ""
    return OwnRanksEnded("worker.py", began, outcome, cause, cause, 1 if cause else None, lack)


def test_a_lack_is_a_skip_beside_a_pass():
    result = judged(*case("a", FAILED, LACK), *case("b", PASSED))
    assert (result.status, result.ran, result.skipped) == (PASSED, 1, 1)


def test_a_lack_excuses_no_other_failure():
    assert judged(*case("a", FAILED, LACK), *case("b", FAILED, WRONG)).status is FAILED
    assert judged(*case("a", FAILED, f"{LACK}\n\nDuring handling of it:\n{WRONG}")).status is FAILED


@pytest.mark.parametrize("status", [2, -11])
def test_a_lack_excuses_no_other_exit(status):
    assert judged(*case("a", FAILED, LACK), status=status).status is FAILED


def test_ranks_count_only_for_the_case_that_started_them():
    lacking = ranks(0.5, SKIPPED, "simulated GPUs lack DGC")
    result = judged(*case("a", FAILED, "FileNotFoundError: out"), *case("b", FAILED, WRONG), lacking)
    assert [each.status for each in result.cases] == [SKIPPED, FAILED]
    assert result.cause.endswith(WRONG)


def test_a_case_may_expect_its_ranks_to_fail():
    result = judged(*case("a", PASSED), ranks(0.5, FAILED, WRONG), status=0)
    assert result.status is PASSED and result.notes == ["a case passed although worker.py had not"]
