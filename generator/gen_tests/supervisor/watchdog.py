"""The supervisor under a watchdog, so that either can be killed.

The watchdog is the process that was started. It forks the supervisor, which starts and watches the ranks.
Both adopt orphans, and each ends every descendant when the other one dies.
"""

from __future__ import annotations

import contextlib
import os
import queue
import select
import signal
import sys
from collections.abc import Callable
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol import wire
from gen_tests.protocol.messages import CutShort, Inbox

# It is given its inbox, and the descriptors that its forks must close.
Supervisor = Callable[[Inbox, list[int]], Result | None]

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
_CLIENT_IS_GONE = 0  # in place of a signal's number


def run(supervisor: Supervisor, client: int | None = None) -> Result | None:
    """Run it in a fork, which is told to stop on a signal or when the descriptor `client` closes.

    Returns None if the fork was killed.
    """
    if os.name != "posix":
        return supervisor(_inbox_with_signals(), [])
    processes.adopt_orphans()
    processes.name_as_ours()
    lifeline_out, lifeline_in = os.pipe()
    result_out, result_in = os.pipe()

    def pass_on(number: int, frame: object = None) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(lifeline_in, bytes([number]))

    sys.stdout.flush()
    sys.stderr.flush()
    earlier = {number: signal.signal(number, pass_on) for number in _STOP_SIGNALS}
    pid = processes.fork()
    if not pid:
        os.close(lifeline_in)
        os.close(result_out)
        _become_supervisor(supervisor, lifeline_out, result_in)
    os.close(lifeline_out)
    os.close(result_in)
    if client is not None and result_out not in select.select([client, result_out], [], [])[0]:
        pass_on(_CLIENT_IS_GONE)
    with open(result_out, "rb") as pipe:
        answer = pipe.readline()
    os.waitpid(pid, 0)
    if processes.reap():
        processes.end_descendants()
        processes.reap()
    for number, handler in earlier.items():
        signal.signal(number, handler)
    os.close(lifeline_in)
    return wire.decode(answer, Result) if answer.endswith(b"\n") else None


def _become_supervisor(supervisor: Supervisor, lifeline: int, result_in: int) -> NoReturn:
    try:
        # In a session of its own, it outlives a kill of the watchdog's process group.
        os.setsid()
        processes.adopt_orphans()
        inbox = _inbox_with_signals()
        _watch_without_a_thread(lifeline, inbox)
        result = supervisor(inbox, [lifeline, result_in])
        if result:
            with contextlib.suppress(BrokenPipeError), open(result_in, "wb") as pipe:
                pipe.write(wire.encode(result))
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(0)


def _inbox_with_signals() -> Inbox:
    inbox: Inbox = queue.SimpleQueue()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda number, _: inbox.put(_stopped_by(number)))
    return inbox


def _watch_without_a_thread(lifeline: int, inbox: Inbox) -> None:
    """SIGIO tells of a byte from the watchdog, or of its death. A thread would make it unsafe to fork the ranks."""
    import fcntl

    def check(*_: object) -> None:
        with contextlib.suppress(BlockingIOError):
            number = os.read(lifeline, 1)
            inbox.put(_stopped_by(number[0] if number else _CLIENT_IS_GONE))

    signal.signal(signal.SIGIO, check)
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    check()


def _stopped_by(number: int) -> CutShort:
    if number == _CLIENT_IS_GONE:
        return CutShort(Outcome.INTERRUPTED, "stopped, because what started it is gone")
    return CutShort(Outcome.INTERRUPTED, f"interrupted by {signal.Signals(number).name}")
