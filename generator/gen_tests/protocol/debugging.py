"""What a stopped process and the user's terminal say to each other, and how supervisors learn to wait for them.

The terminal's side listens in a private folder, which the environment names. A process connects each time it stops.
"""

from __future__ import annotations

import math
import os
import time

from gen_tests.base.files import write_atomically
from gen_tests.base.frozen import dataclass
from gen_tests.base.reading import text_or_blank
from gen_tests.protocol import wire

# For those whose limit cannot wait. The supervisor keeps the real one.
SECONDS_OF_NO_LIMIT = 10_000_000


def socket_in(folder: str) -> str:
    return os.path.join(folder, "socket")


@dataclass(frozen=True, kw_only=True)
class Stopped:
    """The first message of a connection."""

    rank: int | None
    thread: str  # the same for each stop of one thread of one process
    has_failed: bool  # or else it is at a breakpoint


@dataclass(frozen=True)
class Admitted:
    """The answer. If it is yes, the supervisors are already waiting."""

    yes: bool


@dataclass(frozen=True)
class Printed:
    text: str


@dataclass(frozen=True)
class Asked:
    prompt: str


@dataclass(frozen=True)
class Typed:
    line: str | None  # None for Ctrl-D


@dataclass(frozen=True, kw_only=True)
class Resumed:
    """The last message of a connection."""

    is_stepping: bool = False
    has_quit: bool = False


@dataclass(frozen=True, kw_only=True)
class Pause:
    """The time spent in debuggers. Moments are on time.monotonic(), which a machine's processes share."""

    earlier_seconds: float = 0
    began: float = 0
    ends: float = 0

    def is_on(self) -> bool:
        return time.monotonic() < self.ends

    def seconds(self) -> float:
        return self.earlier_seconds + min(time.monotonic(), self.ends) - self.began

    def lasting(self, seconds: float = math.inf) -> Pause:
        now = time.monotonic()
        return Pause(earlier_seconds=self.seconds(), began=now, ends=now + seconds)

    @staticmethod
    def read(folder: str) -> Pause:
        """`folder` is blank for a test that has no terminal."""
        text = folder and text_or_blank(os.path.join(folder, "pause"))
        return wire.decode(text, Pause) if text else Pause()

    def write(self, folder: str) -> None:
        write_atomically({os.path.join(folder, "pause"): wire.encode(self)}, durable=False)


wire.declare(Stopped, Admitted, Printed, Asked, Typed, Resumed, Pause)
