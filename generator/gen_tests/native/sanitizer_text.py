"""Finding the reports of sanitizers in a file of any length, and saying what one is about."""

from __future__ import annotations

import mmap
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from gen_tests.native import frames
from gen_tests.native.frames import Frame
from gen_tests.native.source_lines import SourceLine

UBSAN, LSAN = "UndefinedBehaviorSanitizer", "LeakSanitizer"

_SIGNS = (b"Sanitizer: ", b"runtime error: ")
_MOST_BYTES = 12_000
_MOST_FRAMES_TO_LOOK_UP = 12
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADINGS = (
    re.compile(r"==(?P<pid>\d+)== ?(?:ERROR|WARNING): (?P<tool>\w+Sanitizer): (?P<what>.*)"),
    re.compile(r"WARNING: (?P<tool>ThreadSanitizer): (?P<what>.*) \(pid=(?P<pid>\d+)\)"),
    re.compile(r"^(?P<file>.*?)(?::(?P<line>\d+)(?::\d+)?|<unknown>|\+0x[\da-f]+\)): runtime error: (?P<what>.*)"),
)
_MORE_OF_UBSAN = re.compile(r" +(#\d+ |\^|[\da-f]{2} )|.*: note: |SUMMARY: ")
_ADDRESSES = re.compile(r" (on (unknown )?address|at pc|on 0x|\(pc |\(0x|in thread T).*|:$")
_FRAME = re.compile(r"(?m)^ +#\d+ (?:0x[\da-f]+ +)?(?:in )?(.*?)(?: \(BuildId: \w+\))?$")
_IN_BINARY = re.compile(r"(.*?) ?\(([^()]+)\+(0x[\da-f]+)\)")
# Both a function and a path may have spaces.
_IN_SOURCE = re.compile(r"(.*?) ((?:\.{0,2}/.*?|\S+?)):(\d+)(?::\d+)?")


class Report(NamedTuple):
    tool: str
    what: str
    pid: int  # 0 for UBSan, which does not say
    file: str  # only for UBSan; with whatever stood before it on its line
    line: int
    text: str


def reports_in(path: str) -> Iterator[Report]:
    """In their order. All that looks like one is, as far as this goes."""
    if not os.path.isfile(path) or not os.path.getsize(path):
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        upcoming = {sign: content.find(sign, 0) for sign in _SIGNS}
        while found := [(position, sign) for sign, position in upcoming.items() if position >= 0]:
            position, sign = min(found)
            upcoming[sign] = content.find(sign, position + 1)
            earliest = max(position - 1000, 0)
            start = max(content.rfind(b"\n", earliest, position) + 1, earliest)
            if report := parsed(content[start : start + _MOST_BYTES].decode(errors="replace")):
                yield report


def parsed(text: str) -> Report | None:
    """The report that begins on the first line."""
    first, _, rest = text.partition("\n")
    first = _COLOUR.sub("", first).rstrip()
    if not (heading := _heading(first)):
        return None
    fields = heading.groupdict()
    lines = [first[heading.start() :]]
    for line in _COLOUR.sub("", rest).splitlines():
        if _heading(line) or ("file" in fields and not _MORE_OF_UBSAN.match(line)):
            break
        lines.append(line)
        if line.startswith("SUMMARY: "):
            break
    what = fields["what"] if "file" in fields else _ADDRESSES.sub("", fields["what"])
    pid, line_number = int(fields.get("pid") or 0), int(fields.get("line") or 0)
    return Report(fields.get("tool", UBSAN), what, pid, fields.get("file", ""), line_number, "\n".join(lines))


def place_of(report: Report, own: Sequence[str]) -> str:
    """The user's line. Blank if the report has none."""
    stack = [match[1] for match in _FRAME.finditer(report.text)][:_MOST_FRAMES_TO_LOOK_UP]
    if report.line and not (stack and report.file.startswith("/usr/")):
        name = os.path.basename(report.file)
        # A test runner's unfinished line may stand before it.
        return f"{name if os.path.exists(report.file) else name.rpartition(' ')[2]}:{report.line}"
    for frame in (frame for text in stack for frame in _frames(text)):
        if frames.is_users(frame, own):
            return frame.place
    summary = re.search(r"(?m)^SUMMARY: .*?([^/\s]+:\d+)(?::\d+)? in ", report.text)
    return summary[1] if summary else ""


def _heading(line: str) -> re.Match[str] | None:
    if "Sanitizer: " not in line and "runtime error: " not in line:
        return None
    return next(filter(None, (pattern.search(line) for pattern in _HEADINGS)), None)


def _frames(text: str) -> list[Frame]:
    in_binary = _IN_BINARY.fullmatch(text)
    if in_source := _IN_SOURCE.fullmatch(in_binary[1] if in_binary else text):
        function, file, line = in_source.groups()
        return [Frame(function, "", SourceLine(function, file, int(line)))]
    return frames.at(in_binary[2], int(in_binary[3], 16)) if in_binary else []
