"""The part of an adapter whose ranks find one another only if the framework's own program starts them."""

from __future__ import annotations

import abc

from gen_tests.base.frozen import dataclass
from gen_tests.protocol.job import Job


@dataclass(frozen=True)
class StartCommand:
    """How to start copies of a command line, which is put after the words."""

    words: list[str]
    env: dict[str, str]


@dataclass(frozen=True)
class Blame:
    rank: int
    text: str


class Starter(abc.ABC):
    @abc.abstractmethod
    def command(self, job: Job, hosts: list[str], passed_on: str) -> StartCommand:
        """One copy for each rank, host by host. Without `hosts`, a scheduler names them.

        The variable `passed_on` must reach every copy.
        """

    @abc.abstractmethod
    def who_ended_the_job(self, logs: list[str], left: list[int]) -> Blame | None:
        """From the starter's log and the ranks'. `left` are the ranks that had exited with status 0, in order."""
