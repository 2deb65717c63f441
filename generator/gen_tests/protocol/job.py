"""What the supervisor is asked to run."""

from __future__ import annotations

import enum
from dataclasses import field

from gen_tests.base.frozen import dataclass
from gen_tests.protocol import wire
from gen_tests.protocol.placement import Need, Placement


class JobKind(enum.Enum):
    """Each has a class in supervisor/kinds/, which holds all that differs between them."""

    MODULES = "modules"  # the cases of Python modules
    SCRIPT = "script"  # a Python script and its arguments
    LAUNCHER = "launcher"  # a row's .sh launcher
    PROGRAM = "program"  # a row's command, which may be a binary with cases
    COMMAND = "command"  # any other command line


@dataclass(frozen=True, kw_only=True)
class Job:
    name: str
    kind: JobKind
    words: list[str]  # the modules, the script and its arguments, or the command line
    # Of a program that will report its cases through a file: each, with how many of its assertions may fail.
    listed_cases: dict[str, int] = field(default_factory=dict)
    framework: str = ""  # blank for the default
    ranks: int = 0  # 0: one process that is no rank
    starter_options: list[str] = field(default_factory=list)  # the project's own, under gen-tests-mpiexec
    nodes: int = 1
    num_port: int = 1
    need: Need = field(default_factory=Need)  # on each host
    placement: Placement = field(default_factory=Placement)  # with several nodes, each host finds its own
    env: dict[str, str] = field(default_factory=dict)  # all but what placement, ports and ranks add
    preloads: list[str] = field(default_factory=list)  # libraries of ours, for its processes alone
    if_unrecorded: str = ""  # what is not judged, and why, should no rank keep a record of its calls
    has_no_case_to_list: bool = False  # asked for its cases, it has ended well without listing or beginning any
    output_is_judged: bool = False  # by a pattern or a script, so that no reporter may stand in for it
    cwd: str = ""
    source: str = ""  # the list's folder, for which `cwd` usually stands
    binary: str = ""  # of a row's job: the folder of the build tree in which CMake has registered it
    folder: str = ""  # for logs and events
    timeout: float = 0  # as the user stated it
    deadline: float = 0  # on time.monotonic(); 0 for none
    rerun: str = ""  # the command with which a user runs the test again
    prints_live: bool = True
    most_output: int = 0  # bytes to print of each log; 0 for all

    @property
    def processes(self) -> int:
        return max(self.ranks, 1)

    @property
    def is_drop_in(self) -> bool:
        """Whether its streams, its end and its exit status are to be those that the framework's starter gives it."""
        return bool(self.starter_options)

    @property
    def ranks_per_host(self) -> int:
        return self.ranks // self.nodes


wire.declare(JobKind, Job)
