"""Slow ranks. At the start of a case and after a call, the seed and the call's number say whose turn it is.

Such a rank sleeps there if the line is new to the case. It also sleeps before it next touches a file, since files are
what a missing barrier is usually about, and the call before them may be the last of thousands in a loop.
"""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import zlib
from fcntl import LOCK_EX
from struct import Struct
from types import FrameType
from typing import Any

from gen_tests.base.installation import PACKAGE_FOLDER
from gen_tests.calls.system import System
from gen_tests.protocol import current, recorder, strictness, variables
from gen_tests.protocol.events import CaseStarted, Event, EventLog, Planned

_FILE_EVENTS = frozenset(("open", "os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.listdir", "os.scandir"))
_STANDARD_FOLDER = os.path.dirname(os.__file__)
_NOT_SHARED = ("/proc/", "/sys/", "/dev/null", "/etc/", "/usr/", os.path.join(sys.prefix, "lib"), _STANDARD_FOLDER)
_WITH_FILES_OF_THEIR_OWN = (PACKAGE_FOLDER, os.path.join(_STANDARD_FOLDER, "tempfile.py"))
_SECONDS_IN_A_SERIES = 0.1
_SPENT_AND_UNTIL = Struct("dd")


def is_held(rank: int, size: int, turn: int) -> bool:
    """The ranks with one bit clear, then those with it set. So for any two ranks, each is soon the slow one."""
    bit, value = divmod(turn % (2 * (size - 1).bit_length()), 2)
    return rank >> bit & 1 == value


def _imports(frame: FrameType | None) -> bool:
    """A library makes its caches then, and would use up the budget."""
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None


class _Budget:
    """Half of the test's. Each case has an equal share, and each delay takes a third of what is left of that."""

    def __init__(self, name: str, shortest: float, longest: float) -> None:
        self._name, self._shortest, self._longest = name, shortest, longest
        self._whole = self._share = strictness.SECONDS_OF_DELAY / 2

    def start_case(self, cases: int) -> None:
        self._share = self._whole / max(cases, 1)

    def next_delay(self) -> float:
        seconds = min(max(self._share / 3, self._shortest), self._longest)
        self._share -= seconds
        return seconds

    def sleep(self, seconds: float) -> None:
        with contextlib.suppress(OSError):  # The test has ended.
            System.sleep(self._granted(seconds))

    def _granted(self, seconds: float) -> float:
        """All the test's processes keep one account, in which delays that overlap count once."""
        path = f"{current.env_at_start[variables.LIVE_FOLDER]}/{self._name}"
        account = System.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            System.flock(account, LOCK_EX)
            spent, until = _SPENT_AND_UNTIL.unpack(System.pread(account, 16, 0) or bytes(16))
            now = System.time()
            until = max(until, now)
            more = min(max(now + seconds - until, 0), max(self._whole - spent, 0))
            System.write(account, _SPENT_AND_UNTIL.pack(spent + more, until + more))
        finally:
            System.close(account)
        if spent >= self._whole:
            recorder.note(f"strict mode had no time left for {self._name}")
        return float(min(seconds, until + more - now))


class Delays:
    def __init__(self) -> None:
        self._after_calls = _Budget("delays after calls", shortest=0.01, longest=0.2)
        self._before_files = _Budget("delays before files", shortest=0.15, longest=1.0)
        self._hears_of_files = False
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        self._main_thread = threading.main_thread().ident
        self._rank, self._size, self._first_turn = 0, 1, 0
        self._events: EventLog | None = None
        self._cases = 0
        self._seen: set[object] = set()
        self._owed_turn: int | None = None
        self._longest = 0.0

    def on_event(self, event: Event) -> None:
        env = current.env_at_start
        if isinstance(event, CaseStarted) and (self._size > 1 or variables.RANK in env):
            if self._size == 1:
                self._rank, self._size = int(env[variables.RANK]), int(env[variables.WORLD_SIZE])
            self._start(event.case)

    def join(self, rank: int, size: int) -> None:
        """For a rank that the test has started, its world is what a case is for ours."""
        has_cases = self._size > 1 and current.is_rank
        self._rank, self._size = rank, size
        if not has_cases:
            self._start("")

    def _start(self, case: str) -> None:
        seed = strictness.seed_in(current.env_at_start)
        if seed is None or variables.LIVE_FOLDER not in current.env_at_start:
            self._size = 1
            return
        self._first_turn = seed + zlib.crc32(case.encode(errors="replace"))
        self._seen.clear()
        cases = self._count_the_cases()
        self._after_calls.start_case(cases)
        self._before_files.start_case(cases)
        self.after(0, None, 0)

    def _count_the_cases(self) -> int:
        """Those of the whole test, which may be another process."""
        self._events = self._events or EventLog(os.path.dirname(current.env_at_start[variables.LIVE_FOLDER]))
        plans = [each.event for each in self._events.read_new() if each.rank == 0]
        self._cases += sum(len(plan.cases) for plan in plans if isinstance(plan, Planned))
        return self._cases

    def after(self, number: int, line: object, timeout: float) -> None:
        """`number` counts the case's calls in a group, whose `timeout` no delay may come near."""
        if self._size < 2 or threading.get_ident() != self._main_thread:
            return
        turn = self._first_turn + number
        is_ours = is_held(self._rank, self._size, turn)
        self._owed_turn, self._longest = turn if is_ours else None, timeout / 4 or strictness.SECONDS_OF_DELAY
        if is_ours and not self._hears_of_files:
            self._hears_of_files = True
            sys.addaudithook(self._on_audit)
        if line not in self._seen:
            self._seen.add(line)
            seconds = self._after_calls.next_delay()  # on every rank, so that they keep in step
            if is_ours:
                self._after_calls.sleep(min(seconds, self._longest))

    def _on_audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if self._owed_turn is not None and event in _FILE_EVENTS:
            caller = sys._getframe().f_back
            if caller and not caller.f_code.co_filename.startswith(_WITH_FILES_OF_THEIR_OWN) and not _imports(caller):
                self.before_touching(arguments[0])

    def before_touching(self, file: object) -> None:
        if self._owed_turn is None or threading.get_ident() != self._main_thread:
            return
        path = os.fsdecode(file) if isinstance(file, str | bytes | os.PathLike) else ""
        if not path or path.startswith(_NOT_SHARED) or path.endswith(".py"):
            return
        parity, self._owed_turn = self._owed_turn % 2, None
        if (path, parity) in self._seen:  # A log may be opened at every step.
            return
        series = re.sub(r"\d+", "#", path), parity  # Each epoch may save a file, and the last is the one that is read.
        seconds = _SECONDS_IN_A_SERIES if series in self._seen else self._before_files.next_delay()
        self._seen |= {(path, parity), series}
        self._before_files.sleep(min(seconds, self._longest))


delays = Delays()
