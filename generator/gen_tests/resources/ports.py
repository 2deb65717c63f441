"""Leasing ports: exclusive on the host, and gone with the holder."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import sys

from gen_tests.base.errors import InputError

# Below these lie the fixed ports of generated files, which tests under a host's macros use unasked.
_PREFERRED = range(23000, 65536)
_FALLBACK = range(10000, 21200)
_USUAL_EPHEMERAL = range(32768, 65536)


class Lease:
    """`count` consecutive ports from `first`, until closed. `first` is 0 if the one asked for is not to be had."""

    def __init__(self, count: int, first: int = 0) -> None:
        self._locks: list[socket.socket] = []
        if first:
            is_allowed = any(first in span and first + count <= span.stop for span in _spans())
            self.first = first if is_allowed and all(map(self._take, range(first, first + count))) else 0
            return
        for span in _spans():
            starts = span[: max(len(span) - count + 1, 0)]
            # A random start keeps leases apart, and away from the last test's lingering connections.
            offset = int.from_bytes(os.urandom(4), "big") % max(len(starts), 1)
            for part in (starts[offset:], starts[:offset]):
                self.first = part.start
                while self.first < part.stop:
                    busy = next((port for port in range(self.first, self.first + count) if not self._take(port)), None)
                    if busy is None:
                        return
                    self.close()
                    self.first = busy + 1
        raise InputError(f"no {count} consecutive ports are free outside the kernel's ephemeral range; lower num_port")

    def close(self) -> None:
        while self._locks:
            self._locks.pop().close()

    def _take(self, port: int) -> bool:
        # An abstract socket's name has no owner and no file. Elsewhere, the UDP port of that number is the lock.
        on_linux = sys.platform == "linux"
        lock = _new_socket(socket.AF_UNIX if on_linux else socket.AF_INET, socket.SOCK_DGRAM)
        self._locks.append(lock)
        try:
            lock.bind(f"\0gen_tests/port/{port}" if on_linux else ("127.0.0.1", port))
        except OSError:
            return False
        return _is_free(port, socket.SOCK_STREAM) and (not on_linux or _is_free(port, socket.SOCK_DGRAM))


def _new_socket(family: int, kind: int) -> socket.socket:
    try:
        return socket.socket(family, kind)
    except OSError as error:
        if error.errno == errno.EMFILE:
            raise InputError("each leased port takes a file descriptor; lower num_port, or raise ulimit -n") from None
        raise


def _is_free(port: int, kind: int) -> bool:
    """Binding every address, without listening, finds a user of the port on any of them."""
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with _new_socket(family, kind) as probe:
                probe.bind(("", port))
        except OSError as error:
            if family == socket.AF_INET or error.errno == errno.EADDRINUSE:
                return False
    return True


def _spans() -> list[range]:
    ephemeral = _USUAL_EPHEMERAL
    with contextlib.suppress(OSError), open("/proc/sys/net/ipv4/ip_local_port_range") as file:
        low, high = map(int, file.read().split())
        ephemeral = range(low, high + 1)
    spans = []
    for span in (_PREFERRED, _FALLBACK, range(1024, _FALLBACK.start)):
        spans += [range(span.start, min(span.stop, ephemeral.start)), range(max(span.start, ephemeral.stop), span.stop)]
    return spans
