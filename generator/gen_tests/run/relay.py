"""Printing logs, each line with its rank, in bounded memory."""

from __future__ import annotations

import contextlib
import os

_CHUNK = 2**16


def say(text: str | bytes) -> None:
    """Print without a buffer, which forks would repeat. A reader that has gone must not stop the clean-up."""
    data = text if isinstance(text, bytes) else f"{text}\n".encode(errors="backslashreplace")
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(1, data) :]


def tail(path: str, size: int) -> str:
    """The whole lines among a file's last `size` bytes."""
    try:
        with open(path, "rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            text = file.read(size).decode(errors="replace")
    except OSError:
        return ""
    return (text.partition("\n")[2] or text if start else text).rstrip()


class Relay:
    """Follows one log. Of one longer than `most` bytes, it prints the beginning and the end."""

    def __init__(self, path: str, prefix: str, most: int, renamed: tuple[str, str]) -> None:
        self._path, self._prefix, self._most = path, prefix.encode(), most
        self._old_name, self._new_name = map(os.fsencode, renamed)
        self._printed = 0
        self._seen = 0

    def print_seen(self) -> bool:
        """Print what had arrived by the previous call, and return whether more has arrived since.

        The delay lets the report of a dead rank come before its peers' complaints about it.
        """
        self._print_up_to(min(self._seen, self._most or self._seen), whole_lines=True)
        earlier, self._seen = self._seen, self._size()
        return self._seen > earlier

    def print_rest(self) -> None:
        size = self._size()
        ending = self._most // 8
        if self._most and size > self._most + ending:
            self._print_up_to(self._most, whole_lines=True)
            say(f"gen_tests: {size - ending - self._printed} more bytes are in {self._path}")
            self._printed = size - ending
        self._print_up_to(size, whole_lines=False)

    def _size(self) -> int:
        try:
            return os.path.getsize(self._path)
        except OSError:
            return 0

    def _print_up_to(self, end: int, whole_lines: bool) -> None:
        while self._printed < end:
            with open(self._path, "rb") as file:
                file.seek(self._printed)
                chunk = file.read(min(_CHUNK, end - self._printed))
            length = chunk.rfind(b"\n") + 1
            if not chunk or (not length and whole_lines and len(chunk) < _CHUNK):
                return
            self._printed += length or len(chunk)
            lines = (chunk[: length - 1] if length else chunk).replace(self._old_name, self._new_name)
            say(self._prefix + lines.replace(b"\n", b"\n" + self._prefix) + b"\n")
