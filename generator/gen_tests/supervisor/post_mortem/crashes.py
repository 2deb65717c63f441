"""From the addresses at which a program got a fatal signal to its source line, and a short stack."""

from __future__ import annotations

import itertools
import re
import signal
import time
from collections.abc import Sequence

from gen_tests.native import frames
from gen_tests.native.frames import Frame
from gen_tests.protocol.events import Faulted
from gen_tests.supervisor.evidence import Crash

_MOST_FRAMES = 16
_SECONDS_TO_LOOK_UP = 2  # once the user's line is known, and twice that if it is not
_LAST_WORDS = (
    r"(?m)\b(Assertion [`'\"].*) failed\.?$",
    r"(?m)^terminate called (?:after throwing an instance of (.*)(?:\n +what\(\): +(.*))?|(without an active .*))",
    r"(?m)^((?:free|malloc|realloc|munmap_chunk)\(\): .*|double free or .*|corrupted .*|\*\*\* .* detected \*\*\*.*)",
)
_SENDERS = ("kill", "raise", "gsignal")
_RUNNER = re.compile(r"testing::internal::Handle|__libc_start|start_thread")


def explained(fault: Faulted, last_output: str, own: Sequence[str]) -> Crash:
    stack = _stack(fault, own)
    users = next((frame for frame in stack if frames.is_users(frame, own)), None)
    said = _last_words(last_output) if fault.signal == signal.SIGABRT else ""
    if not users and fault.signal != signal.SIGABRT and any(frame.function in _SENDERS for frame in stack[:3]):
        why = "it raised the signal itself, as a wrapper does when its child has crashed"
        return Crash(signal=fault.signal, cause="", stack=f"no source line: {why}", has_a_line=False)
    where = users or next((frame for frame in stack if not frames.is_of_the_system(frame.binary)), None)
    lines = []
    for frame, repeats in itertools.groupby(stack):
        count = len(list(repeats))
        lines.append(f"  {frame}{f', {count} times or more' if count > 2 and frame.function else ''}")
    if users:
        del lines[max(_MOST_FRAMES, len(list(itertools.groupby(stack[: stack.index(users) + 1])))) :]
    else:
        lines[_MOST_FRAMES:] = ["no source line: that needs a build with -g, and addr2line"]
    cause = ": ".join(filter(None, [where.place if where else "", said]))
    return Crash(signal=fault.signal, cause=cause[:300], stack="\n".join(lines), has_a_line=bool(users))


def _stack(fault: Faulted, own: Sequence[str]) -> list[Frame]:
    """From the outermost place at which a signal came, since a handler may have raised it again."""
    rows = [row for line in fault.frames if len(row := line.split("\t", 3)) == 4]
    start = max((index for index, row in enumerate(rows) if row[0] == "1"), default=0)
    stack: list[Frame] = []
    began = time.monotonic()
    for _, address, symbol, binary in rows[start:]:
        has_a_line = any(frames.is_users(frame, own) for frame in stack)
        if time.monotonic() - began > _SECONDS_TO_LOOK_UP * (1 if has_a_line else 2):
            break
        for frame in frames.at(binary, int(address, 16), symbol):
            if has_a_line and _RUNNER.search(frame.function):
                return stack
            stack.append(frame)
            if frame.function == "main":
                return stack
    return stack


def _last_words(output: str) -> str:
    """Of assert(), of an uncaught exception or of malloc."""
    found = [match for pattern in _LAST_WORDS for match in re.finditer(pattern, output)]
    if not found:
        return ""
    last = max(found, key=lambda match: match.start())
    if last[0].startswith("terminate") and last[1]:
        return ": ".join(filter(None, [f"uncaught {last[1].strip(chr(39))}", last[2]]))
    return last[0]
