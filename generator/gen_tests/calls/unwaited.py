"""The user's asynchronous calls for which nobody has waited yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from gen_tests.calls.entries import Call
from gen_tests.calls.record import Group, Pending

_MOST_KEPT = 10_000  # A loop may drop a handle each time round.
_MOST_NAMED = 3


class Unwaited:
    def __init__(self) -> None:
        self._calls: dict[Pending, Call] = {}

    def add(self, call: Pending, described: Call) -> None:
        if len(self._calls) < _MOST_KEPT:
            self._calls[call] = described

    def discard(self, calls: Iterable[Pending]) -> None:
        for call in calls:
            self._calls.pop(call, None)

    def take(self, is_wanted: Callable[[Group, Call], bool]) -> list[tuple[Group, Call]]:
        """Forgets those that are wanted, and returns the first from each of the first few lines."""
        wanted = {call: each for call, each in list(self._calls.items()) if is_wanted(call[0], each)}
        self.discard(wanted)
        by_place: dict[object, tuple[Group, Call]] = {}
        for (group, _, _), each in wanted.items():
            by_place.setdefault(each.place, (group, each))
        return list(by_place.values())[:_MOST_NAMED]


def complaint(call: Call) -> str:
    from gen_tests.calls.wording import call_and_place  # which a passing test does not pay for

    return f"nobody waited for {call_and_place(call)}"
