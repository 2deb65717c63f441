"""The process above a warm rank. It does for that rank what a supervisor does for its own children.

It adopts the rank's orphans, reports its exit status, and ends them all if the supervisor dies.
It does not need its parent, whose death therefore disturbs no test.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
from typing import TYPE_CHECKING, NoReturn

from gen_tests.base import processes
from gen_tests.forkserver import channel, ending, forked_rank, reapers
from gen_tests.forkserver.channel import Agreed, Ended, Refused, StartRank
from gen_tests.forkserver.preloaded import Preloaded

if TYPE_CHECKING:
    import resource


def serve(connection: socket.socket, preloaded: Preloaded) -> NoReturn:
    try:
        processes.name_as_ours("reap")
        processes.adopt_orphans()
        channel.send(connection, Agreed())
        order, descriptors = channel.receive(connection, StartRank)
        if objection := preloaded.objection_to(order):
            channel.send(connection, Refused(objection))
            raise SystemExit
        streams, lifeline, gate = descriptors[:3], descriptors[3], descriptors[4:]
        # Said first: should we die from here on, the test must not start a second time.
        channel.send(connection, Agreed())
        note = reapers.announce(order.env)
        on_nudge = signal.signal(signal.SIGUSR1, signal.SIG_IGN)  # a cold rank's parent survives it too
        pid = os.fork()
        if not pid:
            signal.signal(signal.SIGUSR1, on_nudge)
            connection.close()
            os.close(lifeline)
            forked_rank.run(order, streams, gate, preloaded)
        for descriptor in streams + gate:
            os.close(descriptor)
        _Watch(pid, connection, note).until_childless(lifeline)
    finally:
        ending.remove_openmp_registration(os.getpid())
        os._exit(0)


class _Watch:
    def __init__(self, rank_pid: int, connection: socket.socket, note: str) -> None:
        self._rank_pid, self._connection, self._note = rank_pid, connection, note
        self._unreported: Ended | None = None

    def until_childless(self, lifeline: int) -> None:
        """`lifeline` closes when the supervisor is gone."""
        woken, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while processes.reap(self._on_end):
            self._report()
            if lifeline in select.select([woken, lifeline], [], [])[0]:
                processes.end_descendants()
                break
            os.read(woken, 512)
        # Before the report, so that the supervisor of a rank that left nothing behind has nothing to look for.
        reapers.withdraw(self._note)
        self._report()

    def _on_end(self, pid: int, status: int, usage: resource.struct_rusage) -> None:
        if pid == self._rank_pid:
            ending.remove_openmp_registration(pid)
            self._unreported = Ended(os.waitstatus_to_exitcode(status), processes.peak_bytes(usage))

    def _report(self) -> None:
        if self._unreported:
            with contextlib.suppress(OSError):  # the stand-in may have been ended
                channel.send(self._connection, self._unreported)
            self._unreported = None
