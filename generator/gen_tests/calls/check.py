"""The supervisor's side: sorts records into worlds, and stands by a finding only once it has lasted."""

from __future__ import annotations

import dataclasses
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from gen_tests.calls import entries, judge, wording
from gen_tests.calls.collector import Update
from gen_tests.calls.coverage import Coverage, coverage_of
from gen_tests.calls.entries import RENDEZVOUS, Call, Member, Misuse
from gen_tests.calls.judge import Finding, Progress
from gen_tests.calls.ledger import RankLog, World
from gen_tests.protocol.findings import CallsReport, DisagreementKind

# The records are not all read at one instant, and a call that is about to raise looks like any other.
SECONDS_TO_CONFIRM = 0.4
# After its timeout a backend may first take its connections down, and the machine may be busy.
_SECONDS_TO_RAISE = 5.0
# How long a world whose known members have all ended waits for the records of the others.
_SECONDS_FOR_LATECOMERS = 2.0
# Of one record, at one look. Other hosts may send them faster than they can be judged.
_MOST_ENTRIES = 100_000


class Scope(NamedTuple):
    """Some processes, for a span of time."""

    pids: Collection[int]
    start: float
    end: float

    def has(self, member: Member) -> bool:
        return member.pid in self.pids and self.start <= member.joined <= self.end

    def covers(self, world: World) -> bool:
        """A world that has made calls after the end no longer shows where its ranks were."""
        logs = world.logs.values()
        is_theirs = any(self.has(log.member) for log in logs)
        return is_theirs and all(issued.call.time <= self.end for log in logs for issued in log.recent)


class Check:
    """Judges the worlds below one job. `progress` is that of the job's ranks, and is empty if it has none."""

    def __init__(self) -> None:
        self.misuses: dict[object, tuple[Member, Misuse]] = {}  # The first at each place of each rank, in each case.
        self._forgotten = Coverage()
        self._worlds: list[World] = []
        self._open_records: dict[str, World] = {}
        self._ended_at: dict[World, float] = {}
        self._suspected_since: dict[Finding, float] = {}
        self._confirmed: tuple[World, Finding] | None = None
        self._left_to_time_out: dict[World, Finding] = {}

    def add(self, updates: Sequence[Update], case_at: Callable[[float], str] | None = None) -> None:
        """`case_at` names the case that was running at a time, for ranks that do not run the cases themselves."""
        for update in _without_a_backlog(updates):
            rank = update.member.rank
            if update.record not in self._open_records:
                self._open_records[update.record] = self._admit(update.member)
            world = self._open_records[update.record]
            world.logs[rank].threads = update.threads
            if update.has_gap:
                world.add_gap(rank)
            for data in update.entries:
                try:
                    entry = entries.decode(data)
                except ValueError:
                    world.add_gap(rank)
                    continue
                if isinstance(entry, Misuse):
                    call = entry.call._replace(time=entry.call.time + update.clock_offset)
                    self.misuses.setdefault((rank, call.place, call.case), (update.member, entry._replace(call=call)))
                if update.clock_offset and isinstance(entry, Call):
                    entry = entry._replace(time=entry.time + update.clock_offset)
                if case_at and isinstance(entry, Call):
                    entry = entry._replace(case=case_at(entry.time) or entry.case)
                world.add(rank, entry)
            if update.has_ended:
                world.logs[rank].has_ended = True
                del self._open_records[update.record]

    def _admit(self, member: Member) -> World:
        """Worlds that use one address after another are told apart by order: each takes each rank once."""
        alike = [world for world in self._worlds if (world.address, world.size) == (member.address, member.size)]
        world = next((world for world in alike if member.rank not in world.logs), None)
        if world is None:
            world = World(member.address, member.size)
            self._worlds.append(world)
        for other in alike:
            if member.rank in other.logs and not other.logs[member.rank].has_ended:
                world.is_ambiguous = other.is_ambiguous = True
        world.logs[member.rank] = RankLog(member)
        return world

    def add_failure(self, scope: Scope) -> None:
        """A rank may leave its world in good order and fail afterwards. Then it has not finished."""
        for world in self._worlds:
            for log in world.logs.values():
                if scope.has(log.member):
                    log.has_left = False

    def is_certain(self, progress: Mapping[int, Progress], now: float, deadline: float = math.inf) -> bool:
        """Whether the test has gone wrong beyond doubt, so that there is no use in letting it go on.

        A wait with a timeout of its own is given that time, unless the test's `deadline` would come first.
        """
        if judge.plans_differ(progress):
            return True
        findings = self._findings(progress, has_failed=False)
        self._suspected_since = {finding: self._suspected_since.get(finding, now) for finding in findings.values()}
        for world, finding in findings.items():
            confirmed_at = self._suspected_since[finding] + SECONDS_TO_CONFIRM
            times_out_at = confirmed_at + finding.timeout
            if finding.timeout and times_out_at < deadline and confirmed_at <= now < times_out_at + _SECONDS_TO_RAISE:
                self._left_to_time_out[world] = finding
            elif confirmed_at <= now:
                self._confirmed = world, finding
                return True
        self._forget_ended_worlds(now, keep=findings)
        return False

    def is_stuck(self, progress: Mapping[int, Progress], now: float) -> bool:
        """For ranks that go on after a failure. What holds them up is an effect of that, and no finding."""
        unfailed = {rank: dataclasses.replace(each, has_failed=False) for rank, each in progress.items()}
        is_certain = self.is_certain(unfailed, now)
        if is_certain:
            self._confirmed, self._suspected_since = None, {}
        return is_certain

    def coverage(self) -> Coverage:
        return sum(map(coverage_of, self._worlds), self._forgotten)

    def conclude(
        self, progress: Mapping[int, Progress], failed_at: float | None, scope: Scope | None = None
    ) -> CallsReport | None:
        """The last word on all worlds, or on those in `scope`. `failed_at` is the time of their first failure."""
        findings = self._findings(progress, has_failed=failed_at is not None)
        if self._confirmed and self._confirmed[0] not in findings:
            findings = dict([self._confirmed]) | findings
        for world, finding in self._left_to_time_out.items():
            # The timeout has come, and the test did not expect it.
            own = _progress_in(world, progress)
            if failed_at is not None and any(judge.may_be_unexpected(world, own, each) for each in finding.calls):
                findings.setdefault(world, finding)
        lasting = {*self._suspected_since, *self._left_to_time_out.values()}
        for world, finding in findings.items():
            if scope and not scope.covers(world):
                continue
            # What ranks do after one of them has failed is an effect of that.
            is_cause = failed_at is None or all(issued.call.time <= failed_at for issued in finding.calls)
            is_cause = is_cause or (world, finding) == self._confirmed
            is_only_a_moment = finding.kind is DisagreementKind.DEADLOCK and finding not in lasting
            if is_cause and not is_only_a_moment and not judge.plans_differ(progress):
                own = _progress_in(world, progress)
                return CallsReport(wording.describe(finding, world, own), wording.last_calls(world, own, finding))
        # Of several worlds, the one to show is one that waits, or else the newest.
        worlds = [world for world in reversed(self._worlds) if world.address != RENDEZVOUS or _waits(world)]
        shown = max((world for world in worlds if not scope or scope.covers(world)), key=_waits, default=None)
        ranks = wording.last_calls(shown, _progress_in(shown, progress), None) if shown else ()
        if judge.plans_differ(progress):
            return CallsReport(wording.describe_plans(progress), ranks)
        return CallsReport(None, ranks) if any(each.calls for each in ranks) else None

    def _findings(self, progress: Mapping[int, Progress], *, has_failed: bool) -> dict[World, Finding]:
        findings = {}
        for world in self._worlds:
            own = _progress_in(world, progress)
            if finding := judge.judge(world, own, has_failed=has_failed):
                findings[world] = finding
        return findings

    def _forget_ended_worlds(self, now: float, keep: Iterable[World]) -> None:
        ended = [world for world in self._worlds if all(log.has_ended for log in world.logs.values())]
        self._ended_at = {world: self._ended_at.get(world, now) for world in ended}
        # The newest that has all its ranks stays, to be shown if the test goes on to fail.
        complete = [world for world in ended if len(world.logs) == world.size and world.address != RENDEZVOUS]
        kept = {*keep, *complete[-1:]}
        for world, since in self._ended_at.items():
            if world not in kept and now - since > _SECONDS_FOR_LATECOMERS:
                self._worlds.remove(world)
                self._left_to_time_out.pop(world, None)
                self._forgotten += coverage_of(world)


def _without_a_backlog(updates: Sequence[Update]) -> Iterator[Update]:
    left: Counter[str] = Counter()
    for update in updates:
        left[update.record] += len(update.entries)
    for update in updates:
        is_dropped = left[update.record] > max(_MOST_ENTRIES, len(update.entries))
        left[update.record] -= len(update.entries)
        yield dataclasses.replace(update, entries=[], has_gap=True) if is_dropped else update


def _progress_in(world: World, progress: Mapping[int, Progress]) -> Mapping[int, Progress]:
    """Nothing, unless the world's ranks are the job's own."""
    if world.size != len(progress):
        return {}
    return progress if all(log.member.job for log in world.logs.values()) else {}


def _waits(world: World) -> bool:
    return any(log.waits and not log.has_ended for log in world.logs.values())
