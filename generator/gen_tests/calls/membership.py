"""The worlds of which a process is a rank. It holds nothing open until the process joins one."""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from gen_tests.calls import SWITCH_VARIABLE
from gen_tests.calls.entries import LEFT, RENDEZVOUS, Member
from gen_tests.calls.record import Group, Record
from gen_tests.calls.system import System
from gen_tests.protocol.variables import CALLS

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# 2 MiB hold about 8,000 calls, and the supervisor reads several times a second.
_BLOCKS = 64
_BLOCKS_FOR_RENDEZVOUS = 2
_LONGEST_ADDRESS = 1000


class Runner(NamedTuple):
    """What recording asks of the test runner in this process."""

    current_case: Callable[[], str]
    job_of: Callable[[int], str]  # See `Member.job`.
    has_failed: Callable[[], bool]
    tell_unjudged: Callable[[str], None]
    note: Callable[[str], None]


class Membership:
    def __init__(self, runner: Runner, on_join: Callable[[Record], None], on_leave: Callable[[Record], None]) -> None:
        self._runner, self._on_join, self._on_leave = runner, on_join, on_leave
        self._files = itertools.count()
        self._start_afresh()
        os.register_at_fork(after_in_child=self._disown)
        # Registered this early, it runs after the test's own handlers, which may still make calls.
        atexit.register(self.end_all)

    def _start_afresh(self) -> None:
        self.world: Record | None = None
        self._meetings: Group | None = None
        self._records: list[Record] = []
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
        if self.world:
            self._on_join(self.world)

    def leave(self) -> None:
        if self.world in self._records:
            self._end(self.world)
        self.world = None

    def meetings(self, size: int, rank: int) -> Group | None:
        """The group in which ranks wait for one another to form a world."""
        # Before they have met, only their job says which ranks belong together.
        if not self._runner.job_of(rank):
            return None
        if self._meetings is None and (record := self._open(RENDEZVOUS, size, rank, _BLOCKS_FOR_RENDEZVOUS)):
            self._meetings = Group(record, record.next_name(range(size)), range(size), on_host=True)
        return self._meetings if self._meetings and len(self._meetings.ranks) == size else None

    def _open(self, address: str, size: int, rank: int, blocks: int) -> Record | None:
        folder = System.environ.get(CALLS)
        if not folder or System.environ.get(SWITCH_VARIABLE) == "0" or size < 2:
            return None
        job = self._runner.job_of(rank)
        member = Member(address[-_LONGEST_ADDRESS:], size, rank, job, System.time(), System.getpid())
        try:
            record = Record(f"{folder}/{member.pid}-{member.joined}-{next(self._files)}", member, blocks)
        except OSError as error:
            self._runner.tell_unjudged(f"the calls of rank {rank} (it cannot keep a record: {error.strerror or error})")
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
            multiprocessing_util.Finalize(None, self._end_unless_threads_go_on, exitpriority=-100)

    def _end_unless_threads_go_on(self) -> None:
        """A child of multiprocessing joins its threads only after this, and they may still make calls."""
        if all(thread.daemon or thread is threading.current_thread() for thread in threading.enumerate()):
            self.end_all()

    def end_all(self) -> None:
        for record in list(self._records):
            self._end(record)

    def _end(self, record: Record) -> None:
        self._on_leave(record)
        error = getattr(sys, "last_value", None) or sys.exc_info()[1]
        is_orderly = error is None or (isinstance(error, SystemExit) and not error.code)
        if is_orderly and not self._exit_code and not self._runner.has_failed():
            record.write(bytes([LEFT]))
        record.close()
        self._records.remove(record)
