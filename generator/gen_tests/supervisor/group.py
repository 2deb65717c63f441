"""What a supervisor needs of the ranks that it watches, wherever they run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

from gen_tests.buildtree.result import Stack

if TYPE_CHECKING:
    from gen_tests.calls.collector import Update


class RankGroup(Protocol):
    """What happens to its ranks arrives in the supervisor's inbox. Their logs and events go to the job's folder."""

    @property
    def device(self) -> str:
        """What the ranks run on, for the closing line."""

    def start(self) -> None: ...

    def announce_more_output(self) -> None:
        """A group announces output once, and then not until this is called, so that a flood cannot fill the inbox."""

    def new_calls(self) -> list[Update]:
        """What has been added to the records of calls since this was last asked."""

    def stacks(self) -> list[Stack]: ...

    def kill(self, pids: set[int]) -> None:
        """Some of the processes that the test has started on this host."""

    def stop(self) -> list[str]:
        """End whatever still runs, and name what had been left behind."""
