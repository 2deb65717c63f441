"""From addresses in a program or a shared library to its source lines."""

from __future__ import annotations

import functools
import re
import shutil
import subprocess
from typing import NamedTuple

_TOOLS = ("addr2line", "eu-addr2line", "llvm-addr2line")
_SECONDS_TO_ANSWER = 5


class SourceLine(NamedTuple):
    function: str
    file: str
    line: int

    @property
    def is_of_the_system(self) -> bool:
        return self.file.startswith(("/usr/include/", "/usr/lib/"))


@functools.cache
def lines_at(binary: str, address: int) -> tuple[SourceLine, ...]:
    """The innermost first, then those into which it was inlined. None without debug information, or without a tool.

    `address` is as the file has it: that in memory, less the amount by which the loader has moved the file.
    """
    tool = next(filter(shutil.which, _TOOLS), None)
    if not tool:
        return ()
    command = [tool, "-f", "-i", "-C", "-e", binary, hex(address)]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_SECONDS_TO_ANSWER)
    except (OSError, subprocess.TimeoutExpired):
        return ()
    found = re.findall(r"(?m)^(.*)\n(?!\?\?)(.+?):([1-9]\d*)(?::\d+| \(discriminator \d+\))?$", done.stdout)
    return tuple(SourceLine(function, file, int(line)) for function, file, line in found)
