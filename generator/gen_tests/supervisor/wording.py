"""Picking the line that says why, out of a traceback or a crash's output."""

from __future__ import annotations

import os
import re
import signal
from typing import NamedTuple

from gen_tests.base.installation import PACKAGE_FOLDER
from gen_tests.base.tracebacks import last_error

_LONGEST_CAUSE = 300
_FATAL_ERROR = "Fatal Python error"
_FATAL_SIGNALS = {"segmentation": "SIGSEGV", "floating": "SIGFPE", "illegal": "SIGILL", "bus error": "SIGBUS"}
_FRAME = r'^ +File "(.+)", line (\d+),? in (.+)'


class Frame(NamedTuple):
    path: str
    line: str
    function: str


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


def has_fatal_error(text: str) -> bool:
    return _FATAL_ERROR in text


def fatal_signal_in(dump: str) -> int:
    """The one that faulthandler has named."""
    first_line = dump.partition("\n")[0].lower()
    return signal.Signals[next((name for words, name in _FATAL_SIGNALS.items() if words in first_line), "SIGABRT")]


def users_frame(dump: str) -> str:
    frame = innermost_of_the_user(dump)
    return f'File "{frame.path}", line {frame.line}, in {frame.function}' if frame else ""


def innermost_of_the_user(dump: str) -> Frame | None:
    """The innermost frame of the crashed thread that is no library's. faulthandler lists them innermost first."""
    crashed_thread = dump.partition("Current thread")[2] or dump
    frames = re.findall(_FRAME, crashed_thread, re.MULTILINE)
    libraries = (os.path.dirname(os.__file__), PACKAGE_FOLDER, "<")
    users = [frame for frame in frames if not frame[0].startswith(libraries) and "site-packages" not in frame[0]]
    return next((Frame(*frame) for frame in users or frames), None)
