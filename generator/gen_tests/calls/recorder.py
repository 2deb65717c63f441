"""What a framework's wrappers write through. It holds nothing open until its process joins a world."""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import sys
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from threading import get_ident
from types import FrameType
from typing import Any, NamedTuple, NoReturn

from gen_tests.calls import SWITCH_VARIABLE, entries
from gen_tests.calls.callers import Callers, threads_that_could_call
from gen_tests.calls.entries import (
    CALL,
    CALL_HEAD,
    LEFT,
    RAISED,
    RETURNED,
    SERIAL,
    THREAD_HEAD,
    WAIT,
    WAIT_HEAD,
    Member,
    Signature,
)
from gen_tests.calls.ring import RingWriter
from gen_tests.calls.system import System
from gen_tests.protocol.variables import CALLS

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# 2 MiB hold about 8,000 calls, and the supervisor reads several times a second.
_BLOCKS = 64
_BLOCKS_FOR_RENDEZVOUS = 2
_LONGEST_ADDRESS = 1000
_MOST_CALLS_IN_A_WAIT = 1000  # So that the entry fits a block.


class Record:
    """One process's calls in one world."""

    def __init__(self, path: str, member: Member, blocks: int) -> None:
        self._ring: RingWriter | None = RingWriter(path, System.json(member).encode(), blocks)
        self.lock = threading.RLock()
        self.serials = itertools.count(1)

    def write(self, entry: bytes) -> None:
        with self.lock:
            if self._ring:
                self._ring.append(entry)

    def close(self) -> None:
        with self.lock:
            if self._ring:
                self._ring.close()
                self._ring = None


class Group:
    """`name` is the same on all the members, and `ranks` are their ranks in the world, in the group's order."""

    def __init__(self, record: Record, name: str, ranks: Iterable[int], *, on_host: bool) -> None:
        self.record, self.name, self.on_host = record, name, on_host
        self.ranks = tuple(map(int, ranks))  # They may be NumPy's, which a record cannot hold.
        self.members = sum(1 << rank for rank in self.ranks)
        self.unseen = 0
        self.counts: dict[object, int] = {}


Pending = tuple[Group, bytes]  # A call that may not be done yet, by its packed serial number.


class Runner(NamedTuple):
    """What the recorder asks of the test runner in this process."""

    current_case: Callable[[], str]
    job_of: Callable[[int], str]  # See `Member.job`.
    has_failed: Callable[[], bool]


class Recorder:
    def __init__(self, framework_file: str, runner: Runner) -> None:
        self._callers, self._runner = Callers(framework_file), runner
        self._files = itertools.count()
        self._start_afresh()
        os.register_at_fork(after_in_child=self._disown)
        # Registered this early, it runs after the test's own handlers, which may still make calls.
        atexit.register(self._end_all)

    def _start_afresh(self) -> None:
        self.world: Record | None = None
        self._main_thread = threading.main_thread().ident
        # Set once the framework may run the user's code on threads of its own, which Python cannot count.
        self.has_callbacks = False
        # A call that is made inside another is part of how that one is done, and is not recorded.
        self.busy_threads: set[int] = set()
        self._meetings: Group | None = None
        self._records: list[Record] = []
        self._tasks: dict[int, tuple[Pending, weakref.ref[Any]]] = {}
        self._joins: Counter[str] = Counter()
        self._watches_the_exit = False
        self._exit_code: object = None

    def _disown(self) -> None:
        """A forked child is no member of its parent's world, and must not keep the parent's record locked."""
        for record in self._records:
            record.lock = threading.RLock()
            record.close()
        self._start_afresh()

    def join(self, address: str, size: int, rank: int) -> None:
        """This process is now a rank of the world that met at `address`."""
        self.leave()
        self._joins[address] += 1
        self.world = self._open(f"{address}#{self._joins[address]}", size, rank, _BLOCKS)

    def leave(self) -> None:
        if self.world in self._records:
            self._end(self.world)
        self.world = None

    def meet(self, name: str, size: int, rank: int, rendezvous: Callable[[], Any]) -> Any:
        """Run `rendezvous`, which waits for all the ranks of a new world."""
        # Before they have met, only their job says which ranks belong together.
        if not self._runner.job_of(rank):
            return rendezvous()
        if self._meetings is None and (record := self._open(entries.RENDEZVOUS, size, rank, _BLOCKS_FOR_RENDEZVOUS)):
            self._meetings = Group(record, entries.RENDEZVOUS, range(size), on_host=True)
        if self._meetings is None or len(self._meetings.ranks) != size:
            return rendezvous()
        return self.run([self.issue(self._meetings, Signature(name), sys._getframe())], True, rendezvous)

    def issue(self, group: Group, signature: Signature, caller: FrameType) -> Pending:
        if self._runner.has_failed():
            self._end_all()  # From here on this rank is out of step, and its failure says why.
        # Another thread's calls keep no step with the cases.
        case = self._runner.current_case() if get_ident() == self._main_thread else ""
        place = self._callers.find(caller)
        description = entries.description(group.name, group.members, group.on_host, signature, place, case)
        channel = None
        if signature.operation in (entries.SEND, entries.RECV):
            channel = signature.operation, signature.peer, signature.tag
        record = group.record
        with record.lock:
            number = group.counts[channel] = group.counts.get(channel, 0) + 1
            serial = next(record.serials)
            record.write(CALL_HEAD.pack(CALL, serial, number, group.unseen, System.time()) + description)
        return group, SERIAL.pack(serial)

    def run(
        self, calls: Sequence[Pending], blocks: bool, function: Callable[..., Any], /, *args: Any, **kw: Any
    ) -> Any:
        """Call `function`, which starts `calls` or waits for them."""
        record, thread = calls[0][0].record, get_ident()
        serials = calls[0][1] if len(calls) == 1 else b"".join(serial for _, serial in calls[:_MOST_CALLS_IN_A_WAIT])
        if blocks:
            is_main = thread == self._main_thread
            threads = threads_that_could_call(is_main) + self.has_callbacks
            record.write(WAIT_HEAD.pack(WAIT, thread, is_main, threads) + serials)
        self.busy_threads.add(thread)
        try:
            result = function(*args, **kw)
        except BaseException:
            record.write(THREAD_HEAD.pack(RAISED, thread) + serials)
            for group, _ in calls:
                group.unseen += 1  # Nobody knows whether the backend has counted the call.
            raise
        finally:
            self.busy_threads.discard(thread)
        if blocks:
            record.write(THREAD_HEAD.pack(RETURNED, thread))
        return result

    def follow(self, task: Any, call: Pending) -> None:
        """Record it when a thread waits for `task`, the handle that an asynchronous call has returned."""
        kind = type(task)
        wait = getattr(kind, "wait", None)
        if wait is None or not kind.__weakrefoffset__:
            return
        if not hasattr(wait, "is_recorded"):
            kind.wait = self.recording_wait(wait)
        tasks, key = self._tasks, id(task)
        tasks[key] = call, weakref.ref(task, lambda _: tasks.pop(key, None))

    def recording_wait(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(wait)
        def wrapper(task: Any, *args: Any, **kwargs: Any) -> Any:
            followed = self._tasks.get(id(task))
            if followed is None or get_ident() in self.busy_threads:
                return wait(task, *args, **kwargs)
            has_timeout = any(args) or any(kwargs.values())
            return self.run([followed[0]], not has_timeout, wait, task, *args, **kwargs)

        wrapper.is_recorded = True  # type: ignore[attr-defined]
        return wrapper

    def _open(self, address: str, size: int, rank: int, blocks: int) -> Record | None:
        folder = System.environ.get(CALLS)
        if not folder or System.environ.get(SWITCH_VARIABLE) == "0" or size < 2:
            return None
        job = self._runner.job_of(rank)
        member = Member(address[-_LONGEST_ADDRESS:], size, rank, job, System.time(), System.getpid())
        try:
            record = Record(f"{folder}/{member.pid}-{member.joined}-{next(self._files)}", member, blocks)
        except OSError as error:
            print(f"gen_tests: the calls of rank {rank} are not checked: {error}", file=sys.stderr)
            return None
        self._records.append(record)
        if not self._watches_the_exit:
            self._watches_the_exit = True
            self._watch_the_exit()
        return record

    def _watch_the_exit(self) -> None:
        """A rank that ends by an error is the cause of its peers' wait, and must not be said to have finished."""
        stock_exit = sys.exit

        @functools.wraps(stock_exit)
        def noting_exit(code: Any = None, /) -> NoReturn:
            self._exit_code = code
            stock_exit(code)

        sys.exit = noting_exit
        if multiprocessing_util := sys.modules.get("multiprocessing.util"):  # Its children skip atexit.
            multiprocessing_util.Finalize(None, self._end_all, exitpriority=-100)

    def _end_all(self) -> None:
        for record in list(self._records):
            self._end(record)

    def _end(self, record: Record) -> None:
        error = getattr(sys, "last_value", None) or sys.exc_info()[1]
        is_orderly = error is None or (isinstance(error, SystemExit) and not error.code)
        if is_orderly and not self._exit_code and not self._runner.has_failed():
            record.write(bytes([LEFT]))
        record.close()
        self._records.remove(record)
