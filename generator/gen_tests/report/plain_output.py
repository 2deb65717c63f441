"""Finding why a plain test failed in what it printed. The reason may come long before the end."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.report.readable import readable

_LINES_BEFORE, _LINES_AFTER, _LAST_LINES = 3, 25, 60
_LONGEST_LINE = 2000
_LONGEST_CAUSE = 300
_GOOGLETEST_CASE = re.compile(r"\[ (?:RUN     |      OK| FAILED | SKIPPED) \] (\S+)")
_GOOGLETEST_FAILURE = re.compile(r"(?:.*[/\\])?(\S+:\d+|unknown file): Failure$")
_ASSERTION = re.compile(
    r"Assertion .* failed|\bCheck failed: |terminate called|ERROR: \w+Sanitizer|: runtime error: |: FAILED:$"
    r"|^CMake Error|^Traceback \(most recent call last\)|^E {3}|^\S+: (?:fatal )?(?:error|ERROR): "
)
_EXCEPTION = re.compile(r"[\w.]*(?:Error|Exception)\b")


@dataclass
class Excerpt:
    cause: str = ""  # one line; blank if nothing looks like an assertion
    excerpt: list[str] = field(default_factory=list)
    line: int = 0  # of the assertion, from 0
    open_case: str = ""  # a GoogleTest case that began and did not end
    last_lines: deque[str] = field(default_factory=lambda: deque(maxlen=_LAST_LINES))


def search(log: Path, start: int, end: int) -> Excerpt:
    """GoogleTest's first failure, or else the first line that looks like an assertion."""
    excerpt = Excerpt()
    block: list[str] = []
    case, is_googletest = "", False
    for number, line in enumerate(_lines(log, start, end)):
        if marker := _GOOGLETEST_CASE.search(line):
            excerpt.open_case = marker[1] if "RUN" in marker[0][:6] else ""
        is_first_failure = not is_googletest and line.endswith(": Failure") and _GOOGLETEST_FAILURE.match(line)
        if is_first_failure or (not block and _ASSERTION.search(line)):
            is_googletest, case, block = bool(is_first_failure), excerpt.open_case, [line]
            excerpt.line, excerpt.excerpt = number, list(excerpt.last_lines)[-_LINES_BEFORE:]
        elif 0 < len(block) <= _LINES_AFTER:
            block.append(line)
        excerpt.last_lines.append(line)
    if block:
        excerpt.excerpt += block
        words = _in_one_line(block)
        excerpt.cause = (f"in {case}: {words}" if case else words)[:_LONGEST_CAUSE]
    return excerpt


def _in_one_line(block: list[str]) -> str:
    first, *rest = block
    if place := _GOOGLETEST_FAILURE.match(first):
        detail = []
        for line in rest:
            if not line or _GOOGLETEST_CASE.search(line) or line.endswith(": Failure"):
                break
            detail.append(line)
        return " ".join(f"{place[1]}: {' '.join(detail[:5])}".split())
    if first.startswith("Traceback"):
        return next((line for line in rest if _EXCEPTION.match(line)), first)
    if first.startswith(("terminate called", "CMake Error")) or first.endswith("FAILED:"):
        return " ".join(" ".join(block[:2]).split())
    return first.strip()


def _lines(log: Path, start: int, end: int) -> Iterator[str]:
    with open(log, "rb") as file:
        file.seek(start)
        while start < end and (line := file.readline(end - start)):
            start += len(line)
            yield readable(line.decode(errors="replace").removesuffix("\n"))[:_LONGEST_LINE]
