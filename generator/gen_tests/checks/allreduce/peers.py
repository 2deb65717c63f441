"""The ranks of one host: their shared memory, and a barrier that notices a dead peer.

Python has no atomics or fences, so a flag in shared memory could be seen before the data that it announces.
Ranks signal through Unix sockets instead: the kernel locks a socket's queue to add a message and to take it,
which orders the sender's earlier memory accesses before the receiver's later ones on every CPU.

Neither the memory (a memfd) nor the sockets (abstract addresses) have a file, so the kernel frees them
with the last rank, however that ends.
"""

import mmap
import os
import secrets
import select
import socket
import struct
import sys
import time
import weakref
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from gen_tests.base import processes
from gen_tests.checks.frameworks.paddle.tensors import from_all_ranks

# Waking from sleep costs more than a small all-reduce, so a rank first polls for about as long as a peer in step takes.
_POLL_SECONDS = 300e-6
_MESSAGE_BYTES = 64
_CLOSE_ON_EXEC = 1  # MFD_CLOEXEC
_CREDENTIALS = struct.Struct("iII")  # pid, uid, gid


class Peers:
    """This rank's connections, by the peer's global rank, and the memory that all of them have mapped."""

    def __init__(self, links: dict[int, socket.socket], memory: mmap.mmap, timeout: float) -> None:
        self.memory = memory
        self._links = links
        self._timeout = timeout
        for link in links.values():
            link.setblocking(False)
        _open_peers.add(self)
        self.disconnect = weakref.finalize(self, _close_all, links)
        self.disconnect.atexit = False  # The user's own exit handlers may still want to reduce.

    def barrier(self, call: bytes) -> None:
        """Wait for every peer, each of which must be in the same `call`."""
        for link in self._links.values():
            try:  # noqa: SIM105 - suppress() would add a tenth to a small all-reduce
                link.send(call, socket.MSG_NOSIGNAL)
            except ConnectionError:
                pass  # Reported below, once the living peers have heard from us and so will not blame us.
        started = time.monotonic()
        awaited = list(self._links)
        while awaited := [rank for rank in awaited if not self._has_arrived(rank, call)]:
            waited = time.monotonic() - started
            if waited < _POLL_SECONDS:
                os.sched_yield()  # The peer may need this very core.
            elif waited < self._timeout:
                self._sleep_until_message(awaited, self._timeout - waited)
            else:
                names = " and ".join(f"rank {rank}" for rank in awaited)
                raise TimeoutError(f"{names} did not join the all-reduce within {self._timeout:g} s")

    def _has_arrived(self, rank: int, call: bytes) -> bool:
        try:
            theirs = self._links[rank].recv(_MESSAGE_BYTES)
        except BlockingIOError:
            return False
        except ConnectionError:
            theirs = b""
        if theirs == call:
            return True
        if not theirs:
            raise ConnectionResetError(f"rank {rank} left the all-reduce: it has exited, failed or closed its end")
        raise ValueError(f"this rank reduces {call.decode()}, but rank {rank} reduces {theirs.decode()}")

    def _sleep_until_message(self, ranks: list[int], seconds: float) -> None:
        poller = select.poll()
        for rank in ranks:
            poller.register(self._links[rank], select.POLLIN)
        poller.poll(min(seconds, 3600) * 1000)  # poll() counts milliseconds in a C int.


def connect(group: Any, memory_bytes: int, timeout: float) -> Peers | None:
    """Connect the ranks of `group`, all of which must call this. None, on every rank, if they cannot share memory."""
    if sys.platform != "linux":
        return None
    address = f"\0gen_tests-allreduce-{secrets.token_hex(16)}"
    with _new_socket(timeout) as listener, ExitStack() as on_error:
        listener.bind(address)
        listener.listen()
        everyone = from_all_ranks((_host_identity(), address), group)
        if len({host for host, _ in everyone}) > 1:
            return None

        links: dict[int, socket.socket] = {}
        for rank, (_, their_address) in zip(group.ranks[: group.rank], everyone, strict=False):
            links[rank] = on_error.enter_context(_new_socket(timeout))
            links[rank].connect(their_address)
            links[rank].send(b"%d" % group.ranks[group.rank])
        while len(links) < group.nranks - 1:
            link = on_error.enter_context(_accept_own_user(listener))
            link.settimeout(timeout)
            links[int(_receive(link)[0])] = link

        memory = _create_memory(links, memory_bytes) if group.rank == 0 else _receive_memory(links[group.ranks[0]])
        on_error.pop_all()
    return Peers(links, memory, timeout)


def _host_identity() -> str:
    """Equal for the processes that can reach each other's abstract sockets, and that accept each other."""
    boot = Path("/proc/sys/kernel/random/boot_id").read_text()
    return f"{boot} {os.readlink('/proc/self/ns/net')} {os.geteuid()}"


def _new_socket(timeout: float) -> socket.socket:
    link = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    link.settimeout(timeout)
    return link


def _accept_own_user(listener: socket.socket) -> socket.socket:
    # An abstract address has no permissions: any user of the host can connect to it.
    while True:
        link, _ = listener.accept()
        _, uid, _ = _CREDENTIALS.unpack(link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        if uid == os.geteuid():
            return link
        link.close()


def _receive(link: socket.socket) -> tuple[bytes, list[int]]:
    message, descriptors, _, _ = socket.recv_fds(link, _MESSAGE_BYTES, 1)
    if not message:
        raise ConnectionResetError("a rank exited while the all-reduce was being set up")
    return message, descriptors


def _create_memory(links: dict[int, socket.socket], size: int) -> mmap.mmap:
    # Through libc, since conda's Pythons lack os.memfd_create.
    descriptor = processes.libc().memfd_create(b"gen_tests-allreduce", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError("cannot create the shared memory of the all-reduce")
    with open(descriptor, "r+b") as file:
        file.truncate(size)
        for link in links.values():
            socket.send_fds(link, [b"memory"], [file.fileno()])
        return mmap.mmap(file.fileno(), 0)


def _receive_memory(link: socket.socket) -> mmap.mmap:
    _, (descriptor,) = _receive(link)
    with open(descriptor, "r+b") as file:
        return mmap.mmap(file.fileno(), 0)


def _close_all(links: dict[int, socket.socket]) -> None:
    for link in links.values():
        link.close()


def _disconnect_in_child() -> None:
    # A forked child, such as a data loader's worker, would keep its parent's sockets open and so hide its death.
    for peers in _open_peers:
        peers.disconnect()


_open_peers: weakref.WeakSet[Peers] = weakref.WeakSet()
if sys.platform == "linux":
    os.register_at_fork(after_in_child=_disconnect_in_child)
