"""A rank's record of one world, and its groups in that world."""

from __future__ import annotations

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator

from gen_tests.calls import entries
from gen_tests.calls.entries import NUMBERED_APART, RECV, SEND, GroupName, Member, Place, Signature
from gen_tests.calls.ring import RingWriter
from gen_tests.calls.system import System

_MOST_DESCRIPTIONS = 1024


class Record:
    def __init__(self, path: str, member: Member, blocks: int) -> None:
        self.member = member
        self.ring: RingWriter | None = RingWriter(path, System.json(member).encode(), blocks)
        self.lock = threading.RLock()
        self.serials = itertools.count(1)
        self._groups_made: Counter[int] = Counter()
        self._makers: dict[int, Group] = {}

    def write(self, entry: bytes) -> None:
        with self.lock:
            if self.ring:
                self.ring.append(entry)

    def close(self) -> None:
        with self.lock:
            if self.ring:
                self.ring.close()
                self.ring = None

    def next_name(self, ranks: Iterable[int]) -> GroupName:
        """Ask once for each group, in the order in which they were made."""
        members = entries.members_of(ranks)
        self._groups_made[members] += 1
        return GroupName(members, self._groups_made[members])

    def ranks_among(self, given: object) -> list[int]:
        """Of a user's argument, on which the framework has the last word. An iterator is left unread."""
        try:
            ranks = [int(rank) for rank in given] if isinstance(given, Collection) else []
        except (TypeError, ValueError):
            return []
        return [rank for rank in ranks if 0 <= rank < self.member.size]

    def makers_of_groups(self, ranks: Iterable[int]) -> Group:
        """The ranks that must all call `new_group`, as a group in which that is the only call."""
        members = entries.members_of(ranks)
        if members not in self._makers:
            self._makers[members] = Group(self, GroupName(members, 0), entries.ranks_in(members), on_host=True)
        return self._makers[members]


class Group:
    """`ranks` are its members' ranks in the world, in the group's order."""

    def __init__(self, record: Record, name: GroupName, ranks: Iterable[int], *, on_host: bool) -> None:
        self.record, self.name, self.on_host = record, name, on_host
        self.ranks = tuple(map(int, ranks))
        self.timeout = 0.0
        self.keeps_order = not on_host  # A collective call begins only when the one before it is done.
        self.is_waited_for_by_hand = False  # The program has taken the stream of its calls.
        self.unseen = 0
        self.known_calls: dict[tuple[Signature, Place, str, float], tuple[bytes, Iterator[int]]] = {}
        self._numbers: defaultdict[object, Iterator[int]] = defaultdict(lambda: itertools.count(1))

    def learn(self, key: tuple[Signature, Place, str, float]) -> tuple[bytes, Iterator[int]]:
        """The description of a call that is not yet among the known ones, and what numbers it."""
        signature = key[0]
        channel: object = signature.operation if signature.operation in NUMBERED_APART else None
        if signature.operation in (SEND, RECV):
            channel = signature.operation, signature.peer, signature.tag
        if len(self.known_calls) >= _MOST_DESCRIPTIONS:
            self.known_calls.clear()
        known = self.known_calls[key] = entries.description(self.name, self.on_host, *key), self._numbers[channel]
        return known

    def miss(self, reason: str) -> None:
        """The rank is about to communicate in this group in a way that cannot be recorded."""
        self.unseen += 1
        self.record.write(entries.unseen(self.name, self.unseen, reason))


Pending = tuple[Group, bytes, int]  # A call that may not be done yet: its packed serial number, and its number.
