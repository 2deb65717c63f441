"""What a framework's hooks write through: calls, and the waits for them. All of it is on the path of every call."""

from __future__ import annotations

import datetime
import functools
import os
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from threading import get_ident
from typing import Any, NamedTuple

from gen_tests.calls import entries, unwaited
from gen_tests.calls.callers import Callers, threads_that_could_call
from gen_tests.calls.entries import (
    CALL,
    CALL_HEAD,
    RAISED,
    RETURNED,
    SERIAL,
    THREAD_HEAD,
    WAIT,
    WAIT_HEAD,
    Call,
    Place,
    Signature,
)
from gen_tests.calls.membership import Membership, Runner
from gen_tests.calls.record import Group, Pending, Record
from gen_tests.calls.system import System

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_MOST_CALLS_IN_A_WAIT = 1000  # So that the entry fits a block.

Invocation = tuple[Callable[..., Any], Sequence[Any], Mapping[str, Any]]  # A function of the framework's, to be called.


class Request(NamedTuple):
    signature: Signature
    place: Place
    blocks: bool  # The backend may return only once the call is done.
    is_async: bool  # The program has to wait for it, and we are sure to see that.
    operands: Callable[[], tuple[Any, Any]]  # The tensors that its root reads and writes, for strict mode.


class Recorder:
    """Strict mode has a subclass."""

    def __init__(self, callers: Callers, runner: Runner) -> None:
        self.callers, self._runner = callers, runner
        self.membership = Membership(runner, self._on_join, self._on_leave)
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._main_thread = threading.main_thread().ident
        # Set once the framework may run the user's code on threads of its own, which Python cannot count.
        self.has_callbacks = False
        # A call that is made inside another is part of how that one is done, and is not recorded.
        self.busy_threads: set[int] = set()
        self._batches: dict[int, list[list[Pending]]] = {}  # Those that each thread has begun.
        self._tasks: dict[int, tuple[Sequence[Pending], weakref.ref[Any]]] = {}
        self.unwaited = unwaited.Unwaited()

    def _on_join(self, record: Record) -> None:
        """For strict mode."""

    def _on_leave(self, record: Record) -> None:
        by_place = {call.place: call for _, call in self.unwaited.take(lambda group, _: group.record is record)}
        for call in list(by_place.values())[: unwaited.MOST_NOTES]:
            self._runner.note(unwaited.complaint(call))

    def pass_over(self, whose: str, reason: str) -> None:
        """For calls that have no group of ours. `Group.miss` is for those that have."""
        self._runner.tell_unjudged(f"the calls of {whose} ({reason})")

    def meet(self, name: str, size: int, rank: int, rendezvous: Invocation, timeout: float = 0) -> Any:
        """Run `rendezvous`, which waits for all the ranks of a new world."""
        return self._make(self.membership.meetings(size, rank), Signature(name), rendezvous, timeout)

    def make_group(self, ranks: object, among: object, new_group: Invocation, timeout: float = 0) -> Any:
        """Run `new_group`, which all the ranks `among` are to call, and in which `ranks` may wait for one another."""
        world = self.membership.world
        if world is None:
            return _invoke(new_group)
        signature = Signature(entries.NEW_GROUP, new_members=entries.members_of(world.ranks_among(ranks)))
        makers = world.ranks_among(among)
        group = world.makers_of_groups(makers) if world.member.rank in makers else None
        return self._make(group, signature, new_group, timeout)

    def _make(self, group: Group | None, signature: Signature, invocation: Invocation, timeout: float) -> Any:
        if group is None or get_ident() in self.busy_threads:
            return _invoke(invocation)
        call = self.issue(group, signature, self.callers.find(sys._getframe()), timeout)
        return self.run([call], invocation, blocks=True)

    def issue(
        self, group: Group, signature: Signature, place: Place, timeout: float = 0, for_thread: int = 0
    ) -> Pending:
        """`for_thread` is the thread that waits for this one, if this one is the framework's."""
        if self._runner.has_failed():
            self.membership.end_all()  # From here on this rank is out of step, and its failure says why.
        # Another thread's calls keep no step with the cases.
        case = self._runner.current_case() if (for_thread or get_ident()) == self._main_thread else ""
        key = signature, place, case, timeout or group.timeout
        record = group.record
        with record.lock:
            description, numbers = group.known_calls.get(key) or group.learn(key)
            number, serial = next(numbers), next(record.serials)
            if record.ring:
                record.ring.append(CALL_HEAD.pack(CALL, serial, number, group.unseen, System.time()) + description)
        return group, SERIAL.pack(serial), number

    def is_in_a_batch(self) -> bool:
        return bool(self._batches.get(get_ident()))

    def start(self, call: Pending, request: Request, invocation: Invocation) -> Any:
        """Have the backend start `call`."""
        group, _, number = call
        blocks = request.blocks or (number == 1 and not group.on_host)  # NCCL first connects to the peers.
        if self._batches and (batches := self._batches.get(get_ident())):
            batches[-1].append(call)  # The backend holds it back until the batch ends.
            blocks = False
        result = self.run([call], invocation, blocks=blocks, is_needed=request.blocks)
        if request.is_async and not request.place.maker:  # What the framework drops is no fault of the test's.
            self.unwaited.add(call, described(call, request))
        return result

    def start_unseen(self, call: Pending, request: Request) -> None:
        """The framework is about to start `call` from C++."""

    def beginning_a_batch(self, begin: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(begin)
        def wrapper(*args: Any, **kwargs: Any) -> None:
            begin(*args, **kwargs)
            self._batches.setdefault(get_ident(), []).append([])

        return wrapper

    def ending_a_batch(self, end: Callable[..., Any]) -> Callable[..., Any]:
        """The backend starts the calls in `end`, and may block there. What that returns stands for all of them."""

        @functools.wraps(end)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            batches = self._batches.get(get_ident())
            calls = batches.pop() if batches else None
            if not calls:
                return end(*args, **kwargs)
            task = self.run(calls, (end, args, kwargs), blocks=True)
            self.follow(task, calls)
            return task

        return wrapper

    def run(
        self,
        calls: Sequence[Pending],
        invocation: Invocation,
        *,
        blocks: bool,
        is_needed: bool = True,
        timeout: float = 0,
    ) -> Any:
        """`invocation` starts `calls`, or waits for them."""
        thread = get_ident()
        if blocks:
            self.begin_wait(calls, is_needed, timeout)
        self.busy_threads.add(thread)
        function, args, kwargs = invocation
        try:
            result = function(*args, **kwargs)
        except BaseException:
            self.fail(calls)
            raise
        finally:
            self.busy_threads.discard(thread)
        if blocks:
            self.end_wait(calls)
        return result

    def begin_wait(self, calls: Sequence[Pending], is_needed: bool = True, timeout: float = 0) -> None:
        thread = get_ident()
        is_main = thread == self._main_thread
        threads = threads_that_could_call(is_main) + self.has_callbacks
        head = WAIT_HEAD.pack(WAIT, thread, is_main and is_needed, threads, timeout)
        calls[0][0].record.write(head + (calls[0][1] if len(calls) == 1 else _serials(calls)))

    def end_wait(self, calls: Sequence[Pending]) -> None:
        calls[0][0].record.write(THREAD_HEAD.pack(RETURNED, get_ident()))

    def fail(self, calls: Sequence[Pending]) -> None:
        """Starting them, or waiting for them, has raised an error."""
        calls[0][0].record.write(THREAD_HEAD.pack(RAISED, get_ident()) + _serials(calls))
        self.unwaited.discard(calls)
        for group in {group for group, _, _ in calls}:
            group.unseen += 1  # Nobody knows whether the backend has counted them.

    def follow(self, task: Any, calls: Sequence[Pending]) -> None:
        """Record it when a thread waits for `task`, the handle that an asynchronous call has returned."""
        kind = type(task)
        wait = getattr(kind, "wait", None)
        if wait is None or not kind.__weakrefoffset__:
            return
        if not hasattr(wait, "is_recorded"):
            kind.wait = self.recording_wait(wait)
            for name, recording in (("synchronize", self.recording_wait), ("is_completed", self.recording_poll)):
                if hasattr(kind, name):
                    setattr(kind, name, recording(getattr(kind, name)))
        tasks, key = self._tasks, id(task)
        tasks[key] = calls, weakref.ref(task, functools.partial(tasks.pop, key))  # No Python, for a compiler to trace.

    def calls_of(self, task: Any) -> Sequence[Pending]:
        followed = self._tasks.get(id(task))
        return followed[0] if followed and get_ident() not in self.busy_threads else ()

    def wait(self, calls: Sequence[Pending], invocation: Invocation, timeout: float = 0) -> Any:
        """`invocation` is one of the framework's ways to wait for asynchronous calls."""
        self.unwaited.discard(calls)
        result = self.run(calls, invocation, blocks=True, timeout=timeout)
        self.deliver(calls)
        return result

    def deliver(self, calls: Sequence[Pending]) -> None:
        """The program has learnt that they are done. Strict mode keeps their results from it until then."""
        self.unwaited.discard(calls)

    def wait_for_all(self, in_group: Callable[[Group], bool]) -> None:
        """The program has waited for a device, or for a group's stream."""
        self.unwaited.take(lambda group, _: in_group(group))

    def recording_wait(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(wait)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            calls = self.calls_of(args[0])
            if not calls:
                return wait(*args, **kwargs)
            timeout = seconds_in(args[1] if len(args) > 1 else kwargs.get("timeout")) if kwargs or args[1:] else 0
            return self.wait(calls, (wait, args, kwargs), timeout)

        wrapper.is_recorded = True  # type: ignore[attr-defined]
        return wrapper

    def recording_poll(self, is_completed: Callable[[Any], bool]) -> Callable[[Any], bool]:
        @functools.wraps(is_completed)
        def wrapper(task: Any) -> bool:
            if answer := is_completed(task):
                self.deliver(self.calls_of(task))
            return answer

        return wrapper


def described(call: Pending, request: Request) -> Call:
    """Enough to name it in a message."""
    group, _, number = call
    return Call(0, number, 0, System.time(), group.name, group.on_host, request.signature, request.place, "", 0)


def seconds_in(timeout: object) -> float:
    """0 for no timeout."""
    if isinstance(timeout, datetime.timedelta):
        return timeout.total_seconds()
    return timeout if isinstance(timeout, float) else 0


def _invoke(invocation: Invocation) -> Any:
    function, args, kwargs = invocation
    return function(*args, **kwargs)


def _serials(calls: Sequence[Pending]) -> bytes:
    return b"".join(serial for _, serial, _ in calls[:_MOST_CALLS_IN_A_WAIT])
