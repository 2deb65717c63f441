"""Copying a rank's output from its pipe to its log."""

from __future__ import annotations

import errno
import os
import select
import threading
import time
from collections.abc import Callable
from typing import BinaryIO

from gen_tests.base.files import write_all
from gen_tests.base.processes import in_background

_LONGEST_WAIT = 1.0  # something that the rank started may keep the pipe open


class Pump:
    def __init__(
        self,
        pipe: int,
        log: str,
        on_output: Callable[[], None],
        on_error: Callable[[str], None],
        echo: int | None = None,
    ) -> None:
        self.echo = echo  # a descriptor that gets the output too
        self._pipe, self._is_open = pipe, True
        self._copying = threading.Lock()  # held while a chunk is in neither the pipe nor the log
        self._thread = in_background(self._run, log, on_output, on_error)

    def catch_up(self) -> None:
        """Returns once all that has been written so far is in the log."""
        if os.name != "posix":  # which cannot look into a pipe
            self.await_end()
            return
        give_up = time.monotonic() + _LONGEST_WAIT
        while time.monotonic() < give_up and self._is_behind():
            self._thread.join(0.001)

    def await_end(self) -> None:
        self._thread.join(_LONGEST_WAIT)
        while self.echo is not None and self._is_behind():  # its reader may be slow
            self._thread.join(0.01)

    def _is_behind(self) -> bool:
        with self._copying:
            return self._is_open and bool(select.select([self._pipe], [], [], 0)[0])

    def _run(self, path: str, on_output: Callable[[], None], on_error: Callable[[str], None]) -> None:
        try:
            with open(path, "ab") as log:  # a program's listener may add to it too
                while self._copy_a_chunk(log):
                    on_output()
        except OSError as error:
            on_error(f"cannot write {path}: {error.strerror}")
        with self._copying:
            self._is_open = False
            os.close(self._pipe)

    def _copy_a_chunk(self, log: BinaryIO) -> bool:
        if os.name == "posix":
            select.select([self._pipe], [], [])
        with self._copying:
            log.write(chunk := self._read())
            log.flush()
            if (echo := self.echo) is not None:
                write_all(echo, chunk)
        return bool(chunk)

    def _read(self) -> bytes:
        try:
            return os.read(self._pipe, 2**16)
        except OSError as error:
            if error.errno != errno.EIO:  # which is how a terminal ends
                raise
            return b""
