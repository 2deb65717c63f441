"""A test that was moved to the CPU, and failed because it then asked for a device, is skipped. Pure, like the judge."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from gen_tests.base.tracebacks import last_error
from gen_tests.buildtree.result import Case, Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseStarted, DeviceWanted, Recorded, is_failure
from gen_tests.supervisor.evidence import Evidence
from gen_tests.supervisor.failures import Failure


def skipped(
    result: Result, evidence: Evidence, found: list[Failure], is_lost_peer: Callable[[str], bool]
) -> Result | None:
    """None unless that explains every failure."""
    reasons = [_reason_for(failure, evidence.recorded) for failure in found]
    reason = next(filter(None, reasons), "")
    others = [failure for failure, its_reason in zip(found, reasons, strict=True) if not its_reason]
    if not reason or evidence.is_torn or not all(is_lost_peer(last_error(each.detail)) for each in others):
        return None
    cases = [
        Case(case.id, Outcome.SKIPPED, case.seconds, reason) if case.status is Outcome.FAILED else case
        for case in result.cases
    ]
    return dataclasses.replace(result, status=Outcome.SKIPPED, cause=reason, report=f"skipped: {reason}", cases=cases)


def _reason_for(failure: Failure, recorded: list[Recorded]) -> str:
    """It ends in the error that a request raised, or follows its rank's request by a process that told of no failure.

    Such a process has died of it, or is a child that the failing case had started.
    """
    earlier = [each for each in recorded if each.time <= failure.time]
    bounds = [e.time for e in earlier if e.rank == failure.rank and isinstance(e.event, CaseStarted | CaseEnded)]
    have_told = {each.pid for each in recorded if is_failure(each.event)}
    for each in earlier:
        if isinstance(request := each.event, DeviceWanted):
            is_its_error = request.error and request.error in failure.detail.rpartition("During handling of")[2]
            is_part_of_it = each.rank == failure.rank and each.time >= max(bounds, default=0)
            if is_its_error or (is_part_of_it and each.pid not in have_told):
                return request.reason
    return ""
