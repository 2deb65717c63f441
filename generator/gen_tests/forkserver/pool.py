"""The process that keeps the warm parents of one run: it starts them when they are wanted, and ends them."""

from __future__ import annotations

import contextlib
import glob
import hmac
import os
import select
import signal
import socket
import sys
import time
from dataclasses import dataclass

import psutil

from gen_tests.base import processes, temporary
from gen_tests.base.errors import as_our_fault
from gen_tests.base.installation import python_command
from gen_tests.base.removing import remove_folder
from gen_tests.forkserver import channel, circumstances, ending
from gen_tests.forkserver.channel import Agreed, ParentKey, Refused, Want
from gen_tests.protocol import wire

MOST_PARENTS = 8
SECONDS_IDLE = 30.0
_SECONDS_IDLE_WHEN_FULL = 2.0
_SECONDS_BETWEEN_ROUNDS = 0.5
_SECONDS_TO_ASK = 1.0
# A parent that ends in any other way would do so again, so it is not tried twice.
_HARMLESS_ENDINGS = (0, -signal.SIGKILL, -signal.SIGTERM)


@dataclass
class _Parent:
    pid: int
    control: socket.socket  # it ends when this is closed
    last_used: float


def serve(listener: socket.socket, secret: str, owner: int, run_id: str) -> None:
    processes.name_as_ours("pool")
    processes.adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    pool = _Pool(secret, run_id)
    owner_has_ended = False
    try:
        _serve_while_alive(psutil.Process(owner), listener, pool)
        owner_has_ended = True
    except psutil.NoSuchProcess:
        owner_has_ended = True
    finally:
        listener.close()
        pool.close()
    # Until then, ranks that are still running belong to tests that will end them.
    if owner_has_ended:
        if processes.reap():
            processes.end_descendants()
        for folder in glob.glob(f"{glob.escape(temporary.prefix_for(run_id))}*"):
            remove_folder(folder)  # a parent's, or that of a test which was killed with its supervisor


def _serve_while_alive(owner: psutil.Process, listener: socket.socket, pool: _Pool) -> None:
    watched = [listener.fileno()]
    with contextlib.suppress(OSError, AttributeError):  # without it, the owner's end is seen half a second late
        watched.append(os.pidfd_open(owner.pid))
    while processes.is_alive(owner):
        ready, _, _ = select.select(watched, [], [], _SECONDS_BETWEEN_ROUNDS)
        pool.tidy()
        if listener.fileno() in ready:
            # Whatever goes wrong with one request, its rank finds the connection closed and starts cold.
            with contextlib.suppress(OSError), listener.accept()[0] as connection:
                pool.answer(connection)


class _Pool:
    def __init__(self, secret: str, run_id: str) -> None:
        self._secret, self._run_id = secret, run_id
        self._circumstances = circumstances.of_this_process()
        self._parents: dict[bytes, _Parent] = {}
        self._unsuitable: dict[bytes, str] = {}  # with the reason

    def answer(self, connection: socket.socket) -> None:
        if not channel.peer_is_this_user(connection):
            return
        connection.settimeout(_SECONDS_TO_ASK)
        want, _ = channel.receive(connection, Want)
        if not hmac.compare_digest(want.secret.encode(), self._secret.encode()):
            return
        key = wire.encode(want.key)
        if why := self._refusal(want, key):
            channel.send(connection, Refused(why))
            return
        channel.send(connection, Agreed())
        connection.setblocking(True)
        try:
            self._pass_on(connection, key, want.key)
        except ConnectionError:  # the parent has just given up
            self._retire(key)
            self._pass_on(connection, key, want.key)

    def _refusal(self, want: Want, key: bytes) -> str:
        if want.circumstances != self._circumstances:
            return "its limits, rights or cores are not those of the warm parents"
        if key in self._unsuitable:
            return self._unsuitable[key]
        if key not in self._parents and not self._make_room():
            return f"all {MOST_PARENTS} warm parents serve other environments"
        return ""

    def _pass_on(self, connection: socket.socket, key: bytes, wanted: ParentKey) -> None:
        if key not in self._parents:
            self._parents[key] = self._start(wanted)
        self._parents[key].last_used = time.monotonic()
        socket.send_fds(self._parents[key].control, [b"!"], [connection.fileno()])

    def tidy(self) -> None:
        processes.reap(self._on_change, os.WUNTRACED)
        for key in self._idle_for(SECONDS_IDLE):
            self._retire(key)

    def _on_change(self, pid: int, status: int, usage: object) -> None:
        key = next((key for key, parent in self._parents.items() if parent.pid == pid), None)
        if not os.WIFSTOPPED(status):
            ending.remove_openmp_registration(pid)
        if key is None:
            return
        self._retire(key)
        if os.WIFSTOPPED(status):
            os.kill(pid, signal.SIGKILL)  # the ranks that wait for it then start cold
            self._unsuitable[key] = "its warm parent was stopped"
        elif (code := os.waitstatus_to_exitcode(status)) not in _HARMLESS_ENDINGS:
            self._unsuitable[key] = as_our_fault(f"the warm parent ended with status {code}")

    def close(self) -> None:
        for key, parent in list(self._parents.items()):
            os.kill(parent.pid, signal.SIGKILL)
            os.waitpid(parent.pid, 0)
            ending.remove_openmp_registration(parent.pid)
            self._retire(key)

    def _make_room(self) -> bool:
        idle = self._idle_for(_SECONDS_IDLE_WHEN_FULL)
        if len(self._parents) >= MOST_PARENTS and idle:
            self._retire(idle[0])
        return len(self._parents) < MOST_PARENTS

    def _idle_for(self, seconds: float) -> list[bytes]:
        """The longest idle first."""
        since = time.monotonic() - seconds
        keys = [key for key, parent in self._parents.items() if parent.last_used < since]
        return sorted(keys, key=lambda key: self._parents[key].last_used)

    def _retire(self, key: bytes) -> None:
        self._parents.pop(key).control.close()

    def _start(self, key: ParentKey) -> _Parent:
        ours, theirs = socket.socketpair()
        ours.setblocking(False)  # a parent that has stopped must not stop the pool
        arguments = key.framework, key.is_rank, key.has_pytest, key.blocked_plugins
        words = python_command("gen_tests.forkserver.parent", f"main{arguments!r}")
        env = key.env | dict.fromkeys(temporary.VARIABLES, temporary.create(self._run_id))
        # Python's streams keep what they learn of their file at the start, and a rank's output is a pipe.
        unread, output = os.pipe()
        given = [(output, 1), (output, 2), (theirs.fileno(), channel.CONTROL)]
        try:
            actions = [(os.POSIX_SPAWN_DUP2, descriptor, number) for descriptor, number in given]
            pid = os.posix_spawn(words[0], words, env, file_actions=actions)
        finally:
            theirs.close()
            os.close(unread)
            os.close(output)
        return _Parent(pid, ours, time.monotonic())
