"""One attempt at one test, as CTest has recorded it."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from gen_tests.outcome import Outcome


class Status(enum.Enum):
    PASSED = enum.auto()
    FAILED = enum.auto()
    SKIPPED = enum.auto()
    NOT_STARTED = enum.auto()
    DISABLED = enum.auto()

    @property
    def outcome(self) -> Outcome:
        if self in (Status.FAILED, Status.NOT_STARTED):
            return Outcome.FAILED
        return Outcome.PASSED if self is Status.PASSED else Outcome.SKIPPED


class Span(NamedTuple):
    """A part of a file, in bytes."""

    path: Path
    start: int
    end: int


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    index: int  # which tells tests of one name apart
    status: Status
    seconds: float
    output: Span | str
    command: str | None = None  # only the log has it
    reason: str = ""  # such as the regular expression that failed it
    ending: str = ""  # CTest's word for how it failed, such as SEGFAULT or Timeout. Its log has none
    labels: tuple[str, ...] = ()

    @property
    def supervisors_arguments(self) -> str:
        """Blank for a test that is not under our macros."""
        return (self.command or "").partition('"gen_tests.run"')[2]
