"""The supervisor's use of the check of calls. A test that makes no call does not pay for importing the check."""

from __future__ import annotations

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gen_tests.base.errors import EXIT_OK, EXIT_SKIPPED
from gen_tests.buildtree.result import Stack
from gen_tests.calls import SWITCH_VARIABLE
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, EventLog, Planned, Recorded, is_failure
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import wording
from gen_tests.supervisor.group import RankGroup

if TYPE_CHECKING:
    from gen_tests.calls.check import Check
    from gen_tests.calls.collector import Update
    from gen_tests.calls.judge import Progress
    from gen_tests.protocol.findings import CallsReport

_SECONDS_BETWEEN_LOOKS = 0.2


class _Cases:
    """One rank's way through its cases."""

    def __init__(self) -> None:
        self.plans: list[list[str]] = []
        self.skipped: dict[str, str] = {}
        self.has_failed = False
        self._outcomes: list[CaseOutcome] = []

    def add(self, recorded: Recorded) -> None:
        event = recorded.event
        self.has_failed = self.has_failed or is_failure(event)
        if isinstance(event, Planned):
            self.plans.append(event.cases)
        elif isinstance(event, CaseStarted):
            self.skipped.pop(event.case, None)
        elif isinstance(event, CaseOutcome):
            self._outcomes.append(event)
        elif isinstance(event, CaseEnded):
            # A case goes on after a subtest's skip, so only its end says that it was skipped.
            outcomes = [each for each in self._outcomes if each.case == event.case]
            if outcomes and all(each.outcome is Outcome.SKIPPED for each in outcomes):
                self.skipped[event.case] = outcomes[0].text
            self._outcomes = [each for each in self._outcomes if each.case != event.case]


class _Ranks:
    """The ranks of one job, and the check of the calls that are made below it."""

    def __init__(self, count: int) -> None:
        self.check: Check | None = None
        self.failed_at = math.inf
        self._cases = [_Cases() for _ in range(count)]
        self._events_seen = 0

    def add(self, recorded: list[Recorded], updates: list[Update]) -> None:
        """`recorded` is every event so far, and `updates` only what is new."""
        for each in recorded[self._events_seen :]:
            if each.rank < len(self._cases):
                self._cases[each.rank].add(each)
                if is_failure(each.event):
                    self.failed_at = min(self.failed_at, each.time)
        self._events_seen = len(recorded)
        if not self.check and (updates or len(set(self._plans().values())) > 1):
            from gen_tests.calls.check import Check

            self.check = Check()
        if self.check:
            self.check.add(updates)

    def _plans(self) -> dict[int, tuple[str, ...]]:
        """A rank may plan in several steps, such as one for each module. These are the steps that all have taken."""
        planners = {rank: cases.plans for rank, cases in enumerate(self._cases) if cases.plans}
        steps = min(map(len, planners.values()), default=0)
        return {rank: tuple(case for plan in plans[:steps] for case in plan) for rank, plans in planners.items()}

    def progress(self, exits: list[Exited]) -> dict[int, Progress]:
        from gen_tests.calls.judge import Progress

        plans, statuses = self._plans(), {ended.rank: ended.status for ended in exits}
        progress = {}
        for rank, cases in enumerate(self._cases):
            has_failed = cases.has_failed or statuses.get(rank) not in (None, EXIT_OK, EXIT_SKIPPED)
            progress[rank] = Progress(plans.get(rank), cases.skipped, rank in statuses, has_failed)
        return progress


class CallWatch:
    def __init__(self, job: Job, group: RankGroup) -> None:
        self._job, self._group = job, group
        self._is_on = job.env.get(SWITCH_VARIABLE) != "0"
        self._own = _Ranks(job.ranks)
        # Ranks that a simulated test starts itself keep their events in a folder for each group of them.
        self._started_by_the_test: dict[str, tuple[EventLog, _Ranks]] = {}
        self.due_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS if self._is_on else math.inf

    def is_certain(self, recorded: list[Recorded], exits: list[Exited]) -> bool:
        """Takes a look, and says whether some ranks disagree beyond doubt."""
        self._catch_up(recorded)
        now = time.monotonic()
        self.due_at = now + _SECONDS_BETWEEN_LOOKS
        return any(check.is_certain(progress, now) for check, progress, _ in self._checks(exits))

    def conclude(self, recorded: list[Recorded], exits: list[Exited], failed_at: float) -> CallsReport | None:
        """`failed_at` is the time of the job's first failure, or infinity."""
        if not self._is_on:
            return None
        self._catch_up(recorded)
        reports = []
        for check, progress, ranks_failed_at in self._checks(exits):
            first_failure = min(failed_at, ranks_failed_at)
            if report := check.conclude(progress, None if first_failure == math.inf else first_failure):
                reports.append(report)
        return next((report for report in reports if report.disagreement), reports[-1] if reports else None)

    def _checks(self, exits: list[Exited]) -> Iterator[tuple[Check, dict[int, Progress], float]]:
        for ranks in (self._own, *(ranks for _, ranks in self._started_by_the_test.values())):
            if ranks.check:
                yield ranks.check, ranks.progress(exits if ranks is self._own else []), ranks.failed_at

    def _catch_up(self, recorded: list[Recorded]) -> None:
        """The events are read before the records, so a rank's calls are known up to the end of its last case."""
        events = {folder: log.read_all() for folder, (log, _) in self._started_by_the_test.items()}
        updates: defaultdict[str, list[Update]] = defaultdict(list)
        for update in self._group.new_calls():
            folder = "" if self._job.ranks else update.member.job
            if folder and folder not in events:
                self._started_by_the_test[folder] = EventLog(folder), _Ranks(update.member.size)
                events[folder] = self._started_by_the_test[folder][0].read_all()
            updates[folder].append(update)
        self._own.add(recorded, updates[""])
        for folder, (_, ranks) in self._started_by_the_test.items():
            ranks.add(events[folder], updates[folder])


def with_places(report: CallsReport, stacks: list[Stack]) -> CallsReport:
    """Says where the stacks show each rank that is in no call."""
    from gen_tests.calls.wording import located

    places: dict[int, str] = {}
    for stack in stacks:
        if stack.rank is not None and (place := wording.users_frame(stack.text)):
            places.setdefault(stack.rank, place)
    return located(report, places)


def still_of_interest(stacks: list[Stack], report: CallsReport) -> list[Stack]:
    """Without those of ranks whose interpreter is only winding down."""
    from gen_tests.calls.wording import FINISHED

    finished = {each.rank for each in report.ranks if each.state == FINISHED}
    return [stack for stack in stacks if stack.rank not in finished and "<no Python frame>" not in stack.text]
