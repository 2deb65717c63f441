"""The connection between the head and one agent: authenticated, and broken within seconds when a host vanishes."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading
from multiprocessing import AuthenticationError, connection
from typing import Any

# From the head: (JOB, fields, address), (LEASE, first or 0), (START, endpoints, on_cpu), (STACKS,), (STOP,).
# From an agent: an answer under the same name, (HELLO, index, host, time), (LOG, rank, text), (EVENTS, events),
# and what its crew says.
HELLO, JOB, LEASE, START, STACKS, LOG, EVENTS = "hello", "job", "lease", "start", "stacks", "log", "events"
_SECONDS_OF_SILENCE = 4


class Link:
    def __init__(self, stream: socket.socket, key: str, is_head: bool) -> None:
        """Both sides prove that they have the key. Raises OSError if the other does not."""
        self.own_address: str = stream.getsockname()[0]
        self.peer_address: str = stream.getpeername()[0]
        stream.setblocking(True)
        # The kernel sends and answers the probes, so a busy host does not look like a dead one.
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_NODELAY, socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            stream.setsockopt(socket.IPPROTO_TCP, option, 1)
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _SECONDS_OF_SILENCE * 1000)
        self._stream = stream
        self._connection = connection.Connection(os.dup(stream.fileno()))
        self._sending = threading.Lock()
        steps = [connection.deliver_challenge, connection.answer_challenge]
        try:
            if not is_head and not self._connection.poll(_SECONDS_OF_SILENCE):
                raise EOFError
            for step in steps if is_head else reversed(steps):
                step(self._connection, key.encode())
        except (AuthenticationError, AssertionError, EOFError, OSError):
            self.close()
            raise ConnectionRefusedError(f"{self.peer_address} is no part of this test") from None

    def send(self, *message: object) -> None:
        """A broken link is reported by `receive`."""
        with self._sending, contextlib.suppress(OSError):
            self._connection.send_bytes(json.dumps(message).encode())

    def receive(self) -> list[Any]:
        """Empty once the link is broken."""
        try:
            message: list[Any] = json.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            return []
        return message

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)
        self._stream.close()
