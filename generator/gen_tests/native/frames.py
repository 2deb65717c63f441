"""The frames of a compiled program's stack, and which of them is the user's."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from gen_tests.base.files import is_within
from gen_tests.native.source_lines import SourceLine, lines_at

_SYSTEM_LIBRARIES = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
_SANITIZERS_SOURCES = re.compile(r"/(libsanitizer|compiler-rt)/")


class Frame(NamedTuple):
    function: str
    binary: str = ""
    source: SourceLine | None = None

    @property
    def place(self) -> str:
        """In a few words."""
        where = f"{os.path.basename(self.source.file)}:{self.source.line}" if self.source else ""
        return ", in ".join(filter(None, [where or os.path.basename(self.binary), self.function]))

    def __str__(self) -> str:
        where = f"{self.source.file}:{self.source.line}" if self.source else self.binary
        return f"{self.function or '??'} ({where})" if where else self.function or "??"


def at(binary: str, address: int, symbol: str = "") -> list[Frame]:
    """Several, if code was inlined there. The system's libraries are slow to look up, and not the user's."""
    lines = lines_at(binary, address) if binary and not is_of_the_system(binary) else ()
    return [Frame(line.function, binary, line) for line in lines] or [Frame(symbol, binary)]


def is_of_the_system(binary: str) -> bool:
    return binary.startswith(_SYSTEM_LIBRARIES)


def is_users(frame: Frame, own: Sequence[str]) -> bool:
    """`own` are the user's folders and programs. A library that was built elsewhere names sources that are not here."""
    source = frame.source
    if not source or _SANITIZERS_SOURCES.search(source.file):
        return False
    if source._replace(file=os.path.normpath(source.file)).is_of_the_system:
        return False
    is_here = os.path.isabs(source.file) and os.path.exists(source.file)
    return is_here or bool(frame.binary and any(is_within(frame.binary, each) for each in own))
