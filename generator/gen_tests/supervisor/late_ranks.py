"""Which ranks hold up a job that has timed out."""

from __future__ import annotations

import os
from collections import Counter
from typing import NamedTuple

from gen_tests.base.wording import some
from gen_tests.protocol.events import Finished
from gen_tests.supervisor import wording
from gen_tests.supervisor.evidence import Evidence


class Late(NamedTuple):
    ranks: list[int]
    text: str


def find(evidence: Evidence, size: int) -> Late | None:
    """None where no rank stands out. `size` is the number of ranks that the supervisor has started."""
    places: dict[int, wording.Frame] = {}
    for stack in evidence.stacks:
        if stack.rank is not None and (frame := wording.innermost_of_the_user(stack.text)):
            places.setdefault(stack.rank, frame)
    findings = (
        (_waited_for(evidence), "others wait for {}"),
        (_unfinished(evidence, size), "all have finished but {}"),
        (_elsewhere(places), "most ranks are in one place, but not {}"),
    )
    for ranks, words in findings:
        if ranks:
            text = words.format(f"rank{'s' * (len(ranks) > 1)} {some(list(map(str, ranks)))}")
            if place := places.get(ranks[0]):
                who = "it" if len(ranks) == 1 else f"rank {ranks[0]}"
                text += f": {who} is at {os.path.basename(place.path)}:{place.line}, in {place.function}"
            return Late(ranks, text)
    return None


def _waited_for(evidence: Evidence) -> list[int]:
    """Those at the end of each chain of ranks that wait for one another."""
    ranks = evidence.calls.ranks if evidence.calls else ()
    waiting = {each.rank for each in ranks if each.waits_for}
    return sorted({other for each in ranks for other in each.waits_for} - waiting)


def _unfinished(evidence: Evidence, size: int) -> list[int]:
    finished = {each.rank for each in evidence.exits}
    finished |= {each.rank for each in evidence.recorded if isinstance(each.event, Finished)}
    return [rank for rank in range(size) if rank not in finished] if finished else []


def _elsewhere(places: dict[int, wording.Frame]) -> list[int]:
    for usual, count in Counter(places.values()).most_common(1):
        if count > len(places) / 2:
            return sorted(rank for rank, place in places.items() if place != usual)
    return []
