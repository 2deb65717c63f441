"""How many of a world's calls were judged, and which were not."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from gen_tests.base.frozen import dataclass
from gen_tests.calls import absence, agreement, wording
from gen_tests.calls.entries import NEW_GROUP, RENDEZVOUS
from gen_tests.calls.ledger import Channel, World

_MOST_GAPS = 200  # Naming one takes a look at every channel.


@dataclass(frozen=True)
class Coverage:
    judged: int = 0
    gaps: tuple[str, ...] = ()

    def __add__(self, other: Coverage) -> Coverage:
        return Coverage(self.judged + other.judged, tuple(dict.fromkeys([*self.gaps, *other.gaps])))


def coverage_of(world: World) -> Coverage:
    if world.address == RENDEZVOUS:
        return Coverage()
    if world.is_ambiguous:
        return Coverage(0, (f"the calls of a world of {world.size} ranks (another met at the same address)",))
    return Coverage(world.agreed, tuple(dict.fromkeys(islice(_gaps_in(world), _MOST_GAPS))))


def _gaps_in(world: World) -> Iterator[str]:
    for rank in range(world.size):
        log = world.logs.get(rank)
        if log is None:
            if any(
                each.is_done for other in world.logs.values() for each in other.recent if rank in each.channel.ranks
            ):
                yield f"the calls of rank {rank} (it kept no record)"
            continue
        if log.has_gap:
            yield f"some calls of rank {rank} (they came faster than its record was read)"
        yield from log.left_out
        for unseen in log.unseen.values():
            yield f"some calls of {wording.group_text(unseen.group, world)} ({unseen.reason})"
    for channel in world.channels.values():
        yield from _gaps_in_channel(world, channel)


def _gaps_in_channel(world: World, channel: Channel) -> Iterator[str]:
    number, reason = absence.first_doubt(world, channel)
    if reason and number <= max(channel.reached.values(), default=0):
        yield f"{_calls_of(channel, world)}{f' from number {number} on' if number > 1 else ''} ({reason})"
    if channel.has_overflowed:
        yield f"some of {_calls_of(channel, world)} (its ranks were too many calls apart)"
    if channel.first_crossing and agreement.pools_data(channel.first_crossing[0].call):
        yield f"whether it is meant that {wording.crossing_text(channel.first_crossing, world)}"


def _calls_of(channel: Channel, world: World) -> str:
    name = channel.name
    if name.receiver is not None:
        return f"the messages to rank {name.receiver} in {wording.group_text(name.group, world)}"
    return f"the calls of {'new_group' if name.operation == NEW_GROUP else wording.group_text(name.group, world)}"
