"""Picking the line that says why, out of a traceback or a crash's output."""

from __future__ import annotations

import os
import re

from gen_tests.base.installation import PACKAGE_FOLDER

_LONGEST_CAUSE = 300
_FATAL_ERROR = "Fatal Python error"
_EXCEPTION_LINE = r"^(?:E +)?((?:[\w.]*(?:Error|Exception|Failed|Mismatch)(?=:|$)|assert ).*)"
_FRAME = r'^ +File "(.+)", line (\d+),? in (.+)'


def cause_in(text: str) -> str:
    """One line."""
    if has_fatal_error(text) and (frame := users_frame(text.rpartition(_FATAL_ERROR)[2])):
        return frame
    if googletest := re.match(r"(.+:-?\d+): Failure\n", text):  # its message is the expressions and their values
        message = " ".join(text[googletest.end() :].split())
        return f"{os.path.basename(googletest[1])}: {message}"[:_LONGEST_CAUSE]
    lines = [line.strip() for line in re.sub(r"(?m)^E\b", "", last_error(text)).splitlines() if line.strip()]
    if not lines:
        return ""
    cause, *rest = lines
    if cause.endswith(":") and rest:  # the message begins on the next line
        cause = f"{cause} {rest.pop(0)}"
    # Array comparisons give the size of the error further down.
    sizes = [line for line in rest if re.search(r"(?i)\babsolute difference\b", line)]
    return "; ".join([cause, *sizes[:1]])[:_LONGEST_CAUSE]


def last_error(text: str) -> str:
    """The last exception in a traceback of Python's or pytest's, with its message; or else the last line."""
    matches = list(re.finditer(_EXCEPTION_LINE, text, re.MULTILINE))
    if not matches:
        return text.strip().rpartition("\n")[2]
    last = matches.pop()
    # pytest explains an assertion on the lines after its message.
    if matches and last[1].startswith("assert ") and matches[-1].end() + 1 == last.start():
        last = matches.pop()
    return text[last.start(1) :]


def has_fatal_error(text: str) -> bool:
    return _FATAL_ERROR in text


def users_frame(dump: str) -> str:
    """The innermost frame of the crashed thread that is no library's. faulthandler lists them innermost first."""
    crashed_thread = dump.partition("Current thread")[2] or dump
    frames = re.findall(_FRAME, crashed_thread, re.MULTILINE)
    libraries = (os.path.dirname(os.__file__), PACKAGE_FOLDER, "<")
    users = [frame for frame in frames if not frame[0].startswith(libraries) and "site-packages" not in frame[0]]
    for path, line, function in users or frames:
        return f'File "{path}", line {line}, in {function}'
    return ""
