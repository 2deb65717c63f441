"""Ranks that hold the same part of a tensor must hold the same bits. This needs no twin and no tolerance."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from gen_tests.checks.models.shares import Share, digest
from gen_tests.checks.numbers.errors import Array


class Replica(NamedTuple):
    name: str
    among: Hashable
    """Equal for the replicas that must be equal."""
    values: bytes


class Drift(NamedTuple):
    name: str
    rank: int
    other_name: str
    other_rank: int
    """The first of those that hold what most hold."""


def replicas_of(tensors: Mapping[str, Array], shares: Mapping[str, Share], circle: Hashable = None) -> list[Replica]:
    """Only ranks with the same `circle` are compared."""
    return [
        Replica(name, (shares[name].source, shares[name].part, circle), digest(array))
        for name, array in tensors.items()
    ]


def drifts(by_rank: Iterable[list[Replica]]) -> list[Drift]:
    groups: dict[Hashable, list[tuple[int, Replica]]] = defaultdict(list)
    for rank, theirs in enumerate(by_rank):
        for replica in theirs:
            groups[replica.among].append((rank, replica))
    found = []
    for group in groups.values():
        usual = Counter(replica.values for _, replica in group).most_common(1)[0][0]
        other_rank, other = next((rank, replica) for rank, replica in group if replica.values == usual)
        found += [Drift(each.name, rank, other.name, other_rank) for rank, each in group if each.values != usual]
    return found
