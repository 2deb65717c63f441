"""Forking one process of a job, with its output on a pipe."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from gen_tests.base import processes

_CANNOT_START = 127


def in_a_fork(
    start: Callable[[], object], cwd: str, inherited: int | None, closed: list[int], keeps_streams: bool
) -> tuple[int, list[int]]:
    """Returns the pid and the pipe. What `start` executes keeps the descriptor `inherited`, and none of `closed`.

    With `keeps_streams` it reads our input, and there are two pipes: for its output, and for its errors.
    """
    pipes = [_pipe_like(1), _pipe_like(2)] if keeps_streams else [os.pipe()]
    ours, childs = map(list, zip(*pipes, strict=True))
    pid = processes.fork()
    if pid:
        for descriptor in childs:
            os.close(descriptor)
        return pid, ours
    try:
        source = os.dup(0) if keeps_streams else os.open(os.devnull, os.O_RDONLY)
        _leave_the_supervisor([source, childs[0], childs[-1]], [*ours, *closed])
        if inherited is not None:
            os.set_inheritable(inherited, True)
        os.chdir(cwd)
        start()
    except OSError as error:
        print(f"cannot start {error.filename}: {error.strerror}", file=sys.stderr, flush=True)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(_CANNOT_START)


def _pipe_like(descriptor: int) -> tuple[int, int]:
    """Open MPI gives its ranks a terminal. On a pipe, C would hold their lines back, and lose them in a crash."""
    if not os.isatty(descriptor):
        return os.pipe()
    import tty

    ours, childs = os.openpty()
    tty.setraw(childs)
    return ours, childs


def _leave_the_supervisor(streams: list[int], closed: list[int]) -> None:
    os.setpgid(0, 0)
    processes.signal_when_parent_dies(signal.SIGKILL)
    for standard, descriptor in enumerate(streams):
        os.dup2(descriptor, standard)
    for descriptor in {*streams, *closed}:
        os.close(descriptor)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGIO):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
