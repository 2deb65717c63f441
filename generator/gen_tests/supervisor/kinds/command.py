"""Any command line. The other kinds say how they differ from it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NoReturn, Protocol

from gen_tests.buildtree.result import Result
from gen_tests.forkserver import start as forkserver
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Inbox
from gen_tests.protocol.placement import Refusal

RunQuietly = Callable[[Job], Result | None]


class Listener(Protocol):
    """Records the events of one process that cannot record its own."""

    @property
    def variables(self) -> dict[str, str]:
        """To add to the process's environment."""

    def start(self) -> None: ...

    def finish(self, status: int) -> int:
        """The process has exited. Records all that is left, and returns the status to judge it by."""


class CommandKind:
    who = "the process"  # in messages, if it is no rank
    why_cold = "it is a command"
    is_noisy = False  # if so, a failure's cause is printed first, and then little of its output
    says_when_finished = False  # with a Finished event
    has_cases_on_every_rank = True  # if it has any
    selects_unplanned_cases = False  # if so, `--case` takes any case that has started

    def __init__(self, job: Job) -> None:
        self.job = job

    # Starting it

    def ready(self, run_quietly: RunQuietly) -> Job | Refusal:
        """The job as it is to be started, or why it cannot be. Raises InputError."""
        return adapter_for(self.job.framework).prepare(self.job, program="")

    def command_line(self) -> list[str]:
        return self.job.words

    def start(self, env: dict[str, str], own_names: Iterable[str], lifeline: int) -> NoReturn:
        """Replace this fork of the supervisor with one process of the job."""
        forkserver.start_cold(self.command_line(), env, self.why_cold)

    def listener(self, rank: int, inbox: Inbox) -> Listener | None:
        return None

    # Watching it

    def seconds_for_native_stacks(self) -> float:
        return 0

    def own_limit(self) -> float:
        """The seconds after which it may kill its test itself; 0 for never."""
        return 0

    def probe_for_cases(self) -> list[str]:
        """A command that records whether it should have had cases, if it has shown none."""
        return []

    # Judging it

    def without_cases(self, complaint: str) -> tuple[Outcome, str]:
        """The outcome and the cause, if all went well and no case ran. `complaint` says why some should have."""
        return Outcome.FAILED if complaint else Outcome.PASSED, complaint

    def how_to_choose(self, framework: str) -> str:
        return f"set the row's framework cell to {framework}"

    def case_argument(self, case: str) -> str:
        """What `--case` takes to select it."""
        return case

    def other_logs(self) -> list[str]:
        return []
