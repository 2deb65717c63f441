"""Judging a job on simulated GPUs, where a failure for want of what a CPU cannot give is a skip. Pure, as the judge is.

Nothing here makes a pass of anything.
"""

from __future__ import annotations

import dataclasses

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.buildtree.result import Result
from gen_tests.frameworks.adapter import Adapter
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseOutcome, Crashed, OwnRanksEnded, Recorded, is_failure
from gen_tests.protocol.job import Job
from gen_tests.resources.simulated import LACK_PREFIX
from gen_tests.supervisor import failures, judge, own_ranks_cases, wording
from gen_tests.supervisor.evidence import Evidence


def judge_simulated(job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    if job.ranks:
        return _of_ranks(job, evidence, adapter)
    recorded = [_skip_if_lacking(job, each, adapter) for each in own_ranks_cases.worked_in(evidence.recorded)]
    exits = evidence.exits
    if any(map(_is_bad, evidence.recorded)) and not any(is_failure(each.event) for each in recorded):
        # The exit status only repeats what has become a skip.
        exits = [dataclasses.replace(each, status=EXIT_OK) if each.status == EXIT_FAILED else each for each in exits]
    return judge.judge(job, dataclasses.replace(evidence, recorded=recorded, exits=exits), adapter.is_lost_peer)


def _is_bad(recorded: Recorded) -> bool:
    event = recorded.event
    has_met_a_lack = (
        isinstance(event, OwnRanksEnded) and event.outcome is Outcome.SKIPPED and event.first_rank is not None
    )
    return has_met_a_lack or is_failure(event)


def _of_ranks(job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    """Ranks stop at their first failure, so the whole job is skipped."""
    result = judge.judge(job, evidence, adapter.is_lost_peer)
    found = failures.find(job, evidence, adapter.is_lost_peer)
    if result.status is not Outcome.FAILED or not found or not (reason := _lack(found[0].detail, adapter)):
        return result
    cases = [
        dataclasses.replace(case, status=Outcome.SKIPPED, text=reason) if case.status is Outcome.FAILED else case
        for case in result.cases
    ]
    return dataclasses.replace(result, status=Outcome.SKIPPED, cause=reason, report=f"skipped: {reason}", cases=cases)


def _lack(traceback: str, adapter: Adapter) -> str:
    name = adapter.simulator.lack_in(wording.last_error(traceback)) if adapter.simulator else ""
    return f"{LACK_PREFIX}{name}" if name else ""


def _skip_if_lacking(job: Job, recorded: Recorded, adapter: Adapter) -> Recorded:
    event = recorded.event
    if isinstance(event, CaseOutcome) and event.outcome is Outcome.FAILED and (reason := _lack(event.text, adapter)):
        return dataclasses.replace(recorded, event=CaseOutcome(event.case, Outcome.SKIPPED, reason, event.seconds))
    if isinstance(event, Crashed) and (reason := _lack(event.text, adapter)):
        return dataclasses.replace(recorded, event=CaseOutcome(job.name, Outcome.SKIPPED, reason))
    return recorded
