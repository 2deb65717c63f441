"""The first NaN, and the first infinity, that this rank brings into a call in each case."""

from __future__ import annotations

from collections.abc import Iterable

from gen_tests.calls.entries import Call
from gen_tests.calls.record import Group
from gen_tests.calls.wording import call_and_place, number_of
from gen_tests.protocol import recorder
from gen_tests.protocol.events import NonFinite
from gen_tests.strict.buffers import NAN, Buffer


class NonFiniteWatch:
    def __init__(self) -> None:
        self._seen: set[str] = set()

    def start_afresh(self) -> None:
        self._seen.clear()

    def look(self, group: Group, call: Call, inputs: Iterable[Buffer]) -> None:
        if NAN in self._seen:  # An infinity often leads to a NaN, and seldom the other way round.
            return
        for what in {buffer.non_finite() for buffer in inputs} - self._seen - {""}:
            self._seen.add(what)
            recorder.record(NonFinite(group.record.member.rank, what, f"{number_of(call)}, {call_and_place(call)}"))
