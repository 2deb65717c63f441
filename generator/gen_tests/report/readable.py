"""A test's output as a terminal would have shown it."""

from __future__ import annotations

import re

# Colour codes and progress bars can make up most of a log.
BYTES_READ_FOR_ONE_SHOWN = 20
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[()][0-9A-Z])")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def readable(text: str) -> str:
    """Without colour codes, and with only the last state of a line that was written again and again."""
    if not _CONTROL.search(text):
        return text
    lines = map(_last_state, _ESCAPE.sub("", text).split("\n"))
    return _CONTROL.sub("?", "\n".join(lines))


def first_lines(text: str, size: int) -> str:
    """The whole lines among the first `size` characters."""
    if len(text) <= size:
        return text
    return text[:size].rpartition("\n")[0] or text[:size]


def last_lines(text: str, size: int) -> str:
    """The whole lines among the last `size` characters."""
    if len(text) <= size:
        return text
    return text[-size:].partition("\n")[2] or text[-size:]


def _last_state(line: str) -> str:
    line = line.rstrip("\r").rpartition("\r")[2]
    if "\b" not in line:
        return line
    kept: list[str] = []
    for character in line:
        if character != "\b":
            kept.append(character)
        elif kept:
            kept.pop()
    return "".join(kept)
