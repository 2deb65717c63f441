"""Gathering the evidence of the worlds whose ranks a test starts itself. They stay its children."""

from __future__ import annotations

import math
import os
import signal
import time
from typing import NamedTuple

from gen_tests.base import processes
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.calls.check import Scope
from gen_tests.protocol.events import (
    CaseEnded,
    EventLog,
    OwnRankExited,
    OwnRankStarted,
    Recorded,
    WorldSeen,
    is_failure,
)
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import call_watch, stacks, wording
from gen_tests.supervisor.evidence import OwnWorld, Sighting, last_output_of
from gen_tests.supervisor.family import live_folder_of
from gen_tests.supervisor.group import RankGroup
from gen_tests.supervisor.output import Printer

# On simulated GPUs, after an error has ended one rank: what the CPU lacks must not leave the others waiting for good.
_SECONDS_FOR_SURVIVORS = 8.0


class _Trouble(NamedTuple):
    rank: int
    time: float


class _Followed:
    def __init__(self, first: Recorded, started: OwnRankStarted) -> None:
        self.first, self.started, self.folder = first, started, started.folder
        self.events = EventLog(self.folder)
        self.pids: dict[int, int] = {}  # of each rank, as the test knows them
        self.exits: dict[int, Exited] = {}
        self.dumps: dict[int, str] = {}
        self.failed: set[int] = set()
        self.sightings: list[Sighting] = []
        self.stop_at = math.inf
        self.stopped: set[int] = set()

    @property
    def running(self) -> set[int]:
        return self.pids.keys() - self.exits.keys() - self.stopped

    def take(self, new: list[Recorded]) -> list[_Trouble]:
        """Returns the new failures."""
        failures = [each for each in new if is_failure(each.event)]
        self.failed.update(each.rank for each in failures)
        troubles = [_Trouble(each.rank, each.time) for each in failures]
        for rank in self.running - self.dumps.keys():
            if dump := text_or_blank(path := paths.crash_file(self.folder, rank)):
                # Its parent may be no Python, or may be waiting for another rank.
                ended = self.exits[rank] = Exited(rank, -wording.fatal_signal_in(dump), os.path.getmtime(path))
                self.dumps[rank] = path
                self.failed.add(rank)
                troubles.append(_Trouble(rank, ended.time))
        for each in new:
            if isinstance(each.event, OwnRankExited) and each.rank not in self.exits.keys() | self.stopped:
                if each.event.status == -signal.SIGTERM:  # which is how tests and launchers end the others
                    self.stopped.add(each.rank)
                    continue
                self.exits[each.rank] = Exited(each.rank, each.event.status, each.time)
                if each.event.status and each.rank not in self.failed:
                    troubles.append(_Trouble(each.rank, each.time))
        return troubles

    def end_of_case(self, recorded: list[Recorded], at: float) -> float:
        """Of the one that was using this world at that time. Infinity if it goes on."""
        ends = (each for each in recorded if isinstance(each.event, CaseEnded) and each.pid == self.first.pid)
        return min((each.time for each in ends if each.time >= at), default=math.inf)

    def evidence(self) -> OwnWorld:
        exits = list(self.exits.values())
        dumps = {rank: stacks.without_our_frames(text_or_blank(path)) for rank, path in self.dumps.items()}
        return OwnWorld(
            name=self.started.name,
            size=self.started.world_size,
            ranks=frozenset(self.pids),
            began=self.first.time,
            cases_process=self.first.pid,
            recorded=self.events.read_all(),
            exits=exits,
            last_output=last_output_of(self.folder, [each for each in exits if each.status]) | dumps,
            sightings=self.sightings,
        )


class OwnWorlds:
    def __init__(self, job: Job, group: RankGroup, printer: Printer, calls: call_watch.CallWatch) -> None:
        self._job, self._group, self._printer, self._calls = job, group, printer, calls
        self._worlds: dict[str, _Followed] = {}
        self._unfinished: dict[str, _Followed] = {}
        self._events_seen = 0

    def look(self, recorded: list[Recorded]) -> None:
        self._admit(recorded[self._events_seen :])
        self._events_seen = len(recorded)
        for world in list(self._unfinished.values()):  # also one whose ranks have all gone on to another
            self._catch_up(world, recorded)
            if world.running and self._job.placement.is_simulated:
                self._stop_survivors(world)
            if not world.running:
                del self._unfinished[world.folder]
                self._printer.finish(world.folder)

    def evidence(self) -> list[OwnWorld]:
        return [world.evidence() for world in self._worlds.values()]

    def _admit(self, new: list[Recorded]) -> None:
        for each in new:
            if isinstance(started := each.event, OwnRankStarted):
                for other in self._unfinished.values():
                    # A pool's worker may go on to another world.
                    other.stopped.update(rank for rank in other.running if other.pids[rank] == started.pid)
                if started.folder not in self._worlds:
                    self._worlds[started.folder] = _Followed(each, started)
                world = self._unfinished[started.folder] = self._worlds[started.folder]
                world.pids[started.rank] = started.pid
                self._printer.follow_too(started.folder, started.rank)

    def _catch_up(self, world: _Followed, recorded: list[Recorded]) -> None:
        new = world.events.read_new()
        self._admit(new)  # a rank may start ranks too
        if not (troubles := world.take(new)):
            return
        trouble_at, failed = min(each.time for each in troubles), {each.rank for each in troubles}
        # The records of calls do not last, and the test goes on to its next case.
        joined = {each.pid: each.rank for each in world.events.read_all() if isinstance(each.event, WorldSeen)}
        scope = Scope({*joined, *world.pids.values()}, world.first.time, world.end_of_case(recorded, trouble_at))
        failed_pids = {pid for pid, rank in joined.items() if rank in failed}
        calls = self._calls.of_own_ranks(world.folder, recorded, scope, failed_pids, trouble_at)
        written = stacks.written(live_folder_of(self._job), joined)
        world.sightings.append(Sighting(trouble_at, calls and call_watch.with_places(calls, written), written))

    def _stop_survivors(self, world: _Followed) -> None:
        now = time.monotonic()
        if report := self._calls.out_of_step.pop(world.folder, None):
            world.sightings.append(Sighting(time.time(), report, []))
            world.stop_at = now
        elif world.stop_at == math.inf and any(not processes.is_running(world.pids[rank]) for rank in world.failed):
            world.stop_at = now + _SECONDS_FOR_SURVIVORS
        if now >= world.stop_at:
            self._group.kill({world.pids[rank] for rank in world.running})
            world.stopped |= world.running
