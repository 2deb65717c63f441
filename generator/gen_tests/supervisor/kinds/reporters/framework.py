"""What differs between the frameworks."""

from __future__ import annotations

import abc
import os
from typing import Protocol

from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.reporters.progress import Progress

Command = tuple[list[str], dict[str, str]]  # all of its words, and the variables to add


class Unreadable(Exception):
    """The file is not what was asked for, as when main() has chosen another reporter."""


class Reader(Protocol):
    def feed(self, data: bytes) -> None:
        """Takes what the file has grown by. Raises Unreadable."""


class Framework(abc.ABC):
    title: str
    # A pattern for the summary on the console. The group `none` says that no case ran, and `failed` that one failed.
    summary: str
    status_if_all_skip = 0
    keeps_its_console = False  # while it reports to a file
    crashes_in_exit = False  # if it reports to a file, and a case calls that
    is_asked_by_arguments = True  # which a main() of the program's own may keep from it

    def __init__(self, job: Job) -> None:
        self.job = job

    def report_file(self, rank: int) -> str:
        return os.path.join(self.job.folder, f"rank{rank}.report")

    def obstacle(self) -> str:
        """Why it cannot be asked for a report; blank if it can."""
        return ""

    @abc.abstractmethod
    def listing(self) -> Command:
        """Prints the cases, and runs none."""

    @abc.abstractmethod
    def listed_in(self, output: str) -> dict[str, int]:
        """Each case, with how many of its assertions may fail, if only the listing tells that."""

    def selectable_in(self, output: str) -> list[str]:
        """The cases within the row's own filter."""
        return list(self.listed_in(output))

    @abc.abstractmethod
    def running_only(self, cases: list[str]) -> Command: ...

    @abc.abstractmethod
    def reporting_to(self, path: str) -> Command: ...

    @abc.abstractmethod
    def reader(self, progress: Progress) -> Reader: ...
