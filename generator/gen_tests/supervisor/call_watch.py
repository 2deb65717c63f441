"""The supervisor's use of the check of calls. A test that makes no call does not pay for importing the check."""

from __future__ import annotations

import bisect
import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from gen_tests.base.errors import EXIT_OK, EXIT_SKIPPED
from gen_tests.buildtree.result import Stack
from gen_tests.calls import SWITCH_VARIABLE
from gen_tests.outcome import Outcome
from gen_tests.protocol import strictness
from gen_tests.protocol.events import (
    CaseEnded,
    CaseOutcome,
    CaseStarted,
    EventLog,
    Hazard,
    Note,
    Planned,
    Recorded,
    is_failure,
)
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited
from gen_tests.resources.simulated import is_lack
from gen_tests.supervisor import wording
from gen_tests.supervisor.evidence import Evidence
from gen_tests.supervisor.group import RankGroup

if TYPE_CHECKING:
    from gen_tests.calls.check import Check, Scope
    from gen_tests.calls.collector import Update
    from gen_tests.calls.coverage import Coverage
    from gen_tests.calls.judge import Progress
    from gen_tests.protocol.findings import CallsReport


class _Cases:
    """One rank's way through its cases."""

    def __init__(self) -> None:
        self.plans: list[list[str]] = []
        self.skipped: dict[str, str] = {}
        self.passed: set[str] = set()
        self.has_failed = False
        self._outcomes: list[CaseOutcome] = []

    def add(self, recorded: Recorded) -> None:
        event = recorded.event
        self.has_failed = self.has_failed or is_failure(event)
        if isinstance(event, Planned):
            self.plans.append(event.cases)
        elif isinstance(event, CaseStarted):
            self.skipped.pop(event.case, None)
            self.passed.discard(event.case)
        elif isinstance(event, CaseOutcome):
            self._outcomes.append(event)
        elif isinstance(event, CaseEnded):
            # A case goes on after a subtest's skip, so only its end says that it was skipped.
            outcomes = [each for each in self._outcomes if each.case == event.case]
            if outcomes and all(each.outcome is Outcome.SKIPPED for each in outcomes):
                self.skipped[event.case] = outcomes[0].text
            elif outcomes and not any(map(is_failure, outcomes)):
                self.passed.add(event.case)
            self._outcomes = [each for each in self._outcomes if each.case != event.case]


class _Timeline:
    """Which case was running when, in a test whose ranks are its children."""

    def __init__(self, folder: str) -> None:
        self._events = EventLog(folder)
        self._open: dict[int, str] = {}
        self._times, self._cases = [0.0], [""]

    def up_to_date(self) -> Callable[[float], str]:
        for each in self._events.read_new():
            if isinstance(each.event, CaseStarted):
                self._open[each.pid] = each.event.case
            elif isinstance(each.event, CaseEnded):
                self._open.pop(each.pid, None)
            else:
                continue
            names = set(self._open.values())
            self._times.append(each.time)
            self._cases.append(names.pop() if len(names) == 1 else "")
        return lambda time: self._cases[bisect.bisect(self._times, time) - 1]


class _Ranks:
    """The ranks of one job, and the check of the calls that are made below it."""

    def __init__(self, count: int) -> None:
        self._check: Check | None = None
        self._failed_at = math.inf
        self._cases = [_Cases() for _ in range(count)]
        self._events_seen = 0

    def add(self, recorded: list[Recorded], updates: list[Update], timeline: _Timeline | None) -> None:
        """`recorded` is every event so far, and `updates` only what is new."""
        for each in recorded[self._events_seen :]:
            if each.rank < len(self._cases):
                self._cases[each.rank].add(each)
                if is_failure(each.event):
                    self._failed_at = min(self._failed_at, each.time)
        self._events_seen = len(recorded)
        if updates or len(set(self._plans().values())) > 1:
            self.get_ready()
        if self._check and updates:
            self._check.add(updates, timeline.up_to_date() if timeline and not self._plans() else None)

    def get_ready(self) -> None:
        from gen_tests.calls.check import Check

        self._check = self._check or Check()

    def _plans(self) -> dict[int, tuple[str, ...]]:
        """A rank may plan in several steps, such as one for each module. These are the steps that all have taken."""
        planners = {rank: cases.plans for rank, cases in enumerate(self._cases) if cases.plans}
        steps = min(map(len, planners.values()), default=0)
        return {rank: tuple(case for plan in plans[:steps] for case in plan) for rank, plans in planners.items()}

    def add_failure(self, scope: Scope) -> None:
        if self._check:
            self._check.add_failure(scope)

    def is_certain(self, exits: list[Exited], now: float, deadline: float) -> bool:
        return self._check is not None and self._check.is_certain(self._progress(exits), now, deadline)

    def is_stuck(self, exits: list[Exited], now: float) -> bool:
        return self._check is not None and self._check.is_stuck(self._progress(exits), now)

    @property
    def has_failed(self) -> bool:
        return self._failed_at < math.inf

    def coverage(self) -> Coverage | None:
        return self._check.coverage() if self._check else None

    def misuses(self, is_strict: bool) -> list[Recorded]:
        """As the events that a recorder in Python would have sent."""
        if not self._check or not self._check.misuses:
            return []
        from gen_tests.calls import unwaited

        recorded = []
        for member, (call, was_written) in list(self._check.misuses.values())[
            : None if is_strict else unwaited.MOST_NOTES
        ]:
            text = unwaited.complaint_of_a_write(call) if was_written else unwaited.complaint(call)
            event = Hazard(member.rank, text, 0) if is_strict else Note(text)
            recorded.append(Recorded(member.rank, member.pid, call.time, event))
        return recorded

    def conclude(self, exits: list[Exited], failed_at: float, scope: Scope | None = None) -> CallsReport | None:
        first_failure = min(failed_at, self._failed_at)
        if not self._check:
            return None
        return self._check.conclude(self._progress(exits), None if first_failure == math.inf else first_failure, scope)

    def _progress(self, exits: list[Exited]) -> dict[int, Progress]:
        from gen_tests.calls.judge import Progress

        plans, statuses = self._plans(), {ended.rank: ended.status for ended in exits}
        progress = {}
        for rank, cases in enumerate(self._cases):
            has_failed = cases.has_failed or statuses.get(rank) not in (None, EXIT_OK, EXIT_SKIPPED)
            broken_off = [case for case, reason in cases.skipped.items() if is_lack(reason)]
            progress[rank] = Progress(
                plans.get(rank), cases.skipped, broken_off, cases.passed, rank in statuses, has_failed
            )
        return progress


class CallWatch:
    def __init__(self, job: Job, group: RankGroup) -> None:
        self._job, self._group = job, group
        self._is_on = job.env.get(SWITCH_VARIABLE) != "0"
        self._own = _Ranks(job.ranks if job.ranks > 1 else 0)
        # Ranks that run cases of their own below a simulated test have their events in their world's folder.
        self._apart: dict[str, tuple[EventLog, _Ranks]] = {}
        self._has_records = False
        self._timeline = _Timeline(job.folder) if job.ranks < 2 else None
        self.out_of_step: dict[str, CallsReport] = {}  # by folder: those that a lack has made disagree

    def is_certain(self, recorded: list[Recorded], exits: list[Exited], deadline: float) -> bool:
        """Takes a look, and says whether some ranks disagree beyond doubt."""
        if not self._is_on:
            return False
        if self._job.if_unrecorded:
            self._own.get_ready()  # while the ranks start, and not when they have ended
        self._catch_up(recorded)
        now = time.monotonic()
        for folder, (_, ranks) in self._apart.items():
            if ranks.is_certain([], now, deadline):
                report = ranks.conclude([], math.inf)
                if not report or not self._is_due_to_a_lack(folder, report):
                    return True
                self.out_of_step[folder] = report
        if self._job.is_drop_in and self._own.has_failed:
            return self._own.is_stuck(exits, now)
        return self._own.is_certain(exits, now, deadline)

    def add_coverage(self, evidence: Evidence) -> Evidence:
        """How many calls were judged, which were not, and which were misused."""
        if (
            self._job.if_unrecorded
            and not self._has_records
            and any(ended.status == EXIT_OK for ended in evidence.exits)
        ):
            return dataclasses.replace(evidence, unjudged=[self._job.if_unrecorded])
        found = [each for ranks in (self._own, *(r for _, r in self._apart.values())) if (each := ranks.coverage())]
        if not found:
            return evidence
        total = sum(found[1:], found[0])
        recorded = [*evidence.recorded, *self._own.misuses(strictness.is_on(self._job.env))]
        return dataclasses.replace(evidence, recorded=recorded, judged_calls=total.judged, unjudged=list(total.gaps))

    def conclude(self, recorded: list[Recorded], exits: list[Exited], failed_at: float) -> CallsReport | None:
        """`failed_at` is the time of a rank's first failure, or infinity."""
        if not self._is_on:
            return None
        self._catch_up(recorded)
        apart = {folder: ranks.conclude([], failed_at) for folder, (_, ranks) in self._apart.items()}
        others = [report for folder, report in apart.items() if not self._is_due_to_a_lack(folder, report)]
        reports = list(filter(None, [self._own.conclude(exits, failed_at), *others]))
        return next((report for report in reports if report.disagreement), reports[-1] if reports else None)

    def of_own_ranks(
        self, folder: str, recorded: list[Recorded], scope: Scope, failed_pids: set[int], failed_at: float
    ) -> CallsReport | None:
        """Takes note that some of them have just failed, and says where they all are."""
        if not self._is_on:
            return None
        self._catch_up(recorded)
        ranks = self._apart[folder][1] if folder in self._apart else self._own
        ranks.add_failure(scope._replace(pids=failed_pids))
        return ranks.conclude([], failed_at, scope)

    def _is_due_to_a_lack(self, folder: str, report: CallsReport | None) -> bool:
        from gen_tests.supervisor import lacks

        return lacks.behind(report, self._apart[folder][0].read_all()) is not None

    def _catch_up(self, recorded: list[Recorded]) -> None:
        """The events are read before the records, so a rank's calls are known up to the end of its last case."""
        events = {folder: log.read_all() for folder, (log, _) in self._apart.items()}
        updates: defaultdict[str, list[Update]] = defaultdict(list)
        for update in self._group.new_calls():
            self._has_records = True
            folder = "" if self._job.ranks else update.member.job
            if folder and folder not in events:
                self._apart[folder] = EventLog(folder), _Ranks(update.member.size)
                events[folder] = self._apart[folder][0].read_all()
            updates[folder].append(update)
        self._own.add(recorded, updates[""], self._timeline)
        for folder, (_, ranks) in self._apart.items():
            ranks.add(events[folder], updates[folder], self._timeline)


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
