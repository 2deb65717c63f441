"""Reads the records on one host, and hands on what is new in them."""

from __future__ import annotations

import contextlib
import json
import os
from base64 import b64decode, b64encode

from gen_tests.base.frozen import dataclass
from gen_tests.calls import records_in
from gen_tests.calls.entries import Member
from gen_tests.calls.ring import RingReader


@dataclass(frozen=True)
class Update:
    record: str  # The same in every update from one record.
    member: Member
    entries: list[bytes]
    has_gap: bool = False  # Entries before these were overwritten unread.
    has_ended: bool = False
    clock_offset: float = 0  # What to add to the times of a record from another host.
    threads: int = 0  # That could make a call, if the member leaves the count to us.


class Collector:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._readers: dict[str, tuple[Member, RingReader]] = {}
        self._threads: dict[str, int] = {}

    def collect(self) -> list[Update]:
        """In the order in which the processes joined their worlds. A record that has ended is removed."""
        self._open_new_records()
        updates = []
        for name, (member, reader) in sorted(self._readers.items(), key=lambda item: item[1][0].joined):
            has_ended = not reader.writer_is_alive()  # Asked first, so that its last words are in what we read.
            threads = _threads_of(member)  # Likewise.
            entries, has_gap = reader.read()
            if entries or has_gap or has_ended or threads != self._threads.get(name):
                updates.append(Update(name, member, entries, has_gap, has_ended, threads=threads))
            self._threads[name] = threads
            if has_ended:
                del self._threads[name]
                self._readers.pop(name)[1].close()
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(self._folder, name))
        return updates

    def _open_new_records(self) -> None:
        for name in records_in(self._folder) - self._readers.keys():
            reader = RingReader(os.path.join(self._folder, name))
            self._readers[name] = Member(*json.loads(reader.title)), reader

    def close(self) -> None:
        while self._readers:
            self._readers.popitem()[1][1].close()


def _threads_of(member: Member) -> int:
    if member.idle_threads is not None:
        with contextlib.suppress(OSError):
            return len(set(map(int, os.listdir(f"/proc/{member.pid}/task"))).difference(member.idle_threads))
    return 0


def pack(updates: list[Update]) -> str:
    """As text, for the way to another host."""
    rows = []
    for update in updates:
        entries = [b64encode(entry).decode() for entry in update.entries]
        rows.append([update.record, update.member, entries, update.has_gap, update.has_ended, update.threads])
    return json.dumps(rows)


def unpack(text: str, host: str, clock_offset: float) -> list[Update]:
    return [
        Update(f"{host}/{record}", Member(*member), list(map(b64decode, entries)), gap, ended, clock_offset, threads)
        for record, member, entries, gap, ended, threads in json.loads(text)
    ]
