"""A stopped process's line to the terminal. It stands in for pdb's input and output."""

from __future__ import annotations

import contextlib
import os
import socket
import threading

from gen_tests.protocol import current, debugging, variables, wire
from gen_tests.protocol.debugging import Admitted, Asked, Printed, Resumed, Stopped, Typed


def own_rank() -> int | None:
    return variables.rank_in(os.environ if variables.RANK_VARIABLES in os.environ else current.env_at_start)


class Line:
    encoding = "utf-8"

    def __init__(self) -> None:
        self._socket: socket.socket | None = None
        self._unsent = ""

    @property
    def is_open(self) -> bool:
        return self._socket is not None

    def open(self, has_failed: bool = False) -> None:
        """It stays closed if the terminal will not have us. Raises OSError if it cannot be reached."""
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(None)  # a test may have set a default
        try:
            self._socket.connect(debugging.socket_in(current.env_at_start.get(variables.DEBUGGER, "")))
        except OSError:
            self._hang_up()
            raise
        thread = f"{os.getpid()}.{threading.get_ident()}"
        self._send(Stopped(rank=own_rank(), thread=thread, has_failed=has_failed))
        if self._receive() != Admitted(True):
            self._hang_up()

    def close(self, how: Resumed) -> None:
        self._send(how)
        self._hang_up()

    def write(self, text: str) -> int:
        """An unfinished line is held back, since it may be the prompt."""
        self._unsent += text
        if self.is_open and "\n" in self._unsent:
            lines, _, self._unsent = self._unsent.rpartition("\n")
            self._send(Printed(f"{lines}\n"))
        return len(text)

    def flush(self) -> None:
        self.write("")

    def isatty(self) -> bool:
        return False

    def readline(self) -> str:
        """Blank on Ctrl-D, and when the terminal has gone."""
        self.flush()
        prompt, self._unsent = self._unsent, ""
        self._send(Asked(prompt))
        answer = self._receive()
        return f"{answer.line}\n" if isinstance(answer, Typed) and answer.line is not None else ""

    def _send(self, message: object) -> None:
        if self._socket:
            with contextlib.suppress(OSError):
                self._socket.sendall(wire.encode(message))

    def _receive(self) -> object:
        """The terminal sends nothing unasked, so no second message can be behind this one."""
        if not self._socket:
            return None
        try:
            with self._socket.makefile("rb") as lines:
                return wire.decode(lines.readline(), object)
        except (OSError, ValueError):
            return None

    def _hang_up(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None
