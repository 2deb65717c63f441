"""What the check of calls hands to a test's result. `dataclasses.asdict` gives the form in result.json."""

from __future__ import annotations

import enum
from dataclasses import replace

from gen_tests.base.frozen import dataclass
from gen_tests.protocol import wire


class DisagreementKind(str, enum.Enum):
    MISMATCH = "mismatch"  # Calls that pair up differ.
    DEADLOCK = "deadlock"  # Ranks wait for one another.
    ABANDONED = "abandoned"  # A rank waits for one that has finished, or has skipped the case.
    UNRECEIVED = "unreceived"  # A message was sent to a rank that finished without it.
    CASES = "cases"  # The ranks do not run the same cases in the same order.


@dataclass(frozen=True)
class Disagreement:
    kind: DisagreementKind
    text: str
    ranks: tuple[int, ...]  # Those to look at first.


@dataclass(frozen=True)
class ShownCall:
    key: str  # The same for the calls that pair up.
    number: int
    group: tuple[int, ...]
    text: str
    file: str
    line: int
    case: str
    marked: bool  # It is part of the disagreement, or the rank waits in it.
    address: int = 0  # If the file is a binary, of which the source line is not known.


@dataclass(frozen=True)
class RankCalls:
    rank: int
    state: str
    calls: tuple[ShownCall, ...]  # The last few, oldest first.
    waits_for: tuple[int, ...] = ()  # The ranks that have yet to make a call in which it waits.


@dataclass(frozen=True)
class CallsReport:
    disagreement: Disagreement | None
    ranks: tuple[RankCalls, ...]

    def with_paths_replaced(self, old: str, new: str) -> CallsReport:
        ranks = []
        for each in self.ranks:
            calls = tuple(replace(call, file=call.file.replace(old, new)) for call in each.calls)
            ranks.append(replace(each, state=each.state.replace(old, new), calls=calls))
        return replace(self, ranks=tuple(ranks))


wire.declare(DisagreementKind, Disagreement, ShownCall, RankCalls, CallsReport)
