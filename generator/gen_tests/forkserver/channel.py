"""Messages between a stand-in, the pool and a reaper, over Unix sockets that can also carry descriptors."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import Sequence
from typing import TypeVar

from gen_tests.base.frozen import dataclass
from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.prelude import Prelude
from gen_tests.protocol import wire

_Expected = TypeVar("_Expected")
_LENGTH = struct.Struct("I")
_CREDENTIALS = struct.Struct("iII")  # pid, user, group
_MOST_DESCRIPTORS = 8
CONTROL = 3  # the descriptor at which a parent finds its socket to the pool, which sends a connection for each rank


@dataclass(frozen=True)
class ParentKey:
    """All that a parent's imports can depend on. Ranks share a parent only if this is equal."""

    framework: str
    is_rank: bool
    has_pytest: bool
    blocked_plugins: list[str] | None  # as in a Prelude
    env: dict[str, str]
    seed: int  # parents that differ only in this have different hash seeds


@dataclass(frozen=True)
class Want:
    """To the pool, which passes the connection on to a parent."""

    secret: str
    circumstances: str
    key: ParentKey


@dataclass(frozen=True)
class Agreed:
    """From the pool, then from the reaper that the parent has forked, and once more when that starts the rank."""


@dataclass(frozen=True)
class Refused:
    """In place of any of those."""

    why: str


@dataclass(frozen=True, kw_only=True)
class StartRank:
    """It comes with the rank's three standard streams, its lifeline, and its gate if it has one."""

    arguments: list[str]
    env: dict[str, str]
    cwd: str
    prelude: Prelude
    unshared: list[str]  # the variables that the parent lacks, although its import might have read them
    known_pid: int  # by which the test knows a rank that it has started itself; else 0


@dataclass(frozen=True)
class Ended:
    status: int
    peak_bytes: int


wire.declare(ParentKey, Want, Agreed, Refused, StartRank, Ended)


def send(connection: socket.socket, message: object, descriptors: Sequence[int] = ()) -> None:
    data = wire.encode(message)
    socket.send_fds(connection, [_LENGTH.pack(len(data))], descriptors)
    connection.sendall(data)


def receive(connection: socket.socket, expected: type[_Expected]) -> tuple[_Expected, list[int]]:
    """Reads not a byte more, so that the connection can be passed on. Raises ColdStart, or OSError if it is closed."""
    header, descriptors, _, _ = socket.recv_fds(connection, _LENGTH.size, _MOST_DESCRIPTORS)
    if len(header) < _LENGTH.size:
        raise ConnectionError("closed")
    (length,) = _LENGTH.unpack(header)
    data = b""
    while len(data) < length:
        chunk = connection.recv(min(length - len(data), 2**16))
        if not chunk:
            raise ConnectionError("closed in the middle of a message")
        data += chunk
    try:
        message = wire.decode(data, object)
    except ValueError as error:
        raise ConnectionError(str(error)) from None
    if isinstance(message, Refused):
        raise ColdStart(message.why)
    if not isinstance(message, expected):
        raise ConnectionError(f"expected {expected.__name__}, not {type(message).__name__}")
    return message, descriptors


def peer_is_this_user(connection: socket.socket) -> bool:
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    return bool(_CREDENTIALS.unpack(credentials)[1] == os.geteuid())
