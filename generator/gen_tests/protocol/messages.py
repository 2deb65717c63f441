"""What wakes a supervisor."""

from __future__ import annotations

import enum
from queue import SimpleQueue

from gen_tests.base.frozen import dataclass
from gen_tests.outcome import Outcome
from gen_tests.protocol import wire


@dataclass(frozen=True)
class Exited:
    rank: int
    status: int  # negative for a signal
    time: float
    peak_bytes: int = 0  # of memory


@dataclass(frozen=True)
class CutShort:
    """The job cannot go on, for a reason outside its ranks."""

    outcome: Outcome
    cause: str
    first_rank: int | None = None
    time: float = 0  # of a timeout


class Nudge(enum.Enum):
    FAILURE = "a rank has recorded a failure"
    OUTPUT = "a log has grown"
    STACKS = "another host's supervisor wants the stacks"


Message = Exited | CutShort | Nudge
Inbox = SimpleQueue[Message]


wire.declare(Exited, CutShort, Nudge)
