"""Splitting tests into parts that are disjoint, complete and equally heavy."""

from __future__ import annotations

import heapq
import re
import statistics
from collections.abc import Mapping

from gen_tests.base.errors import InputError
from gen_tests.protocol.placement import Need

# Every shard must work out the same split, so `all` cannot depend on the machine.
_DEVICES_IN_ALL = 8


def parse(value: str) -> tuple[int, int]:
    match = re.fullmatch(r"\s*([0-9]{1,5})\s*/\s*([0-9]{1,5})\s*", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f'GEN_TESTS_SHARD is "{value}"; write the part and the number of parts, from 1/8 to 8/8')
    return int(match[1]), int(match[2])


def device_weight(need: Need) -> float:
    return _DEVICES_IN_ALL if need.takes_all else need.count * need.share or 1


def expected_seconds(timeouts: Mapping[str, float], durations: Mapping[str, float]) -> dict[str, float]:
    """A test with no history is taken to use as much of its timeout as the others typically do."""
    known = [durations[name] / timeout for name, timeout in timeouts.items() if name in durations]
    usual_share = statistics.median(known) if known else 1
    return {name: max(durations.get(name, timeout * usual_share), 0.001) for name, timeout in timeouts.items()}


def split(weights: Mapping[str, float], count: int) -> list[list[str]]:
    """Heaviest first onto the lightest part, then swaps for as long as they lighten the heaviest."""
    parts: list[list[str]] = [[] for _ in range(count)]
    lightest = [(0.0, index) for index in range(count)]
    for name in sorted(weights, key=lambda name: (-weights[name], name)):
        load, index = lightest[0]
        parts[index].append(name)
        heapq.heapreplace(lightest, (load + weights[name], index))
    # With many tests to a part, the small ones have already evened it out.
    if len(weights) <= 40 * count <= 2560:
        for _ in range(4 * count):
            if not _swap_once(parts, weights):
                break
    return parts


def _swap_once(parts: list[list[str]], weights: Mapping[str, float]) -> bool:
    loads = [sum(weights[name] for name in part) for part in parts]
    heavy = loads.index(max(loads))
    best_gain, best = 1e-9 * loads[heavy], None
    for index, part in enumerate(parts):
        room = loads[heavy] - loads[index]
        for mine in parts[heavy]:
            for theirs in part:
                moved = weights[mine] - weights[theirs]
                if min(moved, room - moved) > best_gain:
                    best_gain, best = min(moved, room - moved), (part, mine, theirs)
    if best:
        part, mine, theirs = best
        part[part.index(theirs)], parts[heavy][parts[heavy].index(mine)] = mine, theirs
    return best is not None
