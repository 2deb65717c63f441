"""A warm parent: it imports a framework, and then only forks."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.base.errors import as_our_fault
from gen_tests.forkserver import channel, reaper
from gen_tests.forkserver.channel import Refused
from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.preloaded import Preloaded
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import current

_SECONDS_TO_IMPORT = 60


def main(framework: str, is_rank: bool, has_pytest: bool, blocked_plugins: list[str] | None) -> NoReturn:
    processes.name_as_ours("warm")
    os.set_inheritable(channel.CONTROL, False)
    current.is_rank = is_rank
    preloaded: Preloaded | Refused
    signal.alarm(_SECONDS_TO_IMPORT)
    try:
        preloaded = Preloaded(adapter_for(framework), has_pytest, blocked_plugins)
    except ColdStart as why:
        preloaded = Refused(str(why))
    except Exception as error:
        preloaded = Refused(as_our_fault(f"{error!r} in the warm parent"))
    signal.alarm(0)
    _serve(socket.socket(fileno=channel.CONTROL), preloaded)
    os._exit(0)


def _serve(control: socket.socket, preloaded: Preloaded | Refused) -> None:
    on_child_end = signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # nobody waits for a reaper
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection, contextlib.suppress(OSError):
            if isinstance(preloaded, Preloaded) and (changed := preloaded.changed_file()):
                # The next rank gets a new parent, and those that are already waiting get the reason.
                control.shutdown(socket.SHUT_RD)
                preloaded = Refused(f"{changed} has changed since the warm parent imported it")
            if isinstance(preloaded, Refused):
                channel.send(connection, preloaded)
            elif not os.fork():
                signal.signal(signal.SIGCHLD, on_child_end)
                control.close()
                reaper.serve(connection, preloaded)
