"""Parsing LastTest.log, in which CTest puts each test's output between a head and a tail, without escaping it."""

from __future__ import annotations

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from gen_tests.base.files import PathLike
from gen_tests.buildtree.ctest_entry import Entry, Span, Status

_Mark = re.Match[bytes]
_RULE = rb"-{58}\r?\n"
# GoogleTest's name for a case with a parameter may have several lines.
_NAME = rb"(?P<name>[^\r\n]*?(?:\r?\n[^\r\n]*?){0,9}?)"
# Both begin with plain text, which lets a search skip quickly through a large log.
_HEAD = re.compile(rb" Testing: " + _NAME + rb"\r?\n(?P<index>\d+)/\d+ Test: (?P=name)\r?\nCommand: ")
_TAIL = re.compile(
    rb"<end of output>\r?\nTest time = *(?P<seconds>\d+\.\d+) sec\r?\n" + _RULE + rb"Test (?P<status>Pass|Fail)"
    rb"(?:ed\.| Reason:\r?\n(?P<reason>(?:(?!<end of output>)[\s\S]){0,8000}?))\r?\n"
    rb'"' + _NAME + rb'" end time: [^\n]*\n"(?P=name)" time elapsed: [^\n]*\n' + _RULE
)
_AFTER_COMMAND = re.compile(
    rb'\r?\nDirectory: [^\n]*\n"[\s\S]*?" start time: (?P<time>[^\r\n]*)\r?\nOutput:\r?\n' + _RULE
)
_OPENING = re.compile(rb"Start testing: .*\n(?:" + _RULE + rb"|Test order random seed.*\n|Resuming previously.*\n)+")


@dataclass(frozen=True)
class Log:
    path: Path
    entries: list[Entry]
    is_finished: bool

    @property
    def is_listing(self) -> bool:
        """What `ctest -N` leaves. So does a run that selects no test."""
        return self.is_finished and not self.entries


def read(path: Path, skip_list: Path | None = None) -> Log:
    """The log calls a test that skipped by its exit code passed. Only CTest's `skip_list` tells them apart."""
    if not path.stat().st_size:
        return Log(path, [], is_finished=False)
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        opening = _OPENING.match(data)
        if not opening:
            return Log(path, [], is_finished=False)
        entries, position = [], opening.end()
        for head, tail in _pairs(data):
            if entry := _entry(path, data, position, head, tail):
                entries.append(entry)
                position = tail.end()
        is_finished = data[position : position + 20].lstrip().startswith(b"End testing:")
    skipped = names_in(skip_list) if skip_list else set()
    return Log(path, with_skips(entries, skipped), is_finished)


def skip_list_of(log: PathLike) -> Path:
    """Where CTest lists the tests that were skipped or disabled."""
    return Path(log).with_name(re.sub("^Last(Test|DynamicAnalysis)", "LastTestsDisabled", Path(log).name))


def names_in(skip_list: Path) -> set[str]:
    text = skip_list.read_text(encoding="utf-8", errors="replace") if skip_list.is_file() else ""
    return {line.partition(":")[2] for line in text.splitlines()}


def with_skips(entries: list[Entry], skipped: set[str]) -> list[Entry]:
    """CTest's list is of each test's last attempt."""
    last = {entry.index: entry for entry in entries}
    return [
        replace(entry, status=Status.SKIPPED)
        if entry.status is Status.PASSED and entry.name in skipped and entry is last[entry.index]
        else entry
        for entry in entries
    ]


def _pairs(data: mmap.mmap) -> Iterator[tuple[_Mark, _Mark]]:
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


def _entry(path: Path, data: mmap.mmap, previous_end: int, head: _Mark, tail: _Mark) -> Entry | None:
    rest = _AFTER_COMMAND.search(data, head.end(), tail.start())
    if not rest:
        return None
    status = Status.FAILED if tail["status"] == b"Fail" else Status.PASSED
    reason = tail["reason"] or b""
    if status is Status.PASSED and reason.startswith(b"Skip regular expression"):
        status = Status.SKIPPED
    if not rest["time"]:
        # Why a test could not start stands before its head, whose line begins with a count.
        reason = data[previous_end : head.start()].rpartition(b"\n")[0].strip()
        status = Status.NOT_STARTED if reason else Status.DISABLED
    return Entry(
        name=" ".join(head["name"].decode(errors="replace").splitlines()),  # as in XML
        index=int(head["index"]),
        command=data[head.end() : rest.start()].decode(errors="replace"),
        status=status,
        reason=" ".join(reason.decode(errors="replace").split()),
        seconds=float(tail["seconds"]),
        output=Span(path, rest.end(), tail.start()),
    )
