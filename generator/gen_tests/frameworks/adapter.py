"""The questions that the runner asks of a framework. An adapter can be imported without its framework."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from gen_tests.base.frozen import dataclass
from gen_tests.frameworks.simulator import Simulator
from gen_tests.frameworks.starter import Starter
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal

if TYPE_CHECKING:
    from gen_tests.frameworks.habits import Habits


@dataclass(frozen=True)
class Seat:
    """Where one rank sits among the others."""

    rank: int
    local_rank: int  # on its host
    endpoints: list[str]  # address:port of every rank


class Adapter:
    """The answers here are those for a framework that needs nothing."""

    name = ""  # in the framework column
    title = "this framework"  # in messages
    nicknames: tuple[str, ...] = ()  # for "did you mean"
    package = ""  # what a test imports
    rank_variable = ""  # in which the framework's own launcher tells a process its rank; or several, with spaces
    launcher_marks: tuple[str, ...] = ()  # for each of its launchers, the variables that show it has started a process
    stale_variables: tuple[str, ...] = ()  # left by an enclosing job, they would send our ranks to its rendezvous
    stale_prefixes: tuple[str, ...] = ()
    read_natively: tuple[str, ...] = ()  # the prefixes of variables that its native code reads at the import
    switches: tuple[str, ...] = ()  # variables of its own that the command to rerun a test has to repeat
    device_queries = ""  # a pattern for the names of its functions that ask about the machine or the build
    launcher_margin = 0  # its own .sh launchers kill their test this many seconds before TEST_TIMEOUT
    without_launcher = ""  # a pattern for the errors of a module that expects to be a rank, and is none
    why_alone = ""  # the cause and the remedy, if ranks that were started for it are each a world of one
    starter: Starter | None = None
    simulator: Simulator | None = None

    @property
    def can_simulate(self) -> bool:
        return self.simulator is not None

    def habits(self) -> Habits | None:
        """What `adopt` can recognise of it."""
        return None

    # Before a job starts

    def vendors(self, env: Mapping[str, str]) -> list[str] | None:
        """Whose devices the installed build can use, found without importing it. None for anyone's."""
        return None

    def why_ranks_stay_on_cpu(self, env: Mapping[str, str]) -> str:
        """The setting by which a job asks for that, if it does."""
        return ""

    def prepare(self, job: Job, program: str) -> Job | Refusal:
        """The job with all that it needs of the installation, or what is missing. `program` is a row's command's."""
        return job

    def is_used_by(self, program: str, job: Job) -> bool:
        """Whether a compiled program is known to expect this framework's ranks."""
        return False

    def module_variables(self, names: list[str]) -> dict[str, str]:
        """What the framework's own test runner would set for a row with these names."""
        return {}

    def job_variables(self, job: Job) -> dict[str, str]:
        """For every process of a job that has its placement."""
        return {}

    def rank_variables(self, job: Job, seat: Seat) -> dict[str, str]:
        return {}

    def may_preload(self, job: Job) -> bool:
        """Whether the job's ranks can be forks of a process that has imported the package."""
        return False

    def shared_helpers(self, source: str) -> list[str]:
        """The folders that tests import from, if they lie in the framework's own sources, whose top is `source`."""
        return []

    def choose_sources(self, job: Job, source: str, cache: str) -> Job:
        """A row's job, set to take the framework's Python from `source` if it asks for that. Raises InputError.

        `cache` is a folder for what later tests of the build tree can use again.
        """
        return job

    # In a Python below the test

    def import_from(self, checkout: str) -> None:
        """Called at the start, with the value that `choose_sources` has given to the variable CHECKOUT."""

    def around_module(self, name: str) -> AbstractContextManager[None]:
        """What the framework's own test runner would set up for a row's module."""
        return nullcontext()

    def adapt(self, is_rank: bool) -> None:
        """Called once the package is imported. `is_rank` is false in a process that the test started itself.

        This may be a warm parent, so it must read no rank variable, start no thread and open no connection.
        """

    def after_fork(self) -> None:
        """In a rank forked from a warm parent: do what the import would have done had it known the rank."""

    # Afterwards

    def is_lost_peer(self, error: str) -> bool:
        """Whether an error only says that another rank has gone."""
        return False
