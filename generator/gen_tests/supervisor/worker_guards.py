"""A case that leaves its checks to child processes has checked nothing if every one of them leaves through a guard."""

from __future__ import annotations

import dataclasses

from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseOutcome, CaseStarted, Recorded, WorkerLeft, WorkerStarted


def worked_in(recorded: list[Recorded]) -> list[Recorded]:
    """A worker's events carry the pid of the process that runs its case."""
    workers: dict[tuple[int, int], list[WorkerStarted | WorkerLeft]] = {}
    changed = []
    for each in recorded:
        event, own = each.event, workers.setdefault((each.rank, each.pid), [])
        if isinstance(event, CaseStarted):
            own.clear()
        elif isinstance(event, WorkerStarted | WorkerLeft):
            own.append(event)
        elif isinstance(event, CaseOutcome) and event.outcome is Outcome.PASSED:
            left = [worker for worker in own if isinstance(worker, WorkerLeft)]
            have_all_left = bool(left) and len(left) == len(own) - len(left)
            if have_all_left and (event.left_it_to_workers or all(worker.ran_the_case for worker in left)):
                event = dataclasses.replace(event, guard=left[0].guard)
        changed.append(dataclasses.replace(each, event=event))
    return changed
