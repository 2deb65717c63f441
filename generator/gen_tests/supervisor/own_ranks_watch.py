"""Watching the ranks that a test starts itself. They stay its children, and it still decides its own outcome."""

from __future__ import annotations

import math
import time

from gen_tests.buildtree.result import Result
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol.events import (
    Event,
    EventLog,
    Launched,
    Note,
    OwnRankExited,
    OwnRanksEnded,
    OwnRankStarted,
    Recorded,
    is_failure,
)
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import lacks
from gen_tests.supervisor.evidence import Evidence, last_output_of
from gen_tests.supervisor.group import RankGroup
from gen_tests.supervisor.output import Printer

_SECONDS_BETWEEN_LOOKS = 0.1
# After a failure the others would wait for ever, and so would the test. First they get this long to show theirs.
_SECONDS_TO_SETTLE = 1.5


class _Meeting:
    """Ranks that form one world."""

    def __init__(self, first: Recorded, job: Job) -> None:
        self.first, self.job = first, job
        self.events = EventLog(job.folder)
        self.running: dict[int, int] = {}  # the pid of each rank
        self.exits: list[Exited] = []
        self.stop_at = math.inf
        self.result: Result | None = None

    def has_failure(self) -> bool:
        return any(ended.status for ended in self.exits) or any(
            is_failure(each.event) for each in self.events.read_all()
        )

    def judge(self) -> Result:
        # A test need not start every rank of the world that it names.
        absent = set(range(self.job.ranks)) - self.running.keys() - {ended.rank for ended in self.exits}
        evidence = Evidence(
            recorded=self.events.read_all(),
            exits=[*self.exits, *(Exited(rank, 0, math.inf) for rank in absent)],
            last_output=last_output_of(self.job.folder, self.exits),
        )
        return lacks.judge_simulated(self.job, evidence, adapter_for(self.job.framework))


class OwnRanksWatch:
    def __init__(self, job: Job, group: RankGroup, printer: Printer) -> None:
        self._job, self._group, self._printer = job, group, printer
        self._meetings: dict[str, _Meeting] = {}
        self._events_seen = 0
        self.due_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def look(self, recorded: list[Recorded]) -> None:
        self._catch_up(recorded)
        now = time.monotonic()
        self.due_at = now + _SECONDS_BETWEEN_LOOKS
        for meeting in (each for each in self._meetings.values() if each.running and not each.result):
            if now >= meeting.stop_at:
                meeting.result = meeting.judge()  # before the kill, which would be a failure too
                self._group.kill(set(meeting.running.values()))
            elif meeting.stop_at == math.inf and meeting.has_failure():
                meeting.stop_at = now + _SECONDS_TO_SETTLE

    def conclude(self, recorded: list[Recorded]) -> list[Recorded]:
        """How each meeting went, as events of the process that started it."""
        self._catch_up(recorded)
        endings = []
        for meeting in self._meetings.values():
            result, first = meeting.result or meeting.judge(), meeting.first
            ended = OwnRanksEnded(
                result.name, first.time, result.status, result.cause, result.report, result.first_rank
            )
            events: list[Event] = [*map(Note, result.notes), Launched(result.ranks, result.device, []), ended]
            endings += [Recorded(first.rank, first.pid, first.time, event) for event in events]
        return endings

    def _catch_up(self, recorded: list[Recorded]) -> None:
        for each in recorded[self._events_seen :]:
            if isinstance(event := each.event, OwnRankStarted):
                job = Job(
                    name=event.name,
                    kind=JobKind.SCRIPT,
                    words=[event.name],
                    framework=self._job.framework,
                    ranks=event.world_size,
                    folder=event.folder,
                )
                self._meetings.setdefault(event.folder, _Meeting(each, job)).running[event.rank] = event.pid
                self._printer.follow_too(event.folder, event.rank)
            elif isinstance(event, OwnRankExited):
                meeting = self._meetings[event.folder]
                del meeting.running[event.rank]
                meeting.exits.append(Exited(event.rank, event.status, each.time))
        self._events_seen = len(recorded)
