"""The user's asynchronous calls for which nobody has waited yet."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from gen_tests.calls.entries import Call
from gen_tests.calls.record import Group, Pending

MOST_NOTES = 3
_MOST_KEPT = 10_000  # A loop may drop a handle each time round.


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
        """Returns those that are wanted, oldest first, and forgets them."""
        wanted = {call: each for call, each in list(self._calls.items()) if is_wanted(call[0], each)}
        self.discard(wanted)
        return [(group, each) for (group, _, _), each in wanted.items()]


def complaint(call: Call) -> str:
    from gen_tests.calls.wording import call_and_place  # which a passing test does not pay for

    return f"nobody waited for {call_and_place(call)}"


def complaint_of_a_write(call: Call) -> str:
    from gen_tests.calls.wording import call_and_place

    return f"a buffer of {call_and_place(call)} was written before the wait"
