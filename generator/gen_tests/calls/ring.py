"""A file of fixed size, mapped into memory, in which the newest entries overwrite the oldest.

What is written is in the kernel's hands at once, so it survives a crash of the writer. The file is a header and
then blocks. Each entry follows its length, and none spans two blocks: a reader that was overtaken starts again at
one of the newest. The writer holds a lock on the file for as long as it lives.
"""

from __future__ import annotations

from fcntl import LOCK_EX, LOCK_NB, LOCK_SH
from mmap import ACCESS_READ
from os import O_CREAT, O_EXCL, O_RDONLY, O_RDWR
from struct import Struct

from gen_tests.calls import RECORD_SUFFIX
from gen_tests.calls.system import System

BLOCK = 1 << 15

_HEADER = 1 << 13  # The count of bytes written so far, then the title after its length.
_COUNT = 8
_BLOCKS_AFTER_A_GAP = 4
_LENGTH = Struct("H")


class RingWriter:
    """For one thread at a time."""

    def __init__(self, path: str, title: bytes, blocks: int) -> None:
        self._size, self._written = blocks * BLOCK, 0
        self._descriptor = System.open(path, O_RDWR | O_CREAT | O_EXCL, 0o600)
        try:
            System.flock(self._descriptor, LOCK_EX)
            # Writing claims the space now. A mapped page that a full disk cannot hold would be a SIGBUS later.
            content = (bytes(_COUNT) + _LENGTH.pack(len(title)) + title).ljust(_HEADER + self._size, b"\0")
            if System.write(self._descriptor, content) < len(content):
                raise OSError(f"no room for {path}")
            self._memory = System.map(self._descriptor, 0)
            System.rename(path, path + RECORD_SUFFIX)
        except OSError:
            System.close(self._descriptor)
            raise
        self._count = memoryview(self._memory)[:_COUNT].cast("Q")

    def append(self, entry: bytes) -> None:
        framed = _LENGTH.pack(len(entry)) + entry
        written, length = self._written, len(framed)
        start, room = _HEADER + written % self._size, BLOCK - written % BLOCK
        if length > room:
            self._memory[start : start + room] = bytes(room)
            self._count[0] = written = written + room
            start = _HEADER + written % self._size
        self._memory[start : start + length] = framed
        self._count[0] = self._written = written + length

    def close(self) -> None:
        self._count.release()
        self._memory.close()
        System.close(self._descriptor)


class RingReader:
    def __init__(self, path: str) -> None:
        self._descriptor = System.open(path, O_RDONLY)
        try:
            self._memory = System.map(self._descriptor, 0, access=ACCESS_READ)
        except (OSError, ValueError):
            System.close(self._descriptor)
            raise
        self._count = memoryview(self._memory)[:_COUNT].cast("Q")
        self._size, self._read = len(self._memory) - _HEADER, 0
        (length,) = _LENGTH.unpack_from(self._memory, _COUNT)
        self.title = self._memory[_COUNT + _LENGTH.size : _HEADER][:length]

    def writer_is_alive(self) -> bool:
        try:
            System.flock(self._descriptor, LOCK_SH | LOCK_NB)
        except OSError:
            return True
        return False

    def read(self) -> tuple[list[bytes], bool]:
        """The new entries, and whether others before them were overwritten unread."""
        entries: list[bytes] = []
        has_gap, end = False, self._count[0]
        while self._read < end:
            start = _HEADER + self._read % self._size
            length = min(BLOCK - self._read % BLOCK, end - self._read)
            data = self._memory[start : start + length]
            # The writer may be anywhere in the block that it has reached.
            oldest_whole = (self._count[0] // BLOCK + 1) * BLOCK - self._size
            if self._read < oldest_whole:
                # Reading all that is left would only take the processor from a writer that stays ahead.
                newest = oldest_whole + self._size - _BLOCKS_AFTER_A_GAP * BLOCK
                entries, has_gap, self._read = [], True, max(oldest_whole, newest)
            else:
                entries += _split(data)
                self._read += length
        return entries, has_gap

    def close(self) -> None:
        self._count.release()
        self._memory.close()
        System.close(self._descriptor)


def _split(data: bytes) -> list[bytes]:
    entries, position = [], 0
    while position + _LENGTH.size < len(data):
        (length,) = _LENGTH.unpack_from(data, position)
        if not length:
            break
        position += _LENGTH.size + length
        entries.append(data[position - length : position])
    return entries
