"""Forking one process of a job, with its output on a pipe."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable

from gen_tests.base import processes

_CANNOT_START = 127


def in_a_fork(start: Callable[[], object], cwd: str, inherited: int | None, closed: list[int]) -> tuple[int, int]:
    """Returns the pid and the pipe. What `start` executes keeps the descriptor `inherited`, and none of `closed`."""
    output, child_end = os.pipe()
    pid = processes.fork()
    if pid:
        os.close(child_end)
        return pid, output
    try:
        _leave_the_supervisor(child_end, [output, *closed])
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


def _leave_the_supervisor(output: int, closed: list[int]) -> None:
    os.setpgid(0, 0)
    processes.signal_when_parent_dies(signal.SIGKILL)
    nothing = os.open(os.devnull, os.O_RDONLY)
    for descriptor, standard in ((nothing, 0), (output, 1), (output, 2)):
        os.dup2(descriptor, standard)
    for descriptor in (nothing, output, *closed):
        os.close(descriptor)
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGIO):
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
