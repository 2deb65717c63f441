"""What the supervisor says of a job afterwards."""

from __future__ import annotations

from dataclasses import field

from gen_tests.base.frozen import dataclass
from gen_tests.base.wording import some
from gen_tests.outcome import Outcome
from gen_tests.protocol import wire
from gen_tests.protocol.findings import CallsReport

WARM, COLD = "warm", "cold"


@dataclass(frozen=True)
class Case:
    id: str
    status: Outcome
    seconds: float = 0
    text: str = ""  # the traceback, or the reason for a skip


@dataclass(frozen=True)
class Stack:
    rank: int | None  # that the process is, or descends from
    title: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Result:
    """Its fields are stored in result.json, so they can be added to but not changed."""

    name: str
    status: Outcome
    cause: str = ""  # one line
    report: str = ""  # the cause in full: tracebacks, stacks, reasons
    first_rank: int | None = None
    late_ranks: list[int] = field(default_factory=list)  # those that held up the others at a timeout
    cases: list[Case] = field(default_factory=list)
    ranks: int = 1
    device: str = "none"
    notes: list[str] = field(default_factory=list)
    leaks: list[str] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)
    folder: str = ""
    calls: CallsReport | None = None  # where the ranks disagreed, or failed or hung after making calls
    judged_calls: int = 0  # collective calls and messages on which the ranks were found to agree
    unjudged: list[str] = field(default_factory=list)  # the calls that were left out, each with the reason
    rerun: str = ""  # for a failure: the command that runs just its case again
    start: str = ""  # WARM if every rank was; blank if nothing was started
    why_cold: str = ""
    strict_seed: int | None = None  # None outside strict mode
    divided: str = ""  # the cases of which it ran a part: their number and a checksum
    exit_status: int | None = None  # of the real mpiexec under gen-tests-mpiexec, if it ended by itself
    is_simulated: bool = False
    cause_names_the_rank: bool = False  # that is, the first one
    has_no_cases: bool = False  # all went well, but there should have been some
    has_sanitizer_report: bool = False
    case_failed_first: bool = False  # under gen-tests-mpiexec: before any rank exited with a status, such as a skip's
    is_untested: bool = False  # it failed before it could test anything, which is not what WILL_FAIL expects

    @property
    def ran(self) -> int:
        return len(self.cases) - self.skipped

    @property
    def skipped(self) -> int:
        return sum(case.status is Outcome.SKIPPED for case in self.cases)

    @property
    def failed(self) -> int:
        return sum(case.status is Outcome.FAILED for case in self.cases)

    @property
    def exit_code(self) -> int:
        return self.status.exit_code

    def closing_line(self) -> str:
        counts = f"{self.ran} run, {self.skipped} skipped, {self.failed} failed"
        if self.status is Outcome.PASSED and not self.cases:
            counts = "it has no cases, and ran to its end"
        ranks = "1 rank" if self.ranks == 1 else f"{self.ranks} ranks"
        start = self.start and f"{self.start} start{f' ({self.why_cold})' if self.why_cold else ''}"
        unjudged = f"not judged: {some(self.unjudged)}" if self.unjudged else ""
        strict = "" if self.strict_seed is None else f"strict, seed {self.strict_seed}"
        parts = filter(None, [counts, ranks, f"device {self.device}", start, strict, *self.notes, unjudged])
        return f"gen_tests: {self.name} {self.status}: {'; '.join(parts)}"


wire.declare(Case, Stack, Result)
