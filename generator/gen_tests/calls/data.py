"""Whether what one rank sends is what another receives, where types match by their sequences of elements."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

from gen_tests.calls.entries import Data, Run

_ANY_KIND = "byte"


def agree(sent: Data, sent_count: int, received: Data, received_count: int, *, may_be_shorter: bool) -> bool:
    sent_bytes, room = sent_count * _bytes_in(sent), received_count * _bytes_in(received)
    if sent_bytes > room or (sent_bytes < room and not may_be_shorter):
        return False
    if sent.runs == received.runs or [_ANY_KIND] in ([run.kind for run in each.runs] for each in (sent, received)):
        return True
    # Two repeating sequences that agree for the sum of their periods agree for ever.
    length = min(sent_count * _elements_in(sent), _elements_in(sent) + _elements_in(received))
    return _begin_alike(sent.runs, received.runs, length)


def text_of(data: Data) -> str:
    if len(data.runs) == 1:
        kind, counts = data.runs[0].kind, [count * data.runs[0].length for count in data.counts]
    else:
        fields = (run.kind + (f"[{run.length}]" if run.length > 1 else "") for run in data.runs)
        kind, counts = f"{{{', '.join(fields)}}}", list(data.counts)
    return f"{kind}[{', '.join(map(str, counts))}]"


def _bytes_in(data: Data) -> int:
    return sum(run.size * run.length for run in data.runs)


def _elements_in(data: Data) -> int:
    return sum(run.length for run in data.runs)


def _begin_alike(one: tuple[Run, ...], other: tuple[Run, ...], length: float) -> bool:
    streams = _repeated(one), _repeated(other)
    kinds, left = ["", ""], [0.0, 0.0]
    while length > 0:
        for side in (0, 1):
            if not left[side]:
                kinds[side], left[side] = next(streams[side])
        if kinds[0] != kinds[1]:
            return False
        step = min(*left, length)
        length, left = length - step, [each - step for each in left]
    return True


def _repeated(runs: tuple[Run, ...]) -> Iterator[tuple[str, float]]:
    return itertools.cycle([(run.kind, run.length if len(runs) > 1 else math.inf) for run in runs])
