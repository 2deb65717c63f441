"""The recorder of calls in strict mode. Outside it, none of this is imported."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls import unwaited
from gen_tests.calls.callers import Callers
from gen_tests.calls.entries import RECV, SEND, Call, Place, Signature
from gen_tests.calls.membership import Runner
from gen_tests.calls.record import Group, Pending, Record
from gen_tests.calls.recorder import Invocation, Recorder, Request, described
from gen_tests.calls.system import System
from gen_tests.protocol import recorder
from gen_tests.protocol.events import CaseEnded, CaseStarted, Event, is_failure
from gen_tests.strict.buffers import BufferOf, flattened
from gen_tests.strict.delays import delays
from gen_tests.strict.flights import Buffers, Flight, Flights
from gen_tests.strict.non_finite import NonFiniteWatch
from gen_tests.strict.replicas import Replicas

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class StrictRecorder(Recorder):
    def __init__(self, callers: Callers, runner: Runner, buffer_of: BufferOf) -> None:
        self._buffer_of, self.replicas = buffer_of, Replicas()
        super().__init__(callers, runner)
        recorder.listeners.append(self._on_event)

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self.flights, self._non_finite = Flights(), NonFiniteWatch()
        self.replicas.forget()
        self._numbers: WeakKeyDictionary[Group, Counter[int | None]] = WeakKeyDictionary()  # in this case, by peer
        self._last_call: tuple[int, object, float] = 0, None, 0

    def issue(
        self, group: Group, signature: Signature, place: Place, timeout: float = 0, for_thread: int = 0
    ) -> Pending:
        numbers = self._numbers.setdefault(group, Counter())
        peer = signature.peer if signature.operation in (SEND, RECV) else None
        numbers[peer] += 1
        if get_ident() == self._main_thread:
            self._last_call = numbers[peer], place[:2], timeout or group.timeout
        return super().issue(group, signature, place, timeout, for_thread)

    def calls_in(self, group: Group) -> int:
        return self._numbers.get(group, Counter()).total()

    def start(self, call: Pending, request: Request, invocation: Invocation) -> Any:
        group, it = call[0], described(call, request)
        buffers, are_all_plain = self._buffers(group, request)
        self.flights.make_way_for(group, it, buffers)
        self._non_finite.look(group, it, buffers.inputs.values())
        if not request.is_async or not are_all_plain:
            result = super().start(call, request, invocation)
            if request.blocks and not request.is_async and not self.is_in_a_batch():
                self.flights.catch_up_with(group, it.time)
            return result
        flight = Flight(group, it, buffers)
        function, args, kwargs = invocation
        kwargs = {name: flight.with_copies(value) for name, value in kwargs.items()}
        result = super().start(call, request, (function, flight.with_copies(args), kwargs))
        self.flights.add(call, flight)
        return result

    def start_unseen(self, call: Pending, request: Request) -> None:
        self._non_finite.look(call[0], described(call, request), self._buffers(call[0], request)[0].inputs.values())

    def _buffers(self, group: Group, request: Request) -> tuple[Buffers, bool]:
        """Those that this rank really reads and writes, and whether each such tensor has one."""
        operation, is_root = request.signature.operation, request.signature.peer == group.record.member.rank
        reads = is_root or operation not in ("broadcast", "scatter")
        writes = operation != "broadcast" if is_root else operation not in ("reduce", "gather")
        inputs, outputs = request.operands()
        used = flattened(inputs if reads else []), flattened(outputs if writes else [])
        found = {id(tensor): self._buffer_of(tensor) for tensor in flattened(used)}
        buffers = Buffers(*({id(each): buffer for each in tensors if (buffer := found[id(each)])} for tensors in used))
        return buffers, all(found.values())

    def follow(self, task: Any, calls: Sequence[Pending]) -> None:
        super().follow(task, calls)
        for flight in filter(None, map(self.flights.in_the_air.get, calls)):
            flight.task = flight.task if task is None else task

    def end_wait(self, calls: Sequence[Pending]) -> None:
        super().end_wait(calls)
        if get_ident() not in self.busy_threads:
            delays.after(*self._last_call)

    def fail(self, calls: Sequence[Pending]) -> None:
        super().fail(calls)
        for flight in filter(None, map(self.flights.in_the_air.get, calls)):
            flight.is_suspect = True  # The test may catch the error, and use the buffer for something else.

    def deliver(self, calls: Sequence[Pending]) -> None:
        super().deliver(calls)
        flights = list(filter(None, map(self.flights.in_the_air.get, calls)))
        self.flights.land(calls)
        if flights:
            self.flights.catch_up_with(flights[-1].group, flights[-1].call.time)

    def wait_for_all(self, in_group: Callable[[Group], bool]) -> None:
        super().wait_for_all(in_group)
        for flight in self.flights.where(lambda each: in_group(each.group) and each.task is not None):
            flight.task.wait()

    def _on_join(self, record: Record) -> None:
        self._numbers.clear()
        delays.join(record.member.rank, record.member.size)

    def _on_leave(self, record: Record) -> None:
        self._complain(lambda group, _: group.record is record)
        self.replicas.end_world(record)
        if not recorder.has_failed():  # or else it goes on, and its calls are merely not recorded
            self.flights.forget(lambda flight: flight.group.record is record)
        self._non_finite.start_afresh()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, CaseStarted):
            self._numbers.clear()
            self.flights.case_starts.append(System.time())
            self._non_finite.start_afresh()
        elif isinstance(event, CaseEnded):
            self.replicas.end_case()
        elif is_failure(event):  # The supervisor may end this rank now.
            self._complain(lambda _, call: call.time >= self.flights.case_starts[-1])

    def _complain(self, is_wanted: Callable[[Group, Call], bool]) -> None:
        for group, call in self.unwaited.take(is_wanted):
            self.flights.tell(group, call, unwaited.complaint(call))
