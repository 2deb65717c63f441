"""Whether ranks have made the same call."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection, Iterable, Mapping
from itertools import combinations, permutations, product
from math import prod

from gen_tests.calls import data
from gen_tests.calls.entries import NEW_GROUP, PROBE, RECV, SEND, Call, Signature


def is_message(call: Call) -> bool:
    return call.signature.operation in (SEND, RECV, PROBE)


def all_match(calls: Mapping[int, Call]) -> bool:
    """`calls` are by rank."""
    signatures = {call.signature for call in calls.values()}
    if len(signatures) > 1 and next(iter(signatures)).operation == NEW_GROUP:
        members = [(rank, call.signature.new_members) for rank, call in calls.items()]
        return not any(_get_in_the_way(*one, *other) for one, other in permutations(members, 2))
    return len(signatures) == 1 or _match_in_pairs(frozenset(signatures))


@functools.lru_cache(maxsize=1024)
def _match_in_pairs(signatures: frozenset[Signature]) -> bool:
    return all(_match(*pair) for pair in combinations(signatures, 2)) and all(
        _arrives(*pair) for pair in product(signatures, repeat=2)
    )


def _arrives(sender: Signature, receiver: Signature) -> bool:
    """A message may be shorter than its receiver's buffer. In a collective call the sizes must be equal."""
    sent, received = sender.sends, receiver.receives
    if not sent or not received:
        return True
    sent_count, received_count = sent.count_for(receiver.seat), received.count_for(sender.seat)
    return data.agree(sent, sent_count, received, received_count, may_be_shorter=sender.operation == SEND)


def _get_in_the_way(rank: int, members: int, other_rank: int, other_members: int) -> bool:
    """The frameworks name a group by a count of the calls, and its members meet under that name.

    So it harms nobody if ranks that meet no one give other lists, as when each makes a group of itself alone.
    """
    if members == other_members or not meets_others(rank, members):
        return False
    return bool(members >> other_rank & 1) or meets_others(other_rank, other_members)


def meets_others(rank: int, members: int) -> bool:
    return bool(members >> rank & 1) and members != 1 << rank


def _match(one: Signature, other: Signature) -> bool:
    is_transfer = {one.operation, other.operation} == {SEND, RECV}
    if not is_transfer and (one.operation, one.peer) != (other.operation, other.peer):
        return False
    if one.reduction and other.reduction and one.reduction != other.reduction:
        return False
    if one.dtype and other.dtype and one.dtype != other.dtype:
        return False
    if one.sizes and other.sizes and one.sizes != other.sizes:
        return False
    return one.shape is None or other.shape is None or _shapes_agree(one.shape, other.shape)


def _shapes_agree(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """A flat buffer for a matrix is in common use, and loses nothing. [2, 3] against [3, 2] is a mistake."""
    if prod(one) != prod(other):
        return False
    one_sides, other_sides = ([side for side in shape if side != 1] for shape in (one, other))
    return one_sides == other_sides or len(one_sides) != len(other_sides) or not prod(one)


def in_different_cases(calls: Iterable[Call]) -> bool:
    return len({call.case for call in calls if call.case}) > 1


def pools_data(call: Call) -> bool:
    """Every rank gives to the result. With a root or a barrier, one case may rightly hand something to another."""
    return call.signature.peer is None and bool(call.signature.dtype) and not is_message(call)


def mixes_cases(calls: Collection[Call]) -> bool:
    """Whether the data of different cases goes into one result.

    A helper, such as one with a cache, may rightly run in whichever case first needs it on each rank.
    """
    return in_different_cases(calls) and all(pools_data(call) and _is_in_the_case_itself(call) for call in calls)


def _is_in_the_case_itself(call: Call) -> bool:
    return call.place.within == re.split("[.:]", call.case.partition("[")[0])[-1]
