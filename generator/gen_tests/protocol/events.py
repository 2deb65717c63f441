"""What a test's processes tell their supervisor. Each event is a line that is appended to one file."""

from __future__ import annotations

import os
from typing import get_args

from gen_tests.base.files import PathLike
from gen_tests.base.frozen import dataclass
from gen_tests.outcome import Outcome
from gen_tests.protocol import wire
from gen_tests.protocol.findings import CallsReport

# The probe for missing cases prints this. Its exit status may be lost, since the supervisor reaps any child that ends.
PROBE_IS_DONE = b"gen_tests: the probe is done\n"


@dataclass(frozen=True)
class RankStarted:
    why_cold: str  # blank for a warm start


@dataclass(frozen=True)
class PeakMemory:
    """Of a warm rank that was killed. Its supervisor sees only the stand-in's."""

    size: int


@dataclass(frozen=True)
class Planned:
    """The cases that this process is about to run, in order. One that never ends is a failure."""

    cases: list[str]


@dataclass(frozen=True)
class Divided:
    """A rank has divided a module's cases into parts."""

    cases: str  # their number and a checksum, which all ranks and parts must agree on


@dataclass(frozen=True)
class CaseStarted:
    case: str


@dataclass(frozen=True)
class CaseOutcome:
    """A case may have several, as with subtests, and the worst counts. So may a class or a module that never began."""

    case: str
    outcome: Outcome
    text: str = ""
    seconds: float = 0
    inner_rank: int | None = None  # the rank that failed first, if ranks that the case started are what failed
    guard: str = ""  # the place through which a case that passed has left without checking anything
    left_it_to_workers: bool = False  # a case that passed has only started processes, and checked how they exited
    cause: str = ""  # one line, if it is not the text's last error


@dataclass(frozen=True)
class CaseEnded:
    case: str


@dataclass(frozen=True)
class Crashed:
    """A failure outside any case."""

    during: str
    text: str
    inner_rank: int | None = None
    cause: str = ""


@dataclass(frozen=True)
class Faulted:
    """The last fatal signal that a compiled program got. A handler of its own may have caught it."""

    signal: int
    frames: list[str]  # as native/witness_faults.h writes them


@dataclass(frozen=True)
class Unwitnessed:
    """A crash of this job's program will have no stack."""

    why: str


@dataclass(frozen=True)
class SanitizerLoaded:
    """A Python rank has a sanitizer's runtime in it."""


@dataclass(frozen=True)
class SanitizerReported:
    text: str
    rank: int | None  # None without ranks, or if it is not known
    case: str = ""
    file: str = ""  # if log_path has sent it there


@dataclass(frozen=True)
class Unrun:
    """There should have been cases, and none ran. It counts only if no other process ran any.

    A rank's last word stands, and blank text takes back what it said before.
    """

    text: str


@dataclass(frozen=True)
class Finished:
    """A rank has been through all of its modules."""


@dataclass(frozen=True)
class Note:
    """A phrase for the closing line."""

    text: str


@dataclass(frozen=True)
class Unjudged:
    """Calls that the check of calls leaves out, and why."""

    text: str


@dataclass(frozen=True)
class Hazard:
    """In strict mode: an asynchronous call was misused. Here and below, `rank` is that in the call's own world."""

    rank: int
    text: str
    seconds_ago: float  # when the call was made


@dataclass(frozen=True)
class Poisoned:
    """In strict mode: this call's output is poisoned until its wait."""

    call: str


@dataclass(frozen=True)
class NonFinite:
    """In strict mode: a rank has brought a NaN or an infinity into a call."""

    rank: int
    what: str
    call: str


@dataclass(frozen=True)
class Weights:
    """In strict mode: one rank's replica of a data-parallel model."""

    rank: int
    ranks: int  # how many have one
    key: str  # the same on them all
    title: str
    checksums: dict[str, str]  # each after its dtype; none if they may rightly differ
    before_loading: dict[str, str]  # the same, if a loaded state has since replaced the weights
    has_stepped: bool
    unused: list[str] | None  # in its first shared backward, if the ranks must agree on that


@dataclass(frozen=True)
class Drawn:
    """A picture of a failure. The report shows it if the case does fail."""

    case: str
    title: str
    svg: str


@dataclass(frozen=True)
class Launched:
    """A launch() inside the test has ended."""

    ranks: int
    device: str
    leaks: list[str]
    calls: CallsReport | None = None
    judged_calls: int = 0


@dataclass(frozen=True)
class DeviceWanted:
    """A test that is on the CPU for want of devices has asked its framework for one."""

    reason: str  # why it has none
    error: str = ""  # the last line of what the framework has then raised


@dataclass(frozen=True)
class WorldSeen:
    """How many ranks a framework sees in this process. 0 says only that the process has imported it."""

    framework: str
    size: int


@dataclass(frozen=True)
class OwnRankStarted:
    """A process below the test is a rank. Those of one world share a folder for their logs and events."""

    folder: str
    name: str  # of its script, if it has one
    world_size: int
    rank: int
    pid: int


@dataclass(frozen=True)
class OwnRankExited:
    folder: str
    rank: int
    status: int


@dataclass(frozen=True)
class OwnRanksEnded:
    """Ranks that a test started itself have been judged."""

    name: str
    began: float
    outcome: Outcome
    cause: str
    report: str
    first_rank: int | None
    lack: str = ""  # the reason, if simulated GPUs have cost them a case


@dataclass(frozen=True)
class WorkerStarted:
    """A child of multiprocessing has begun on its target, or on a pool's task."""


@dataclass(frozen=True)
class WorkerLeft:
    """A worker has left through a guard, without checking anything."""

    guard: str
    ran_the_case: bool  # what it ran was the case's own function, as under PyTorch's MultiProcessTestCase


Event = (
    RankStarted
    | PeakMemory
    | Planned
    | Divided
    | CaseStarted
    | CaseOutcome
    | CaseEnded
    | Crashed
    | Faulted
    | Unwitnessed
    | SanitizerLoaded
    | SanitizerReported
    | Unrun
    | Finished
    | Note
    | Unjudged
    | Hazard
    | Poisoned
    | NonFinite
    | Weights
    | Drawn
    | Launched
    | DeviceWanted
    | WorldSeen
    | OwnRankStarted
    | OwnRankExited
    | OwnRanksEnded
    | WorkerStarted
    | WorkerLeft
)


@dataclass(frozen=True)
class Recorded:
    rank: int
    pid: int
    time: float
    event: Event


wire.declare(Recorded, *get_args(Event))


def file_in(folder: PathLike) -> str:
    return os.path.join(folder, "events.jsonl")


def is_failure(event: Event) -> bool:
    return isinstance(event, Crashed) or (isinstance(event, CaseOutcome) and event.outcome is Outcome.FAILED)


class EventLog:
    """Reads a job's events while they are being written."""

    def __init__(self, folder: str) -> None:
        self._path = file_in(folder)
        self._position = 0
        self._recorded: list[Recorded] = []
        self.has_bad_line = self._has_unfinished_line = False

    @property
    def is_torn(self) -> bool:
        """Whether an event has been lost. While processes write, the last line may only be on its way."""
        return self.has_bad_line or self._has_unfinished_line

    def read_new(self) -> list[Recorded]:
        try:
            with open(self._path, "rb") as file:
                file.seek(self._position)
                data = file.read()
        except FileNotFoundError:
            return []
        whole_lines = data[: data.rfind(b"\n") + 1]
        self._position += len(whole_lines)
        self._has_unfinished_line = len(whole_lines) < len(data)
        new = []
        for line in whole_lines.splitlines():
            try:
                new.append(wire.decode(line, Recorded))
            except ValueError:
                self.has_bad_line = True
        self._recorded += new
        return new

    def read_all(self) -> list[Recorded]:
        self.read_new()
        return list(self._recorded)
