"""What a report is made of."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gen_tests.base.errors import Diagnostic
from gen_tests.outcome import Outcome

FLAKY = "flaky"
DISABLED = "disabled"


@dataclass
class Attempt:
    """The fields of a result.json, with their defaults. A plain test's attempt has no folder."""

    status: str = Outcome.FAILED
    cause: str = ""
    report: str = ""
    first_rank: int | None = None
    late_ranks: list[int] = field(default_factory=list)
    started: float | None = None
    seconds: float = 0
    timeout: float = 0
    ranks: int = 1
    device: str = ""
    devices: list[str] = field(default_factory=list)
    cases: list[dict[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    stacks: list[dict[str, Any]] = field(default_factory=list)
    calls: dict[str, Any] | None = None
    unjudged: list[str] = field(default_factory=list)
    rerun: str = ""
    folder: str = ""
    logs: list[dict[str, Any]] = field(default_factory=list)  # of one that failed: rank, title, tail, and perhaps head
    output_at: str = ""  # the file and line of a plain test's output
    start: str = ""
    why_cold: str = ""
    strict_seed: int | None = None
    divided: str = ""
    is_simulated: bool = False
    cause_names_the_rank: bool = False
    has_sanitizer_report: bool = False
    is_untested: bool = False
    is_judged_by_ctest: bool = False  # its status and cause are CTest's, and no supervisor's

    @property
    def has_failed(self) -> bool:
        return self.status not in (Outcome.PASSED, Outcome.SKIPPED)

    @property
    def could_not_start(self) -> bool:
        """The supervisor has refused it, such as for too few devices."""
        return self.is_untested and not self.start

    @property
    def disagreement(self) -> dict[str, Any] | None:
        """Of the ranks, about a collective call."""
        return self.calls.get("disagreement") if self.calls else None


class PastRun(NamedTuple):
    time: float
    status: str  # passed, flaky, failed or timed out
    seconds: float


@dataclass(frozen=True)
class PartOfRow:
    row: str  # the name that its parts share
    number: int
    total: int


@dataclass
class Test:
    __test__ = False

    name: str
    build: str
    attempts: list[Attempt]
    labels: list[str] = field(default_factory=list)
    owner: str = ""
    notes: str = ""
    disabled: bool = False
    command: list[str] = field(default_factory=list)  # of a row that runs a program
    earlier: list[PastRun] = field(default_factory=list)  # from the history, oldest first, without skips
    has_gaps: bool = False  # of its earlier runs, the history has only those that were reported
    part: PartOfRow | None = None
    parts: list[Test] = field(default_factory=list)  # of one that stands for all the parts of a row

    @property
    def last(self) -> Attempt:
        return self.attempts[-1]

    @property
    def status(self) -> str:
        is_flaky = self.last.status == Outcome.PASSED and any(attempt.has_failed for attempt in self.attempts)
        return FLAKY if is_flaky else self.last.status

    @property
    def shown_status(self) -> str:
        """Programs that read the JSON know a disabled test as a skipped one."""
        return DISABLED if self.disabled else self.status

    @property
    def failed_attempts(self) -> list[tuple[int, Attempt]]:
        """Each with its number, from 1."""
        return [(number, attempt) for number, attempt in enumerate(self.attempts, 1) if attempt.has_failed]

    @property
    def telling(self) -> Attempt:
        """The attempt to look at: the last one that failed, if any did."""
        return next((attempt for attempt in reversed(self.attempts) if attempt.has_failed), self.last)


@dataclass
class Run:
    build: str
    id: str = ""
    host: str = ""
    started: float | None = None
    devices: list[str] = field(default_factory=list)
    shard: dict[str, Any] | None = None
    tests: list[Test] = field(default_factory=list)


@dataclass
class Report:
    runs: list[Run]
    problems: list[str]  # with the run as a whole, such as a missing shard
    damage: list[Diagnostic] = field(default_factory=list)  # the problems that are files which cannot be read

    @property
    def tests(self) -> list[Test]:
        return [test for run in self.runs for test in run.tests]

    @property
    def simulated(self) -> list[Test]:
        return [test for test in self.tests if test.last.is_simulated]

    @property
    def strict(self) -> list[Test]:
        return [test for test in self.tests if test.last.strict_seed is not None]

    @property
    def is_green(self) -> bool:
        return not self.problems and not any(test.last.has_failed for test in self.tests)
