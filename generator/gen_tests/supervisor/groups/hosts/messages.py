"""What the head and an agent say to each other, besides the messages that the agent passes on from its ranks."""

from __future__ import annotations

from gen_tests.base.frozen import dataclass
from gen_tests.buildtree.result import Stack
from gen_tests.protocol import wire
from gen_tests.protocol.events import Recorded
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Placement, Refusal

# From the head


@dataclass(frozen=True)
class Prepare:
    job: Job
    address: str  # by which the other hosts reach this one
    ranks: list[int]
    answers_to_its_starter: bool  # as under mpiexec, which has told it of its one rank, and goes by its exit


@dataclass(frozen=True)
class LeasePorts:
    first: int  # 0 for any


@dataclass(frozen=True)
class Start:
    first_port: int
    endpoints: list[str]
    on_cpu: bool  # because some host has too few devices


@dataclass(frozen=True)
class Stop:
    pass


# From an agent


@dataclass(frozen=True)
class Hello:
    index: int
    host: str
    clock: float


@dataclass(frozen=True)
class Prepared:
    placement: Placement | Refusal


@dataclass(frozen=True)
class Leased:
    first: int  # 0 if the ports that were asked for are taken


@dataclass(frozen=True)
class Log:
    rank: int
    data: str  # bytes, as Latin-1


@dataclass(frozen=True)
class Events:
    recorded: list[Recorded]


@dataclass(frozen=True)
class Calls:
    updates: str  # as `calls.collector.pack` writes them


@dataclass(frozen=True)
class Stacks:
    stacks: list[Stack]


@dataclass(frozen=True)
class Dismissed:
    """The framework's own starter wants the job to end."""


@dataclass(frozen=True)
class AgentStopped:
    leaks: list[str]


wire.declare(
    Prepare, LeasePorts, Start, Stop, Hello, Prepared, Leased, Log, Events, Calls, Stacks, Dismissed, AgentStopped
)
