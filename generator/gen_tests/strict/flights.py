"""Late results. An asynchronous call starts at once, but on copies of its tensors.

Its outputs are poisoned until the program waits. Only then do they get the result.
"""

from __future__ import annotations

import bisect
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from gen_tests.calls.entries import RECV, SEND, Call
from gen_tests.calls.record import Group, Pending
from gen_tests.calls.system import System
from gen_tests.calls.unwaited import complaint_of_a_write
from gen_tests.calls.wording import call_and_place
from gen_tests.protocol import recorder
from gen_tests.protocol.events import Hazard, Poisoned
from gen_tests.strict.buffers import Buffer, flattened, poison

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# In place, these leave a rank's own piece as it is, so the program may read it meanwhile.
_ONLY_MOVING = ("all_gather", "gather", "scatter")


class Buffers(NamedTuple):
    """Of one call, by the ids of their tensors."""

    inputs: Mapping[int, Buffer]
    outputs: Mapping[int, Buffer]

    def inputs_in_place(self) -> list[Buffer]:
        outputs = self.outputs.values()
        return [each for each in self.inputs.values() if any(each.span.overlaps(output.span) for output in outputs)]

    def clash_with(self, other: Buffers) -> bool:
        pairs = (self.outputs, other.inputs), (self.outputs, other.outputs), (self.inputs, other.outputs)
        return any(a.span.overlaps(b.span) for ours, theirs in pairs for a in ours.values() for b in theirs.values())


class Flight:
    def __init__(self, group: Group, call: Call, buffers: Buffers) -> None:
        self.group, self.call, self.buffers = group, call, buffers
        self.task: Any = None
        self.is_message = call.signature.operation in (SEND, RECV)
        self.is_suspect = False  # What becomes of its buffers no longer says anything.
        self._all = {**buffers.inputs, **buffers.outputs}
        self._copies = {key: buffer.copy() for key, buffer in self._all.items()}
        self._checksums: list[int] = []

    def with_copies(self, argument: Any) -> Any:
        if isinstance(argument, list | tuple) and any(id(each) in self._copies for each in flattened(argument)):
            return list(map(self.with_copies, argument))
        return self._copies.get(id(argument), argument)

    def poison(self) -> None:
        own_pieces = self.buffers.inputs_in_place() if self.call.signature.operation in _ONLY_MOVING else []
        kept = [(buffer, buffer.copy()) for buffer in own_pieces]
        for buffer in self.buffers.outputs.values():
            poison(buffer)
        for buffer, copy in kept:
            buffer.take(copy)
        self._checksums = [buffer.checksum() for buffer in self._all.values()]

    def was_written(self) -> bool:
        return self._checksums != [buffer.checksum() for buffer in self._all.values()]

    def deliver(self) -> None:
        for key, buffer in self.buffers.outputs.items():
            buffer.take(self._copies[key])


class Flights:
    def __init__(self) -> None:
        self.in_the_air: dict[Pending, Flight] = {}
        self._lock = threading.RLock()  # Of two threads that wait, neither may go on before the result is there.
        self._told: set[object] = set()
        self.case_starts = [0.0]

    def add(self, call: Pending, flight: Flight) -> None:
        """Call it once the backend has accepted the call."""
        flight.poison()
        self.in_the_air[call] = flight
        # A blocking send or recv is an asynchronous one and its wait.
        if flight.buffers.outputs and flight.call.place.function != RECV and self._is_new(flight.call, "poison"):
            recorder.record(Poisoned(call_and_place(flight.call)))

    def land(self, calls: Iterable[Pending]) -> None:
        """The program has waited for these."""
        with self._lock:
            for flight in filter(None, (self.in_the_air.pop(call, None) for call in calls)):
                if not flight.is_suspect and flight.was_written():
                    self.tell(flight.group, flight.call, complaint_of_a_write(flight.call))
                flight.deliver()

    def make_way_for(self, group: Group, call: Call, buffers: Buffers) -> None:
        """A new call may use the buffers of one in flight only if the backend runs the two in order."""
        for flight in self.where(lambda each: each.buffers.clash_with(buffers)):
            if flight.group is group and group.keeps_order and not flight.is_message and flight.task is not None:
                flight.task.wait()
            elif not flight.is_suspect:
                flight.is_suspect = True
                new, old = call_and_place(call), call_and_place(flight.call)
                self.tell(group, call, f"{new} used a buffer of {old} before the wait")

    def catch_up_with(self, group: Group, time: float) -> None:
        """A framework knows that its backend works in order, and often waits only for its last call."""
        for flight in self.where(lambda each: each.group is group and each.call.time < time):
            if flight.call.place.maker and group.keeps_order and flight.task is not None:
                if flight.is_message and group.on_host:
                    flight.task.is_completed()  # A wait might block, where a device's would not.
                else:
                    flight.task.wait()

    def where(self, is_wanted: Callable[[Flight], bool]) -> list[Flight]:
        return list(filter(is_wanted, list(self.in_the_air.values())))

    def forget(self, is_unwanted: Callable[[Flight], bool]) -> None:
        for call, flight in list(self.in_the_air.items()):
            if is_unwanted(flight):
                self.in_the_air.pop(call, None)

    def tell(self, group: Group, call: Call, text: str) -> None:
        if self._is_new(call, "hazard"):
            recorder.record(Hazard(group.record.member.rank, text, System.time() - call.time))

    def _is_new(self, call: Call, about: str) -> bool:
        """To its line and its case."""
        key = about, call.place, bisect.bisect(self.case_starts, call.time)
        is_new = key not in self._told
        self._told.add(key)
        return is_new
