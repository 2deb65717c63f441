"""All that a job is judged by."""

from __future__ import annotations

from collections import Counter
from dataclasses import field, replace
from typing import NamedTuple

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.base.frozen import dataclass
from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Stack
from gen_tests.protocol.events import CaseEnded, CaseStarted, Planned, Recorded, SanitizerReported, Unrun, is_failure
from gen_tests.protocol.findings import CallsReport
from gen_tests.protocol.messages import CutShort, Exited

_BYTES_OF_LAST_OUTPUT = 6000


@dataclass(frozen=True)
class Sighting:
    """Where the ranks of a world were when one of them failed."""

    time: float
    calls: CallsReport | None
    stacks: list[Stack]


@dataclass(frozen=True, kw_only=True)
class OwnWorld:
    """Ranks that the test has started itself."""

    name: str  # of their script, if they have one
    size: int
    ranks: frozenset[int]  # those that were started
    began: float
    cases_process: int = 0  # the pid of the one whose case started them, if that is known
    recorded: list[Recorded] = field(default_factory=list)
    exits: list[Exited] = field(default_factory=list)
    last_output: dict[int, str] = field(default_factory=dict)
    sightings: list[Sighting] = field(default_factory=list)


class Crash(NamedTuple):
    signal: int
    cause: str  # one line
    stack: str
    has_a_line: bool  # of the user's


class SanitizerFinding(NamedTuple):
    reported: SanitizerReported
    tool: str
    cause: str  # one line
    is_leak: bool


@dataclass(frozen=True, kw_only=True)
class Evidence:
    recorded: list[Recorded] = field(default_factory=list)
    exits: list[Exited] = field(default_factory=list)  # of the ranks that ended by themselves
    last_output: dict[int, str] = field(default_factory=dict)  # of each of those
    cut_short: CutShort | None = None
    stacks: list[Stack] = field(default_factory=list)
    device: str = "cpu"
    calls: CallsReport | None = None
    judged_calls: int = 0
    unjudged: list[str] = field(default_factory=list)  # as far as the records of calls show
    is_torn: bool = False  # some event could not be read
    memory_limit: int = 0  # the cgroup's, if a process has been killed for it
    own_worlds: list[OwnWorld] = field(default_factory=list)
    crashes: dict[int, Crash] = field(default_factory=dict)  # of compiled programs, by rank
    sanitizer_findings: list[SanitizerFinding] = field(default_factory=list)


def with_failures_excused(evidence: Evidence) -> Evidence:
    """Call it when a failure has become a skip. If none is left, the status 1 only repeats that one."""
    if any(is_failure(each.event) for each in evidence.recorded):
        return evidence
    exits = [replace(each, status=EXIT_OK) if each.status == EXIT_FAILED else each for each in evidence.exits]
    return replace(evidence, exits=exits)


def last_output_of(folder: str, exits: list[Exited]) -> dict[int, str]:
    return {ended.rank: tail(paths.log_file(folder, ended.rank), _BYTES_OF_LAST_OUTPUT) for ended in exits}


def open_cases(recorded: list[Recorded]) -> dict[tuple[int, int], str]:
    """The case that each process began and did not end, by rank and pid."""
    running = {}
    for each in recorded:
        if isinstance(each.event, CaseStarted):
            running[each.rank, each.pid] = each.event.case
        elif isinstance(each.event, CaseEnded):
            running.pop((each.rank, each.pid), None)
    return running


def unended_cases(recorded: list[Recorded]) -> list[str]:
    """Those that a rank has planned more often than it has ended them. One of its processes may plan for others."""
    due: Counter[tuple[int, str]] = Counter()
    for each in recorded:
        if isinstance(each.event, Planned):
            due.update((each.rank, case) for case in each.event.cases)
        elif isinstance(each.event, CaseEnded):
            due[each.rank, each.event.case] -= 1
    return list(dict.fromkeys(case for (_, case), count in due.items() if count > 0))


def why_none_ran(recorded: list[Recorded]) -> str:
    """Blank unless some rank's last word is that there should have been cases."""
    last_words = {each.rank: each.event.text for each in recorded if isinstance(each.event, Unrun)}
    return next(filter(None, last_words.values()), "")
