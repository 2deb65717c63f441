"""Supervising outside the tree of processes that CTest kills at a timeout, so that somebody is left to clean up."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import sys
from collections.abc import Callable

from gen_tests.base import processes
from gen_tests.buildtree.result import Result
from gen_tests.protocol import wire


def run(supervise: Callable[[int], Result]) -> Result | None:
    """It is given a descriptor that closes when this process is told to stop, or dies. None if it was killed."""
    ours, theirs = socket.socketpair()

    def stop(*_: object) -> None:
        with contextlib.suppress(OSError):
            ours.shutdown(socket.SHUT_WR)

    if not (middle := processes.fork()):
        try:
            ours.close()
            if not processes.fork():
                answer = wire.encode(supervise(theirs.fileno()))
                with contextlib.suppress(OSError):
                    theirs.sendall(answer)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(0)
    theirs.close()
    stop_signals = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.signal(number, stop) for number in stop_signals}
    os.waitpid(middle, 0)
    with ours, ours.makefile("rb") as stream:
        answer = stream.read()
    for number, handler in earlier.items():
        signal.signal(number, handler)
    return wire.decode(answer, Result) if answer.endswith(b"\n") else None
