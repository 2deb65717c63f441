"""Judging a job on simulated GPUs, where a failure for want of what a CPU cannot give is a skip. Pure, as the judge is.

A lack excuses its own case, and what follows from ranks that it has put out of step. It makes a pass of nothing.
"""

from __future__ import annotations

import dataclasses
import math
from typing import NamedTuple

from gen_tests.buildtree.result import Case, Result
from gen_tests.frameworks.adapter import Adapter
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseOutcome, Crashed, Recorded, is_failure
from gen_tests.protocol.findings import CallsReport, DisagreementKind
from gen_tests.protocol.job import Job
from gen_tests.resources.simulated import is_lack
from gen_tests.supervisor import failures, judge
from gen_tests.supervisor.evidence import Evidence, open_cases, unended_cases, with_failures_excused


class Lack(NamedTuple):
    rank: int
    time: float
    case: str
    reason: str


def judge_simulated(job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    """A rank has made skips of the lacks in its cases, and gone on. Any other lack has ended it."""
    recorded = [_skip_if_lacking(job, each, adapter) for each in evidence.recorded]
    fatal = _lacks_in([each for each, before in zip(recorded, evidence.recorded, strict=True) if each is not before])
    if job.ranks < 2:
        evidence = dataclasses.replace(evidence, recorded=recorded)
        return judge.judge(job, with_failures_excused(evidence) if fatal else evidence, adapter.is_lost_peer)
    lacks = _lacks_in(recorded)
    evidence = dataclasses.replace(evidence, recorded=[_with_its_peers(each, lacks) for each in recorded])
    found = failures.find(job, evidence, adapter.is_lost_peer)
    if lack := behind(evidence.calls, recorded):
        evidence = dataclasses.replace(evidence, calls=None)
        real = [each for each in found if each.time < lack.time]
    else:
        lost = [each for each in found if adapter.is_lost_peer(each.detail)]
        stuck = {each.case for each in lost} | set(open_cases(recorded).values())
        lack = next(iter(fatal + [each for each in lacks if each.case in stuck]), None)
        ended_at = {each.rank: each.time for each in fatal}
        real = [each for each in found if each not in lost and each.time < ended_at.get(each.rank, math.inf)]
    if real:  # the cause is among those, and not the exit of a rank that a lack has ended
        exits = [each for each in evidence.exits if all(each.rank != met.rank for met in fatal)]
        evidence = dataclasses.replace(evidence, exits=exits)
    result = judge.judge(job, evidence, adapter.is_lost_peer)
    if not lack or real or (evidence.calls and evidence.calls.disagreement):
        return result
    return _out_of_step(result, recorded, lack)


def behind(calls: CallsReport | None, recorded: list[Recorded]) -> Lack | None:
    """The lack that has caused the ranks' disagreement, if one has."""
    if not calls or not calls.disagreement:
        return None
    cases = {call.case for rank in calls.ranks for call in rank.calls if call.marked}
    if calls.disagreement.kind is DisagreementKind.MISMATCH and len(cases) == 1:
        return None
    return next((lack for lack in _lacks_in(recorded) if lack.case in cases), None)


def _out_of_step(result: Result, recorded: list[Recorded], lack: Lack) -> Result:
    """The later cases could not be tried, so the job is no pass, however the earlier ones went."""
    earlier = {each.event.case for each in recorded if isinstance(each.event, CaseOutcome) and each.time < lack.time}
    cases = {case.id: case for case in result.cases if case.id in earlier and case.status is not Outcome.FAILED}
    cases.pop(lack.case, None)
    for case in (lack.case, *(case.id for case in result.cases), *unended_cases(recorded)):
        cases.setdefault(case, Case(case, Outcome.SKIPPED, text=lack.reason))
    return dataclasses.replace(
        result,
        status=Outcome.SKIPPED,
        cause=lack.reason,
        report=f"skipped: {lack.reason}",
        cases=list(cases.values()),
        first_rank=lack.rank,
        is_untested=False,
    )


def _lacks_in(recorded: list[Recorded]) -> list[Lack]:
    return [
        Lack(each.rank, each.time, event.case, event.text)
        for each in recorded
        if isinstance(event := each.event, CaseOutcome) and event.outcome is Outcome.SKIPPED and is_lack(event.text)
    ]


def _with_its_peers(recorded: Recorded, lacks: list[Lack]) -> Recorded:
    """A case has not passed if one of its ranks could not run it."""
    if isinstance(event := recorded.event, CaseOutcome) and event.outcome is Outcome.PASSED:
        met = [lack for lack in lacks if lack.case == event.case]
        if met and all(lack.rank != recorded.rank for lack in met):
            return dataclasses.replace(recorded, event=CaseOutcome(event.case, Outcome.SKIPPED, met[0].reason))
    return recorded


def _skip_if_lacking(job: Job, recorded: Recorded, adapter: Adapter) -> Recorded:
    event = recorded.event
    if not isinstance(event, CaseOutcome | Crashed) or not is_failure(event) or not adapter.simulator:
        return recorded
    if event.cause or not (reason := adapter.simulator.reason_to_skip(event.text)):  # its ranks have been judged
        return recorded
    case, seconds = (event.case, event.seconds) if isinstance(event, CaseOutcome) else (job.name, 0)
    return dataclasses.replace(recorded, event=CaseOutcome(case, Outcome.SKIPPED, reason, seconds))
