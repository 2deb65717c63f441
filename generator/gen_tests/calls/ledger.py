"""What the records of one world add up to. It keeps only the calls that are still open to question."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

from gen_tests.calls import agreement
from gen_tests.calls.entries import (
    NUMBERED_APART,
    RECV,
    SEND,
    Call,
    Doubt,
    Entry,
    GroupName,
    Left,
    LeftOut,
    Member,
    Raised,
    Returned,
    Settled,
    Totals,
    Unseen,
    Wait,
    ranks_in,
)

RECENT_CALLS = 8
# Ranks are seldom this many calls apart. Beyond it, calls go unchecked until they have caught up.
_MOST_OPEN_CALLS = 20_000


class ChannelName(NamedTuple):
    group: GroupName
    sender: int | None = None
    receiver: int | None = None
    tag: int | None = 0
    operation: str = ""  # One that is numbered apart.


@dataclass(eq=False)
class Channel:
    """A sequence of calls that pair up by their numbers: a group's collectives, or messages from one rank to one."""

    name: ChannelName
    ranks: tuple[int, ...]
    reached: dict[int, int] = field(default_factory=dict)  # Each side's highest number.
    open: dict[int, dict[int, Issued]] = field(default_factory=dict)  # By number, then by side.
    raised: dict[int, set[int]] = field(default_factory=dict)  # The ranks on which the call of that number raised.
    # From this number on, calls that we did not see may have shifted one rank's numbers against another's.
    shifted_at: int | None = None
    has_overflowed: bool = False  # Ranks were so far apart that calls went unchecked.
    first_crossing: tuple[Issued, ...] = ()  # The first calls that agreed although they were of different cases.
    is_a_loop: bool = False  # MPI's messages from a rank to itself, which are judged as any others.

    @property
    def sides(self) -> tuple[int, ...]:
        """The ranks, in their order. One that receives from itself does so as its complement."""
        return (self.ranks[0], ~self.ranks[0]) if self.is_a_loop else self.ranks


@dataclass(eq=False, slots=True)
class Issued:
    rank: int
    call: Call
    channel: Channel
    is_needed: bool = False  # The main thread has waited for it, or has told the device to.
    is_done: bool = False  # Known to have moved its data.
    has_raised: bool = False
    is_stale: bool = False  # Later entries of its rank were lost, and may have taken it back.

    @property
    def is_unsettled(self) -> bool:
        """It has no number yet, and its channel only says whose messages it accepts."""
        return not self.call.number


@dataclass(eq=False)
class RankLog:
    member: Member
    recent: deque[Issued] = field(default_factory=lambda: deque(maxlen=RECENT_CALLS))
    open: dict[int, Issued] = field(default_factory=dict)  # By serial number.
    unsettled: dict[int, Issued] = field(default_factory=dict)  # Those of them that have no number yet.
    waits: dict[int, Wait] = field(default_factory=dict)  # By thread.
    last_errors: list[Issued] = field(default_factory=list)  # Calls that raised, with no good wait after them.
    unseen: dict[GroupName, Unseen] = field(default_factory=dict)  # The latest in each group.
    totals: dict[GroupName, Totals] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)
    threads: int = 0  # That could make a call, if the supervisor counts them.
    has_gap: bool = False
    has_ended: bool = False
    has_left: bool = False  # It has ended in good order.


@dataclass(eq=False)
class World:
    address: str
    size: int
    logs: dict[int, RankLog] = field(default_factory=dict)
    channels: dict[ChannelName, Channel] = field(default_factory=dict)
    doubts: dict[ChannelName, tuple[int, str]] = field(default_factory=dict)  # From which number on, and why.
    # Two worlds used this address at once, so its members may be mixed up.
    is_ambiguous: bool = False
    agreed: int = 0  # How many collective calls and messages were found to be in order.

    def add(self, rank: int, entry: Entry) -> None:
        log = self.logs[rank]
        if isinstance(entry, Call):
            self._add_call(log, entry)
        elif isinstance(entry, Wait):
            log.waits[entry.thread] = entry
            for serial in entry.serials:
                if entry.is_needed and serial in log.open:
                    log.open[serial].is_needed = True
        elif isinstance(entry, Returned):
            wait = log.waits.pop(entry.thread, None)
            for serial in wait.serials if wait else ():
                if issued := log.open.get(serial):
                    issued.is_done = issued.call.on_host
            log.last_errors.clear()
        elif isinstance(entry, Raised):
            self._add_error(log, entry)
        elif isinstance(entry, Unseen):
            log.unseen[entry.group] = entry
        elif isinstance(entry, Left):
            log.has_left = log.has_ended = True
        elif isinstance(entry, Settled):
            self._settle(log, entry)
        elif isinstance(entry, Doubt):
            name, doubt = ChannelName(*entry[:4]), (entry.number, entry.reason)
            self.doubts[name] = min(doubt, self.doubts.get(name, doubt))
        elif isinstance(entry, Totals):
            log.totals[entry.group] = entry
        elif isinstance(entry, LeftOut):
            log.left_out.append(entry.what)

    def add_gap(self, rank: int) -> None:
        """Entries were lost: forget how far the rank has come, until it says so again."""
        log = self.logs[rank]
        log.has_gap = True
        log.waits.clear()
        for channel in self.channels.values():
            channel.reached.pop(rank, None)
            channel.reached.pop(~rank, None)
        for issued in log.open.values():
            issued.is_done = issued.is_stale = True
        while log.unsettled:
            del log.open[log.unsettled.popitem()[0]]

    def _add_call(self, log: RankLog, call: Call) -> None:
        rank = log.member.rank
        issued = Issued(rank, call, self._channel_of(rank, call) if call.number else _accepted_by(rank, call))
        log.recent.append(issued)
        if call.number:
            self._pair_up(log, issued)
        else:
            log.open[call.serial] = log.unsettled[call.serial] = issued

    def _settle(self, log: RankLog, settled: Settled) -> None:
        issued = log.unsettled.pop(settled.serial, None)
        if not issued:
            return
        del log.open[settled.serial]
        if settled.number:
            signature = issued.call.signature._replace(peer=settled.sender, tag=settled.tag)
            issued.call = issued.call._replace(number=settled.number, signature=signature)
            issued.channel = self._channel_of(issued.rank, issued.call)
            self._pair_up(log, issued)

    def _pair_up(self, log: RankLog, issued: Issued) -> None:
        call, channel = issued.call, issued.channel
        side = channel.sides[1] if channel.is_a_loop and call.signature.operation == RECV else issued.rank
        has_skipped_numbers = call.number > channel.reached.get(side, 0) + 1
        channel.reached[side] = call.number
        if has_skipped_numbers:
            for number in list(channel.open):
                self._close_if_agreed(channel, number)
        if channel.shifted_at is not None and call.number >= channel.shifted_at:
            return
        if call.number not in channel.open and len(channel.open) >= _MOST_OPEN_CALLS:
            channel.has_overflowed = True
            return
        calls = channel.open.setdefault(call.number, {})
        if any(other.call.unseen != call.unseen for other in calls.values()):
            channel.shifted_at = call.number
        calls[side] = log.open[call.serial] = issued
        self._close_if_agreed(channel, call.number)

    def _channel_of(self, rank: int, call: Call) -> Channel:
        signature = call.signature
        if signature.operation == SEND:
            name = ChannelName(call.group, rank, signature.peer, signature.tag)
        elif signature.operation == RECV:
            name = ChannelName(call.group, signature.peer, rank, signature.tag)
        else:
            name = ChannelName(
                call.group, operation=signature.operation if signature.operation in NUMBERED_APART else ""
            )
        if name not in self.channels:
            ends = tuple(end for end in (name.sender, name.receiver) if end is not None)
            is_a_loop = bool(signature.waiting and ends) and name.sender == name.receiver
            self.channels[name] = Channel(name, ends or ranks_in(call.group.members), is_a_loop=is_a_loop)
        return self.channels[name]

    def _close_if_agreed(self, channel: Channel, number: int) -> None:
        for side in channel.sides:
            if channel.reached.get(side, 0) < number:
                return
        calls = {rank: issued.call for rank, issued in channel.open[number].items()}
        if not agreement.all_match(calls):
            return
        if agreement.in_different_cases(calls.values()):
            if agreement.mixes_cases(calls.values()):
                return
            channel.first_crossing = channel.first_crossing or tuple(channel.open[number].values())
        self.agreed += len(calls) == len(channel.ranks)
        for issued in channel.open.pop(number).values():
            del self.logs[issued.rank].open[issued.call.serial]

    def _add_error(self, log: RankLog, error: Raised) -> None:
        log.waits.pop(error.thread, None)
        known = log.open | {issued.call.serial: issued for issued in log.recent}
        for issued in filter(None, map(known.get, error.serials)):
            issued.has_raised = True
            issued.channel.raised.setdefault(issued.call.number, set()).add(issued.rank)
            if len(log.last_errors) < RECENT_CALLS:
                log.last_errors.append(issued)


def _accepted_by(rank: int, receive: Call) -> Channel:
    sender = receive.signature.peer
    ranks = ranks_in(receive.group.members) if sender is None else (sender, rank)
    return Channel(ChannelName(receive.group, sender, rank, receive.signature.tag), ranks)
