"""Parsing LastTest.log, in which CTest puts each test's output between a head and a tail, without escaping it."""

from __future__ import annotations

import enum
import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_RULE = rb"-{58}\r?\n"
# Both begin with plain text, which lets a search skip quickly through a large log.
_HEAD = re.compile(rb" Testing: (?P<name>[^\r\n]*)\r?\n(?P<index>\d+)/\d+ Test: (?P=name)\r?\nCommand: ")
_TAIL = re.compile(
    rb"<end of output>\r?\nTest time = *(?P<seconds>\d+\.\d+) sec\r?\n" + _RULE + rb"Test (?P<status>Pass|Fail)"
    rb"(?:ed\.| Reason:\r?\n(?P<reason>(?:(?!<end of output>)[\s\S]){0,8000}?))\r?\n"
    rb'"(?P<name>[^\r\n]*)" end time: [^\n]*\n"(?P=name)" time elapsed: [^\n]*\n' + _RULE
)
_AFTER_COMMAND = re.compile(
    rb'\r?\nDirectory: [^\n]*\n"[^\n]*" start time: (?P<time>[^\r\n]*)\r?\nOutput:\r?\n' + _RULE
)
_OPENING = re.compile(rb"Start testing: .*\n(?:" + _RULE + rb"|Test order random seed.*\n|Resuming previously.*\n)+")


class LogStatus(enum.Enum):
    PASSED = enum.auto()  # or skipped: the log does not tell them apart
    FAILED = enum.auto()
    NOT_STARTED = enum.auto()
    DISABLED = enum.auto()


@dataclass(frozen=True)
class Entry:
    """One attempt at one test."""

    name: str
    index: int
    command: str
    status: LogStatus
    reason: str  # CTest's, if it has one
    seconds: float
    output: tuple[int, int]  # from and to, in bytes
    end: int


@dataclass(frozen=True)
class Log:
    path: Path
    entries: list[Entry]
    is_finished: bool

    @property
    def is_listing(self) -> bool:
        """What `ctest -N` leaves. So does a run that selects no test."""
        return self.is_finished and not self.entries


def read(path: Path) -> Log:
    if not path.stat().st_size:
        return Log(path, [], is_finished=False)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        opening = _OPENING.match(data)
        if not opening:
            return Log(path, [], is_finished=False)
        entries, position = [], opening.end()
        for head, tail in _pairs(data):
            if entry := _entry(data, position, head, tail):
                entries.append(entry)
                position = entry.end
        return Log(path, entries, is_finished=data[position : position + 20].lstrip().startswith(b"End testing:"))


def _pairs(data: mmap.mmap) -> Iterator[tuple[re.Match[bytes], re.Match[bytes]]]:
    """Each real head with its tail. A test may print heads and tails itself, as one that runs ctest does.

    The real ones follow each other without a gap up to the end of the file. So, from the end backwards, a tail
    can be real if a head that can be real comes next, and a head can be if such a tail of its name follows.
    """
    marks = sorted([*_HEAD.finditer(data), *_TAIL.finditer(data)], key=re.Match.start)
    tail_of: dict[int, int] = {}
    nearest_tail: dict[bytes, int] = {}
    for number in reversed(range(len(marks))):
        name = marks[number]["name"]
        if marks[number].re is _HEAD:
            if name in nearest_tail:
                tail_of[number] = nearest_tail[name]
        elif number + 1 in tail_of or number + 1 == len(marks):
            nearest_tail[name] = number
    number = 0
    while number in tail_of:
        yield marks[number], marks[tail_of[number]]
        number = tail_of[number] + 1


def _entry(data: mmap.mmap, previous_end: int, head: re.Match[bytes], tail: re.Match[bytes]) -> Entry | None:
    rest = _AFTER_COMMAND.search(data, head.end(), tail.start())
    if not rest:
        return None
    status = LogStatus.FAILED if tail["status"] == b"Fail" else LogStatus.PASSED
    reason = tail["reason"] or b""
    if not rest["time"]:
        # Why a test could not start stands before its head, whose line begins with a count.
        reason = data[previous_end : head.start()].rpartition(b"\n")[0].strip()
        status = LogStatus.NOT_STARTED if reason else LogStatus.DISABLED
    return Entry(
        name=head["name"].decode(errors="replace"),
        index=int(head["index"]),
        command=data[head.end() : rest.start()].decode(errors="replace"),
        status=status,
        reason=" ".join(reason.decode(errors="replace").split()),
        seconds=float(tail["seconds"]),
        output=(rest.end(), tail.start()),
        end=tail.end(),
    )
