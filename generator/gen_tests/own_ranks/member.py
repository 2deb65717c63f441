"""What changes in a process once it is one of a test's own ranks. The test still starts it, ends it and judges it."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import NamedTuple

from gen_tests.base.tracebacks import last_error
from gen_tests.buildtree import paths
from gen_tests.own_ranks import marks, seats
from gen_tests.protocol import current, recorder, variables
from gen_tests.protocol.events import Crashed, EventLog, OwnRankStarted, WorldSeen

_SECONDS_FOR_STACKS = 0.05


class World(NamedTuple):
    """As a framework describes it to the process that joins it."""

    framework: str
    address: str  # the same for all its ranks
    size: int
    is_lost_peer: Callable[[str], bool]
    is_over: Callable[[], bool] = lambda: False  # this process has destroyed it


class _Seat(NamedTuple):
    pid: int
    world: World
    rank: int
    folder: str
    undo: contextlib.ExitStack  # gives the process its own output back


_seat: _Seat | None = None
_hears_of_errors = False


def join(world: World, rank: int) -> None:
    """Call it before the rendezvous if the rank is known by then. To call it again does no harm."""
    env, seat = current.env_at_start, _own_seat()
    if os.name != "posix" or variables.FOLDER not in env or variables.LIVE_FOLDER not in env:
        return
    if seat and (seat.rank, seat.world.size) == (rank, world.size):
        return
    try:
        if env.get(variables.OWN_RANK) == f"{rank} {world.size}":  # the process that started it has announced it
            _watch(_sit_down(world, rank, env[variables.FOLDER]))
        elif world.size > 1 and int(env.get(variables.WORLD_SIZE, "1")) == 1:  # or else the ranks are ours
            folder = seats.claim(f"{world.framework} {world.address}", world.size, rank)
            seats.announce(OwnRankStarted(folder, _script_name(), world.size, rank, os.getpid()))
            seat = _sit_down(world, rank, folder)
            if seat.pid != current.pid_of_the_test:  # whose output and failures are the test's
                _watch(seat)
    except OSError as error:
        recorder.note(f"a rank that the test started was not watched ({error.strerror})")


def leave_if_over() -> None:
    """Call it when the process turns to something new. A rank that destroys its world and then raises is still one."""
    global _seat
    if (seat := _own_seat()) and seat.world.is_over():
        _seat = None
        with contextlib.suppress(OSError), seat.undo:  # the test has ended
            marks.remove(current.env_at_start[variables.LIVE_FOLDER], seat.pid)


def record_failure(text: str) -> None:
    """Does nothing in a process that is no such rank."""
    if seat := _own_seat():
        ask_a_lost_peer(text)
        with contextlib.suppress(OSError):
            recorder.record_in(seat.folder, seat.rank, Crashed("", recorder.shortened(text)), seat.pid)


def ask_a_lost_peer(text: str) -> None:
    """If the backend has given up on the others, they write their stacks now: the test is about to end them."""
    seat = _own_seat()
    if not seat or not seat.world.is_lost_peer(last_error(text)):
        return
    members = {each.pid for each in EventLog(seat.folder).read_all() if isinstance(each.event, WorldSeen)}
    for pid in members - {seat.pid}:
        with contextlib.suppress(OSError):
            os.kill(pid, signal.SIGURG)
    time.sleep(_SECONDS_FOR_STACKS)


def _own_seat() -> _Seat | None:
    return _seat if _seat and _seat.pid == os.getpid() else None


def _sit_down(world: World, rank: int, folder: str) -> _Seat:
    global _seat
    if earlier := _own_seat():
        earlier.undo.close()
    _seat = _Seat(os.getpid(), world, rank, folder, contextlib.ExitStack())
    return _seat


def _watch(seat: _Seat) -> None:
    recorder.record_in(seat.folder, seat.rank, WorldSeen(seat.world.framework, seat.world.size), seat.pid)
    streams = seats.streams_to_take()
    with seats.open_log(seat.folder, seat.rank) as log:
        for descriptor in streams:
            seat.undo.callback(_give_back, descriptor, os.dup(descriptor))
            os.dup2(log.fileno(), descriptor)
    # A dump that the test has asked for, on a stream that it reads, stays there.
    if 2 in streams or not faulthandler.is_enabled() or seat.pid == current.pid_of_the_test:
        dump = os.open(paths.crash_file(seat.folder, seat.rank), os.O_WRONLY | os.O_CREAT, 0o666)
        seat.undo.callback(os.close, dump)
        seat.undo.callback(
            functools.partial(faulthandler.enable, 2) if faulthandler.is_enabled() else faulthandler.disable
        )
        faulthandler.enable(dump)
    _hear_of_uncaught_errors()


def _give_back(descriptor: int, original: int) -> None:
    if descriptor in seats.streams_to_take():  # or else the test has redirected it since
        os.dup2(original, descriptor)
    os.close(original)


def _hear_of_uncaught_errors() -> None:
    global _hears_of_errors
    if _hears_of_errors:
        return
    _hears_of_errors = True
    earlier = sys.excepthook

    def excepthook(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        record_failure("".join(traceback.format_exception(kind, error, frames)))
        earlier(kind, error, frames)

    sys.excepthook = excepthook


def _script_name() -> str:
    """Blank in a child of multiprocessing, which has its parent's."""
    process = sys.modules.get("multiprocessing.process")
    path = getattr(sys.modules.get("__main__"), "__file__", None)
    return os.path.basename(path) if path and not (process and process.parent_process()) else ""
