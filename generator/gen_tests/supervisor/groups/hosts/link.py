"""The connection between the head and one agent: authenticated, and broken within seconds when a host vanishes."""

from __future__ import annotations

import contextlib
import hmac
import os
import socket
import threading

from gen_tests.protocol import wire

_SECONDS_OF_SILENCE = 4
_BYTES_OF_A_SEAL = 32
_BYTES_OF_A_LENGTH = 4


class _Frames:
    """Each text after its length. multiprocessing has the like, whose import is a fifth of an agent's start."""

    def __init__(self, stream: socket.socket) -> None:
        self._stream = stream

    def send_bytes(self, data: bytes) -> None:
        self._stream.sendall(len(data).to_bytes(_BYTES_OF_A_LENGTH, "big") + data)

    def recv_bytes(self, most: int = 2**32) -> bytes:
        """Raises EOFError, also for a longer text."""
        length = int.from_bytes(self._take(_BYTES_OF_A_LENGTH), "big")
        if length > most:
            raise EOFError
        return self._take(length)

    def _take(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            if not (chunk := self._stream.recv(min(length - len(data), 2**20))):
                raise EOFError
            data += chunk
        return bytes(data)


class _Seals:
    """For the messages of one direction of one link. Each fits only its own text, at its own place in the order."""

    def __init__(self, key: str, receivers_nonce: bytes, is_from_the_head: bool) -> None:
        self._key = hmac.digest(key.encode(), bytes([is_from_the_head]) + receivers_nonce, "sha256")
        self._count = 0

    def next_for(self, data: bytes) -> bytes:
        self._count += 1
        return hmac.digest(self._key, b"%d " % self._count + data, "sha256")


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
        self._connection = _Frames(stream)
        self._sending = threading.Lock()
        try:
            stream.settimeout(None if is_head else _SECONDS_OF_SILENCE)
            self._connection.send_bytes(nonce := os.urandom(16))
            self._sent = _Seals(key, self._connection.recv_bytes(len(nonce)), is_head)
            self._received = _Seals(key, nonce, not is_head)
            stream.settimeout(None)
            # The proof is the seal of an empty message. The head gives its own only to one who has given it.
            if not is_head:
                self._connection.send_bytes(self._sent.next_for(b""))
            if not hmac.compare_digest(self._connection.recv_bytes(_BYTES_OF_A_SEAL), self._received.next_for(b"")):
                raise EOFError
            if is_head:
                self._connection.send_bytes(self._sent.next_for(b""))
        except (EOFError, OSError):
            self.close()
            raise ConnectionRefusedError(f"{self.peer_address} is no part of this test") from None

    def send(self, message: object) -> None:
        """A broken link is reported by `receive`."""
        with self._sending, contextlib.suppress(OSError):
            data = wire.encode(message)
            self._connection.send_bytes(self._sent.next_for(data) + data)

    def receive(self) -> object:
        """None once the link is broken, as it is by a message that the other side has not sent."""
        try:
            sealed = self._connection.recv_bytes()
        except (EOFError, OSError):
            return None
        seal, data = sealed[:_BYTES_OF_A_SEAL], sealed[_BYTES_OF_A_SEAL:]
        if not hmac.compare_digest(seal, self._received.next_for(data)):
            self.close()
            return None
        return wire.decode(data, object)

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._stream.shutdown(socket.SHUT_RDWR)
        self._stream.close()
