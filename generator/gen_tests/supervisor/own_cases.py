"""What a test's own ranks mean for the case that started them. Pure, as the judge is.

The case's verdict stands. The ranks say why it failed, or that it could not test anything.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import (
    CaseEnded,
    CaseOutcome,
    CaseStarted,
    Crashed,
    Event,
    Launched,
    Note,
    OwnRanksEnded,
    Planned,
    Recorded,
    Unjudged,
    is_failure,
)
from gen_tests.protocol.findings import CallsReport, DisagreementKind
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.resources.simulated import is_lack
from gen_tests.supervisor import wording
from gen_tests.supervisor.evidence import Evidence, OwnWorld, open_cases, with_failures_excused

Judge = Callable[[Job, Evidence], Result]


def ending_of(result: Result, began: float) -> OwnRanksEnded:
    skips = [result.cause, *(case.text for case in result.cases if case.status is Outcome.SKIPPED)]
    lack = next(filter(is_lack, skips), "")
    return OwnRanksEnded(result.name, began, result.status, result.cause, result.report, result.first_rank, lack)


def worked_in(job: Job, evidence: Evidence, judge: Judge) -> Evidence:
    runs = _Runs(job, evidence, judge)
    if not runs:
        return evidence
    recorded, last_case_ended = [], 0.0
    since: dict[str, Recorded] = {}  # each open case's start, or its last failure
    for each in evidence.recorded:
        event: Event = each.event
        events = [event]
        if isinstance(event, CaseStarted):
            since[event.case] = each
        elif isinstance(event, CaseEnded):
            since.pop(event.case, None)
            last_case_ended = each.time
        elif isinstance(event, CaseOutcome) and (start := since.get(event.case)):
            events = _in_the_light_of(event, runs.between(start.time, each.time, start.pid))
            if is_failure(event):
                since[event.case] = dataclasses.replace(start, time=each.time)
        elif isinstance(event, Crashed):
            events = _failure_in_the_light_of(event, job.name, runs.between(last_case_ended, each.time))
        recorded += [dataclasses.replace(each, event=event) for event in events]
    recorded += _of_what_never_ended(evidence, since, runs)
    changed = dataclasses.replace(evidence, recorded=recorded + _facts(evidence))
    return with_failures_excused(changed) if _has_failed_for_a_lack(evidence, runs) else changed


def _has_failed_for_a_lack(evidence: Evidence, runs: _Runs) -> bool:
    """Ranks that a lack has stopped name the one that met it. They make a launcher fail, though it has no cases."""
    if any(isinstance(each.event, CaseStarted) or is_failure(each.event) for each in evidence.recorded):
        return any(is_failure(each.event) for each in evidence.recorded)
    last = runs.between(0, math.inf).last
    return any(run.outcome is Outcome.SKIPPED and run.first_rank is not None for run in last)


class _Span(NamedTuple):
    """The runs of a span of time, oldest first."""

    runs: list[OwnRanksEnded]
    last: list[OwnRanksEnded]  # without those after whose trouble the test went on, and started a whole new world


class _Runs:
    """How the ranks went: those that a stand-in for a launcher has run, and the test's own worlds."""

    def __init__(self, job: Job, evidence: Evidence, judge: Judge) -> None:
        self._job, self._worlds, self._judge = job, evidence.own_worlds, judge
        self.launches = [each.event for each in evidence.recorded if isinstance(each.event, OwnRanksEnded)]

    def __bool__(self) -> bool:
        return bool(self.launches or self._worlds)

    def between(self, start: float, end: float, cases_process: int = 0) -> _Span:
        """A pool's world outlives a case, and counts for each in which something goes wrong in it."""
        troubled_at = [(run, run.began) for run in self.launches if start <= run.began <= end]
        newest = max((run.began for run, _ in troubled_at), default=0.0)
        for world in self._worlds:
            is_of_another = cases_process and world.cases_process not in (0, cases_process)
            times = (world.began, *(each.time for each in world.sightings))
            if not is_of_another and any(start <= time <= end for time in times):
                troubled_at.append((self._judged(world, start, end), _first_trouble(world, start)))
                if len(world.ranks) == world.size:  # a rank that goes on alone has merely not heard of the trouble
                    newest = max(newest, world.began)
        troubled_at.sort(key=lambda pair: pair[0].began)
        return _Span([run for run, _ in troubled_at], [run for run, time in troubled_at if time >= newest])

    def _judged(self, world: OwnWorld, start: float, end: float) -> OwnRanksEnded:
        recorded = [each for each in world.recorded if start <= each.time <= end]
        exits = [each for each in world.exits if start <= each.time <= end]
        seen = next((each for each in world.sightings if each.time >= start), None)
        if not any(each.status for each in exits) and not any(is_failure(each.event) for each in recorded):
            # A test need not wait for its ranks, nor start all that it names.
            known = {each.rank for each in exits} | {each.rank for each in recorded if isinstance(each.event, Planned)}
            exits += [Exited(rank, 0, math.inf) for rank in range(world.size) if rank not in known]
        job = dataclasses.replace(self._job, name=world.name, kind=JobKind.SCRIPT, words=[world.name], ranks=world.size)
        evidence = Evidence(recorded=recorded, exits=exits, last_output=world.last_output)
        if seen and (seen.time <= end or open_cases(recorded)):
            evidence = dataclasses.replace(evidence, calls=_still_true(seen.calls, evidence), stacks=seen.stacks)
        result = self._judge(job, evidence)
        if result.status.is_failure and result.first_rank is None:  # they had merely not ended
            result = Result(name=world.name, status=Outcome.PASSED)
        return ending_of(result, max(world.began, start))


def _still_true(calls: CallsReport | None, evidence: Evidence) -> CallsReport | None:
    """A rank may leave its world in good order and then raise. It has failed, and not finished too soon."""
    crashed = {each.rank for each in evidence.recorded if isinstance(each.event, Crashed)}
    found = calls and calls.disagreement
    return None if found and found.kind is DisagreementKind.ABANDONED and crashed >= set(found.ranks) else calls


def _first_trouble(world: OwnWorld, since: float) -> float:
    """The time of a failure or a skip; infinity if there was none."""
    times = [each.time for each in world.sightings]
    times += [e.time for e in world.recorded if isinstance(e.event, CaseOutcome) and e.event.outcome is Outcome.SKIPPED]
    first = min((time for time in times if time >= since), default=math.inf)
    return max(first, world.began)  # a crash has its file's time, from a coarser clock


def _in_the_light_of(case: CaseOutcome, span: _Span) -> list[Event]:
    runs = span.runs
    if case.outcome is Outcome.FAILED or is_lack(case.text):
        return _failure_in_the_light_of(case, case.case, span)
    if case.outcome is not Outcome.PASSED or not runs:
        return [case]
    if all(run.outcome is Outcome.SKIPPED for run in runs):
        return [CaseOutcome(case.case, Outcome.SKIPPED, _named(runs[0], runs[0].cause), case.seconds)]
    notes = [_named(run, f"some cases were skipped, since {run.lack}") for run in runs if run.lack]
    if bad := _first_failed(runs):
        notes.append(f"a case passed although {bad.name or 'one of its ranks'} had not")
    return [case, *map(Note, notes)]


def _failure_in_the_light_of(failure: CaseOutcome | Crashed, case: str, span: _Span) -> list[Event]:
    """What the test has gone on after is neither the cause of its failure nor an excuse for it."""
    if bad := _first_failed(span.last):
        return [_explained(failure, bad)]
    lack = _lack_that_stopped(span.last)
    if bad := _first_failed(span.runs):
        return [_explained(failure, bad) if lack or is_lack(failure.text) else _followed_by(failure, bad)]
    if lack:  # Ranks that have done none of their work leave the case nothing to check.
        return [CaseOutcome(case, Outcome.SKIPPED, lack, failure.seconds if isinstance(failure, CaseOutcome) else 0)]
    if earlier := _lack_that_stopped(span.runs):
        return [failure, Note(f"a case went on after its ranks had stopped, since {earlier}")]
    return [failure]


def _lack_that_stopped(runs: list[OwnRanksEnded]) -> str:
    return next((run.lack for run in runs if run.lack and run.outcome is Outcome.SKIPPED), "")


def _followed_by(failure: CaseOutcome | Crashed, earlier: OwnRanksEnded) -> Event:
    text = f"{failure.text.rstrip()}\nbefore that, in an earlier world:\n{earlier.report}"
    return dataclasses.replace(failure, text=text, cause=wording.cause_in(failure.text))


def _first_failed(runs: list[OwnRanksEnded]) -> OwnRanksEnded | None:
    return next((run for run in runs if run.outcome.is_failure), None)


def _explained(failure: CaseOutcome | Crashed, bad: OwnRanksEnded) -> Event:
    text = f"{bad.report}\nafter that, the test failed with:\n{failure.text}" if failure.text else bad.report
    cause = f"{bad.cause} (in {bad.name})" if bad.name else bad.cause
    if isinstance(failure, CaseOutcome):
        failure = dataclasses.replace(failure, outcome=Outcome.FAILED)  # the test may have seen only another's lack
    return dataclasses.replace(failure, text=text, cause=cause, inner_rank=bad.first_rank)


def _named(run: OwnRanksEnded, text: str) -> str:
    return f"{run.name}: {text}" if run.name else text


def _of_what_never_ended(evidence: Evidence, since: dict[str, Recorded], runs: _Runs) -> list[Recorded]:
    """For a case that was cut short, and for a test that has no cases and only starts ranks."""
    events: list[tuple[float, Event]] = []
    for case, start in since.items() if evidence.cut_short else ():
        span = runs.between(start.time, math.inf, start.pid)
        if bad := _first_failed(span.last) or _first_failed(span.runs):
            events.append((bad.began, _explained(CaseOutcome(case, Outcome.FAILED), bad)))
    if not any(isinstance(each.event, CaseOutcome | CaseStarted | Crashed) for each in evidence.recorded):
        has_failed = evidence.cut_short or any(each.status for each in evidence.exits)
        for run in runs.between(0, math.inf).runs:
            if not run.outcome.is_failure:
                if run in runs.launches or run.outcome is Outcome.SKIPPED:
                    events.append((run.began, CaseOutcome(run.name, run.outcome, run.cause)))
            elif run in runs.launches:
                events.append((run.began, _explained(CaseOutcome(run.name, Outcome.FAILED), run)))
            else:
                note = Note(f"the test passed although {run.name or 'one of its ranks'} had not")
                events.append((run.began, _explained(Crashed("", ""), run) if has_failed else note))
    return [Recorded(0, 0, time, event) for time, event in events]


def _facts(evidence: Evidence) -> list[Recorded]:
    """For the closing line."""
    facts = []
    for world in evidence.own_worlds:
        facts += [each for each in world.recorded if isinstance(each.event, Note | Unjudged)]
        # After one has failed, the others may have been ended before they were heard.
        count = world.size if world.sightings else len(world.ranks)
        facts.append(Recorded(0, 0, world.began, Launched(count, evidence.device, [])))
    return facts
