"""Which ranks are known not to have made their side of a call, and from where on that cannot be known."""

from __future__ import annotations

import math

from gen_tests.calls import agreement
from gen_tests.calls.entries import NEW_GROUP, RECV, RENDEZVOUS, SEND, Call, ranks_in
from gen_tests.calls.ledger import Channel, ChannelName, Issued, RankLog, World

_RAISED = "a call raised an error on some ranks only"  # It may or may not have used up its number there.


def absent_ranks(world: World, issued: Issued) -> list[int]:
    if issued.is_unsettled:
        return _absent_senders(world, issued)
    absent = []
    for side in issued.channel.sides if issued.channel.is_a_loop else ranks_needed(issued):
        rank = max(side, ~side)
        log = world.logs.get(rank)
        unseen = log and log.unseen.get(issued.call.group)
        takers = _possible_takers(log, issued) if log and log.unsettled else 0
        if unseen and unseen.times > issued.call.unseen:
            is_absent = False  # It may have made it past the recorder.
        elif side in issued.channel.reached:
            is_absent = issued.channel.reached[side] + takers < issued.call.number
        elif log:
            reached = _total_of(log, issued.channel, side) if log.has_gap else 0
            is_absent = reached + takers < issued.call.number
        else:  # A rank without a record may run unrecorded, unless it has not even come to the rendezvous.
            is_absent = world.address == RENDEZVOUS
        if is_absent:
            absent.append(rank)
    return absent


def ranks_needed(issued: Issued) -> tuple[int, ...]:
    signature = issued.call.signature
    if signature.operation != NEW_GROUP:
        return issued.channel.ranks
    return ranks_in(signature.new_members) if agreement.meets_others(issued.rank, signature.new_members) else ()


def first_doubt(world: World, channel: Channel) -> tuple[float, str]:
    """The number from which the channel's calls may not pair up by their numbers, and why."""
    name = channel.name
    if name.sender is not None and name.sender == name.receiver and not channel.is_a_loop:
        return 0, ""  # A message to oneself has no other rank to disagree with.
    if name.receiver is not None and name._replace(sender=None) in world.channels:
        return 0, "a receive from any rank may take any of them"
    doubts = [(number + 1, _RAISED) for number, ranks in channel.raised.items() if len(ranks) < len(channel.ranks)]
    if channel.shifted_at is not None:
        reasons = [log.unseen[name.group].reason for log in world.logs.values() if name.group in log.unseen]
        doubts.append((channel.shifted_at, f"{reasons[0]}, on some ranks only" if reasons else _RAISED))
    if name.receiver is not None:
        doubts += [world.doubts[each] for each in (name, ChannelName(name.group)) if each in world.doubts]
    return min(doubts, default=(math.inf, ""))


def _total_of(log: RankLog, channel: Channel, side: int) -> float:
    name, totals = channel.name, log.totals.get(channel.name.group)
    if totals and name.receiver is None:
        return totals.calls
    if not totals or totals.messages is None:
        return math.inf
    sends = side == name.sender
    wanted = sends, name.receiver if sends else name.sender, name.tag
    return sum(each[3] for each in totals.messages if each[:3] == wanted)


def _accepts(receive: Call, name: ChannelName) -> bool:
    wanted = receive.signature
    return receive.group == name.group and wanted.peer in (None, name.sender) and wanted.tag in (None, name.tag)


def _possible_takers(log: RankLog, message: Issued) -> int:
    name = message.channel.name
    if message.call.signature.operation != SEND or log.member.rank != name.receiver:
        return 0
    return sum(each.call.signature.operation == RECV and _accepts(each.call, name) for each in log.unsettled.values())


def _absent_senders(world: World, issued: Issued) -> list[int]:
    """All who could send it a message, unless one of them may have done so."""
    call, own = issued.call, world.logs[issued.rank]
    senders = [rank for rank in issued.channel.ranks if rank != issued.rank] or [issued.rank]
    if any(rank not in world.logs or world.logs[rank].has_gap for rank in issued.channel.ranks):
        return []
    untaken = 0
    for name in (*world.channels, *world.doubts):
        if name.receiver == issued.rank and _accepts(call, name):
            channel = world.channels.get(name)
            if not channel or first_doubt(world, channel)[0] < math.inf:
                return []
            sent, taken = (channel.reached.get(side, 0) for side in channel.sides)
            untaken += max(sent - taken, 0)
    # Of receives that accept the same messages, the older ones are served first.
    ahead = sum(
        each.call.serial < call.serial
        and each.call.signature.operation == RECV
        and each.channel.name == issued.channel.name
        for each in own.unsettled.values()
    )
    return senders if untaken <= ahead and ChannelName(call.group) not in world.doubts else []
