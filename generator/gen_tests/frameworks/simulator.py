"""The part of an adapter whose framework's CPU build can be told that it has GPUs."""

from __future__ import annotations

import abc
from collections.abc import Callable, Mapping

from gen_tests.base.frozen import dataclass


@dataclass(frozen=True)
class OwnRank:
    """A rank that a test starts itself."""

    rank: int
    world_size: int
    meeting: str  # the same for ranks that meet


@dataclass(frozen=True)
class LauncherRequest:
    """What the framework's own launcher is asked to do."""

    script: str
    args: list[str]
    gpus: list[str]  # one for each rank; none means all that are visible
    log_stem: str  # a rank's number completes the path of its log


class Simulator(abc.ABC):
    @abc.abstractmethod
    def begin(self) -> None:
        """Called at the start of every Python below the test, before the framework's import."""

    @abc.abstractmethod
    def own_rank_in(self, env: Mapping[str, str]) -> OwnRank | None:
        """The rank that a process with these variables is, if it is one."""

    @abc.abstractmethod
    def request_in(self, command_line: list[str]) -> LauncherRequest | None:
        """What a Python's command line asks of the launcher. None for another command, or options unknown to us."""

    @abc.abstractmethod
    def watch_spawn(
        self,
        prepare: Callable[[dict[str, str], str], object],
        started: Callable[[dict[str, str], int], None],
        in_child: Callable[[], None],
    ) -> None:
        """Follow the framework's own function for starting ranks. Called once the framework is imported.

        `prepare` gets each rank's variables, to add to, and the function's name. `started` gets them and the rank's
        pid. `in_child` runs in the rank once they are set.
        """

    @abc.abstractmethod
    def lack_in(self, error: str) -> str:
        """What an error says that only a real GPU has; blank for any other error."""
