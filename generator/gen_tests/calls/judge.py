"""Finds what is certainly wrong in a world's calls. It reads no clock and no file, and changes nothing.

Each rule holds back wherever a correct program could have left the same records.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import field

from gen_tests.base.frozen import dataclass
from gen_tests.calls import agreement
from gen_tests.calls.absence import absent_ranks, first_doubt, ranks_needed
from gen_tests.calls.entries import NEW_GROUP, RECV, RENDEZVOUS, SEND, Wait, Waiting
from gen_tests.calls.ledger import Channel, Issued, RankLog, World
from gen_tests.protocol.findings import DisagreementKind

# In these, data flows from the root to the others, or from the others to the root.
_FROM_ROOT = ("broadcast", "scatter")
_TO_ROOT = ("reduce", "gather")
# The frameworks' default timeouts begin here. They are a last resort, and no test waits for one.
_DEFAULT_TIMEOUTS = 600


@dataclass(frozen=True)
class Progress:
    """What the supervisor knows of a rank besides its calls."""

    plan: tuple[str, ...] | None = None  # Its cases in order, once it has said.
    skipped: Mapping[str, str] = field(default_factory=dict)  # The reason for each case.
    broken_off: Collection[str] = ()  # The skipped cases that the runner ended halfway, so that their calls are lost.
    passed: Collection[str] = ()
    has_exited: bool = False
    has_failed: bool = False


@dataclass(frozen=True)
class Finding:
    """Equal findings at two moments mean that nothing has moved in between."""

    kind: DisagreementKind
    calls: tuple[Issued, ...]
    absent: tuple[int, ...] = ()  # The ranks that will never make the call.
    skipped_case: str = ""
    timeout: float = 0  # The test's own, after which a wait in these calls raises an error that it may expect.


def judge(world: World, progress: Mapping[int, Progress], *, has_failed: bool = False) -> Finding | None:
    """`has_failed` says that the test has failed anyway, so that a call which raised was not meant to."""
    if world.is_ambiguous:
        return None
    rules = _Rules(world, progress, has_failed)
    for rule in (rules.calls_broken_off, rules.mismatches, rules.calls_never_joined, rules.deadlocks):
        # The first mistake is the likeliest cause of the others.
        if findings := list(rule()):
            return min(findings, key=lambda finding: (finding.calls[0].rank, finding.calls[0].call.serial))
    return None


def plans_differ(progress: Mapping[int, Progress]) -> bool:
    return len({each.plan for each in progress.values() if each.plan is not None}) > 1


def awaited_calls(log: RankLog, wait: Wait) -> list[Issued]:
    return [log.open[serial] for serial in wait.serials if serial in log.open]


def may_be_unexpected(world: World, progress: Mapping[int, Progress], issued: Issued) -> bool:
    """Whether the call has raised an error, and nothing since has shown that the rank took that in its stride."""
    log, own = world.logs[issued.rank], progress.get(issued.rank, Progress())
    has_left_well = log.has_left and not own.has_failed
    return issued in log.last_errors and not has_left_well and issued.call.case not in own.passed


def has_finished(log: RankLog | None, progress: Progress) -> bool:
    if progress.has_failed:
        return False
    if log is None:
        return progress.has_exited
    return log.has_left or (progress.has_exited and not log.member.takes_leave)


def _all_threads_wait(log: RankLog) -> bool:
    threads = max((wait.threads or log.threads for wait in log.waits.values()), default=0)
    return 0 < threads <= len(log.waits)


class _Rules:
    def __init__(self, world: World, progress: Mapping[int, Progress], has_failed: bool) -> None:
        self._world, self._has_failed = world, has_failed
        self._progress = {rank: progress.get(rank, Progress()) for rank in range(world.size)}
        self._finished = {rank for rank, each in self._progress.items() if has_finished(world.logs.get(rank), each)}
        self._limit_of = functools.cache(lambda channel: first_doubt(world, channel)[0])

    def calls_broken_off(self) -> Iterator[Finding]:
        for channel in self._world.channels.values():
            finding = self._crossing_of_a_skip(channel.first_crossing)
            if finding and all(finding.skipped_case in self._progress[rank].broken_off for rank in finding.absent):
                yield finding

    def _crossing_of_a_skip(self, calls: tuple[Issued, ...]) -> Finding | None:
        """Of calls that pair up, one was made in a case that the rank of another has skipped."""
        for issued in calls if self._run_the_same_cases(calls) else ():
            others = [each.rank for each in calls if each.call.case != issued.call.case]
            if skippers := tuple(rank for rank in others if issued.call.case in self._progress[rank].skipped):
                return Finding(DisagreementKind.ABANDONED, (issued,), skippers, issued.call.case)
        return None

    def mismatches(self) -> Iterator[Finding]:
        for channel in self._world.channels.values():
            for number in sorted(channel.open):
                calls = channel.open[number].values()
                if len(calls) > 1 and all(map(self._counts, calls)) and (finding := self._compare(channel, number)):
                    yield finding
                    break

    def _compare(self, channel: Channel, number: int) -> Finding | None:
        calls = tuple(issued for _, issued in sorted(channel.open[number].items()))
        plain = {side: issued.call for side, issued in channel.open[number].items()}
        mixes_cases = agreement.mixes_cases(plain.values()) and self._run_the_same_cases(calls)
        if agreement.all_match(plain) and not mixes_cases:
            return None
        return self._crossing_of_a_skip(calls) or Finding(DisagreementKind.MISMATCH, calls)

    def _run_the_same_cases(self, calls: tuple[Issued, ...]) -> bool:
        plans = {self._progress[issued.rank].plan for issued in calls}
        return len(plans) == 1 and None not in plans and self._world.address != RENDEZVOUS

    def calls_never_joined(self) -> Iterator[Finding]:
        if not self._finished:
            return
        for channel in self._world.channels.values():
            for number in sorted(channel.open):
                calls = tuple(issued for _, issued in sorted(channel.open[number].items()))
                if channel.name.operation == NEW_GROUP:  # Only its members wait in it, and not on every backend.
                    calls = tuple(issued for issued in calls if ranks_needed(issued) and not issued.is_done)
                absent = self._finished.intersection(absent_ranks(self._world, calls[0])) if calls else None
                if absent and self._needs_its_peers(calls):
                    yield self._never_joined(calls, tuple(sorted(absent)))
                    break

    def _never_joined(self, calls: tuple[Issued, ...], absent: tuple[int, ...]) -> Finding:
        first = calls[0].call
        timeout = max(self._timeout_of(issued) for issued in calls)
        if first.signature.operation == SEND:
            return Finding(DisagreementKind.UNRECEIVED, calls, absent, timeout=timeout)
        # They are a call short, and have skipped one. One line in different cases is a helper's, and shows nothing.
        crossing = calls[0].channel.first_crossing
        skip = self._crossing_of_a_skip(crossing) if len({each.call.place for each in crossing}) > 1 else None
        if skip and skip.absent == absent and not timeout:
            return skip
        is_skipped = all(first.case in self._progress[rank].skipped for rank in absent)
        skipped_case = first.case if is_skipped and self._world.address != RENDEZVOUS else ""
        return Finding(DisagreementKind.ABANDONED, calls, absent, skipped_case, timeout)

    def _timeout_of(self, issued: Issued) -> float:
        """The wait's own, or else the call's or its group's. 0 if the test has set none."""
        waits = [wait for wait in self._world.logs[issued.rank].waits.values() if issued.call.serial in wait.serials]
        timeout = max((wait.timeout for wait in waits), default=0) or issued.call.timeout
        return timeout if timeout < _DEFAULT_TIMEOUTS else 0

    def _needs_its_peers(self, calls: tuple[Issued, ...]) -> bool:
        # A call that has moved its data without the absent rank was joined from native code. With a root, some
        # ranks can be done without the others. MPI's calls are all recorded, and being done shows nothing there.
        done = [issued.is_stale if issued.call.signature.waiting else issued.is_done for issued in calls]
        is_rooted = calls[0].call.signature.operation in _FROM_ROOT + _TO_ROOT
        if not all(map(self._counts, calls)) or (all(done) if is_rooted else any(done)):
            return False
        first = calls[0]
        if first.call.signature.waiting and first.call.signature.operation == SEND:  # Or it may yet be cancelled.
            return first.is_done or first.is_needed or first.rank in self._finished
        # A receive that nobody waits for, or only a listening thread, may stay open for good.
        return first.call.signature.operation != RECV or first.is_needed

    def deadlocks(self) -> Iterator[Finding]:
        """Takes every rank whose threads all wait for stuck, and frees those that could go on until none can."""
        stuck = {rank: log for rank, log in self._world.logs.items() if not log.has_ended and _all_threads_wait(log)}
        while stuck:
            hopeless = {rank: self._hopeless_calls(log, stuck.keys() | self._finished) for rank, log in stuck.items()}
            if all(hopeless.values()):
                calls = tuple(issued for rank in sorted(stuck) for issued in hopeless[rank])
                timeout = min(filter(None, map(self._timeout_of, calls)), default=0)  # The first to give up ends it.
                yield Finding(DisagreementKind.DEADLOCK, calls, timeout=timeout)
                return
            stuck = {rank: log for rank, log in stuck.items() if hopeless[rank]}

    def _hopeless_calls(self, log: RankLog, stuck: set[int]) -> list[Issued]:
        """For each of the rank's waits a call that cannot end, or nothing if any wait can."""
        calls = []
        for wait in log.waits.values():
            hopeless = [issued for issued in awaited_calls(log, wait) if self._cannot_end(issued, stuck)]
            if len(hopeless) < len(wait.serials):  # Then those that may be done already need not be what it waits for.
                certain = (issued for issued in hopeless if issued.call.signature.waiting != Waiting.MAYBE)
                hopeless = [] if wait.any_will_do else list(certain)
            if not hopeless:
                return []
            calls.append(hopeless[0])
        return calls

    def _cannot_end(self, issued: Issued, stuck: set[int]) -> bool:
        if not self._counts(issued):
            return False
        lost = stuck.intersection(absent_ranks(self._world, issued))
        if waiting := issued.call.signature.waiting:
            # One rank that is still free may be all that such a call needs.
            needs_only_some = waiting == Waiting.MAYBE or issued.is_unsettled
            return bool(lost) and waiting != Waiting.NEVER and (not needs_only_some or stuck >= {*issued.channel.ranks})
        operation, root = issued.call.signature.operation, issued.call.signature.peer
        is_root = issued.rank == root
        if operation == SEND or (operation in _FROM_ROOT and is_root) or (operation in _TO_ROOT and not is_root):
            # It only gives data away. A device may buffer that; on the host, somebody has to take it.
            if not issued.call.on_host:
                return False
            if operation in ("broadcast", "reduce"):  # These go by a tree or a ring, so any rank may be the taker.
                return lost == set(issued.channel.ranks) - {issued.rank}
            return root in lost if operation == "gather" else bool(lost)
        return root in lost if operation in _FROM_ROOT else bool(lost)

    def _counts(self, issued: Issued) -> bool:
        """Whether the call is sure to have been made, and to pair up by its number."""
        if issued.has_raised and not (self._has_failed and may_be_unexpected(self._world, self._progress, issued)):
            return False
        if issued.is_stale and issued.call.signature.waiting and agreement.is_message(issued.call):
            return False
        return issued.call.number < self._limit_of(issued.channel)
