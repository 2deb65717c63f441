"""Starting a run's pool if there is none. Every test asks, so finding one has to be cheap."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import time

from gen_tests.base import processes
from gen_tests.forkserver import pool_address


def start_unless_served(secret: str, owner: int, run_id: str) -> None:
    """The pool ends when the process `owner` does.

    Call this before adopting orphans: the pool must be no descendant of a test, which CTest may kill with all of those.
    """
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            listener.bind(pool_address.of(secret))
        except OSError:
            return
        listener.listen(256)
        if go_between := processes.fork():
            os.waitpid(go_between, 0)
            return
        try:  # if any of this fails, the ranks say that the pool did not answer
            os.setsid()
            if not os.fork():
                _let_go_of_the_test(listener)
                _keep_a_pool(listener, secret, owner, run_id)
        finally:
            os._exit(0)


def _keep_a_pool(listener: socket.socket, secret: str, owner: int, run_id: str) -> None:
    """A pool that has been stopped would never learn of its owner's end. So it has a keeper, which wakes it then."""
    if not (pid := os.fork()):
        from gen_tests.forkserver import pool

        pool.serve(listener, secret, owner, run_id)
        return
    processes.name_as_ours("keep")
    listener.close()
    while os.WIFSTOPPED(os.waitpid(pid, os.WUNTRACED)[1]):
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            while processes.is_alive(psutil.Process(owner)):
                time.sleep(0.2)
        os.kill(pid, signal.SIGCONT)


def _let_go_of_the_test(listener: socket.socket) -> None:
    """CTest waits for all who hold a test's output open."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for standard in (0, 1, 2):
        os.dup2(nothing, standard)
    os.closerange(3, listener.fileno())
    os.closerange(listener.fileno() + 1, 4096)
    os.chdir("/")
