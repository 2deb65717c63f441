"""A case that failed because a rank that it started had failed gets that rank's failure as its cause."""

from __future__ import annotations

import dataclasses

from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, Crashed, Event, Note, OwnRanksEnded, Recorded
from gen_tests.supervisor import wording


def worked_in(recorded: list[Recorded]) -> list[Recorded]:
    """The events, with what the test's own ranks did worked into the case that started them."""
    runs = sorted((each.event for each in recorded if isinstance(each.event, OwnRanksEnded)), key=lambda run: run.began)
    if not any(isinstance(each.event, CaseOutcome | CaseStarted | Crashed) for each in recorded):
        # A launcher that only starts ranks.
        return [dataclasses.replace(each, event=_as_a_case(each.event)) for each in recorded]
    started: dict[int, float] = {}
    changed = []
    for each in recorded:
        if isinstance(each.event, CaseStarted | CaseEnded):
            started[each.pid] = each.time
        events = [each.event]
        if isinstance(each.event, CaseOutcome):
            during = [run for run in runs if started.get(each.pid, 0) <= run.began <= each.time]
            events = _in_the_light_of(each.event, during)
        changed += [dataclasses.replace(each, event=event) for event in events]
    return changed


def _as_a_case(event: Event) -> Event:
    if not isinstance(event, OwnRanksEnded):
        return event
    if event.outcome in (Outcome.PASSED, Outcome.SKIPPED):
        return CaseOutcome(event.name, event.outcome, event.cause)
    return CaseOutcome(event.name, Outcome.FAILED, event.report, inner_rank=event.first_rank)


def _in_the_light_of(case: CaseOutcome, runs: list[OwnRanksEnded]) -> list[Event]:
    # A run that was skipped for a lack names the rank that met it, and has done its work no more than a failed one.
    bad = next((run for run in runs if run.first_rank is not None or run.outcome is Outcome.FAILED), None)
    if case.outcome is Outcome.FAILED and bad:
        if bad.outcome is Outcome.SKIPPED:
            return [CaseOutcome(case.case, Outcome.SKIPPED, bad.cause, case.seconds)]
        afterwards = f"after that, the test failed with {wording.cause_in(case.text)}"
        text = f"{bad.report}\n{afterwards}\nLaunchError: {bad.cause} (in {bad.name})"
        return [dataclasses.replace(case, text=text, inner_rank=bad.first_rank)]
    if case.outcome is Outcome.PASSED and runs and all(run.outcome is Outcome.SKIPPED for run in runs):
        return [CaseOutcome(case.case, Outcome.SKIPPED, f"{runs[0].name}: {runs[0].cause}", case.seconds)]
    if case.outcome is Outcome.PASSED and bad:
        return [case, Note(f"a case passed although {bad.name} had not")]
    return [case]
