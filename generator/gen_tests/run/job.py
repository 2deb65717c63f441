"""What the supervisor is asked to run, and what it says afterwards. Both travel as JSON."""

from __future__ import annotations

import json

from gen_tests.errors import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_OK, EXIT_SKIPPED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULES, SCRIPT, COMMAND = "modules", "script", "command"
PASSED, FAILED, SKIPPED, TIMED_OUT, INTERRUPTED = "passed", "failed", "skipped", "timed out", "interrupted"


class Record:
    """Fields are the class's attributes, which also give the defaults. Lists and dicts are never changed in place."""

    def __init__(self, **fields: Any) -> None:
        self.__dict__.update(fields)

    def to_json(self) -> str:
        return json.dumps(self.__dict__)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.__dict__})"


class Job(Record):
    name: str = ""
    kind: str = COMMAND
    words: list[str] = []  # the modules, the script and its arguments, or the command line
    ranks: int = 0  # 0: one process that is no rank
    nodes: int = 1
    env: dict[str, str] = {}  # the whole environment, but for what differs by rank
    cwd: str = ""
    source: str = ""  # the folder that `cwd` mirrors
    folder: str = ""  # for logs and events
    temporary: bool = False  # remove `folder` unless the job fails
    num_port: int = 1
    devices: list[str] = []
    selector: str = ""  # the variable that gives a rank its device; blank on the CPU
    device: str = "cpu"  # for the closing line
    need: dict[str, Any] = {}  # with several nodes, each host meets the need for devices itself
    timeout: float = 0  # as the user stated it
    deadline: float = 0  # on time.monotonic(); 0 for none
    test_file: str = ""  # a file whose tests, if it has any, the job is expected to run
    live: bool = True  # print output as it comes
    most_output: int = 0  # bytes to print of each log; 0 for all

    @property
    def processes(self) -> int:
        return max(self.ranks, 1)


class Result(Record):
    name: str = ""
    status: str = FAILED
    cause: str = ""  # one line
    report: str = ""  # the cause in full: tracebacks, stacks, reasons
    first_rank: int | None = None
    cases: list[dict[str, Any]] = []  # id, status, seconds, text
    ranks: int = 1
    device: str = "cpu"
    notes: list[str] = []
    leaks: list[str] = []
    stacks: list[dict[str, Any]] = []  # rank, title, text
    folder: str = ""

    @property
    def ran(self) -> int:
        return len(self.cases) - self.skipped

    @property
    def skipped(self) -> int:
        return sum(case["status"] == SKIPPED for case in self.cases)

    @property
    def failed(self) -> int:
        return sum(case["status"] == FAILED for case in self.cases)

    @property
    def exit_code(self) -> int:
        return {PASSED: EXIT_OK, SKIPPED: EXIT_SKIPPED, INTERRUPTED: EXIT_INTERRUPTED}.get(self.status, EXIT_FAILED)

    def closing_line(self) -> str:
        counts = f"{self.ran} run, {self.skipped} skipped, {self.failed} failed"
        parts = [counts, f"{self.ranks} rank{'s' * (self.ranks != 1)}", f"device {self.device}", *self.notes]
        return f"gen_tests: {self.name} {self.status}: {'; '.join(parts)}"
