"""The part of an adapter whose framework's CPU build can be told that it has GPUs."""

from __future__ import annotations

import abc
from collections.abc import Mapping

from gen_tests.base.frozen import dataclass
from gen_tests.base.tracebacks import last_error
from gen_tests.resources.simulated import LACK_PREFIX


@dataclass(frozen=True)
class OwnRank:
    """A rank that a test starts itself."""

    rank: int
    world_size: int
    address: str  # the same for ranks that meet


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
    def lack_in(self, error: str) -> str:
        """What an error says that only a real GPU has; blank for any other error."""

    def reason_to_skip(self, traceback: str) -> str:
        """Blank unless it ends in a lack. One that is met in the clean-up after a failed check excuses nothing."""
        *earlier, last = map(last_error, traceback.split("During handling of the above exception"))
        if any(error.startswith(("AssertionError", "assert ")) and not self.lack_in(error) for error in earlier):
            return ""
        return f"{LACK_PREFIX}{name}" if (name := self.lack_in(last)) else ""
