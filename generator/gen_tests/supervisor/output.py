"""Printing a job's logs and its report: each line with its rank, in bounded memory."""

from __future__ import annotations

import contextlib
import os

from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.table import kind_of

_CHUNK = 2**16


def say(text: str | bytes) -> None:
    """Print without a buffer, which forks would repeat. A reader that has gone must not stop the clean-up."""
    data = text if isinstance(text, bytes) else f"{text}\n".encode(errors="backslashreplace")
    with contextlib.suppress(OSError):
        while data:
            data = data[os.write(1, data) :]


def renaming(job: Job) -> tuple[str, str]:
    """Tracebacks should name the sources, not their copies in a working directory."""
    return f'File "{job.env.get(variables.MIRROR, "")}/', 'File "/'


def print_refusal(result: Result) -> None:
    say(f"gen_tests: {result.report}")
    say(result.closing_line())


class Printer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._logs = [
            self._follow(paths.log_file(job.folder, rank), f"[rank {rank}] " if job.ranks else "")
            for rank in range(job.processes)
        ]

    def follow_too(self, folder: str, rank: int) -> None:
        """A rank that the test has started itself."""
        self._logs.append(self._follow(paths.log_file(folder, rank), f"[rank {rank}] "))

    def print_seen(self) -> bool:
        """Returns whether there is more to come."""
        has_grown = [log.print_seen() for log in self._logs]
        return any(has_grown)

    def print_ending(self, result: Result, reruns: list[str]) -> None:
        # The cause comes before the noise of ranks or of a launcher. One process has told its story in order.
        cause_is_first = self._job.ranks > 0 or kind_of(self._job).is_noisy
        if result.report and cause_is_first:
            say(f"gen_tests: {result.report}")
        others = [self._follow(path, f"[{os.path.basename(path)}] ") for path in kind_of(self._job).other_logs()]
        for log in (*self._logs, *others):
            log.print_rest()
        if result.report and not cause_is_first:
            say(f"gen_tests: {result.report}")
        for leak in result.leaks:
            say(f"gen_tests: {leak}")
        if result.status in (Outcome.FAILED, Outcome.TIMED_OUT):
            say(f"gen_tests: the logs are in {self._job.folder}")
        for command in reruns:
            say(f"gen_tests: rerun: {command}")
        say(result.closing_line())

    def _follow(self, path: str, prefix: str) -> LogFollower:
        return LogFollower(path, prefix, self._job.most_output, renaming(self._job))


class LogFollower:
    """Follows one log. Of one longer than `most` bytes, it prints the beginning and the end."""

    def __init__(self, path: str, prefix: str, most: int, renamed: tuple[str, str]) -> None:
        self._path, self._prefix, self._most = path, prefix.encode(), most
        self._old_name, self._new_name = map(os.fsencode, renamed)
        self._printed = 0
        self._seen = 0

    def print_seen(self) -> bool:
        """Print what had arrived by the previous call, and return whether more has arrived since.

        The delay lets the report of a dead rank come before its peers' complaints about it.
        """
        self._print_up_to(min(self._seen, self._most or self._seen), whole_lines=True)
        earlier, self._seen = self._seen, self._size()
        return self._seen > earlier

    def print_rest(self) -> None:
        size = self._size()
        ending = self._most // 8
        if self._most and size > self._most + ending:
            self._print_up_to(self._most, whole_lines=True)
            say(f"gen_tests: {size - ending - self._printed} more bytes are in {self._path}")
            self._printed = size - ending
        self._print_up_to(size, whole_lines=False)

    def _size(self) -> int:
        try:
            return os.path.getsize(self._path)
        except OSError:
            return 0

    def _print_up_to(self, end: int, whole_lines: bool) -> None:
        while self._printed < end:
            with open(self._path, "rb") as file:
                file.seek(self._printed)
                chunk = file.read(min(_CHUNK, end - self._printed))
            length = chunk.rfind(b"\n") + 1
            if not chunk or (not length and whole_lines and len(chunk) < _CHUNK):
                return
            self._printed += length or len(chunk)
            lines = (chunk[: length - 1] if length else chunk).replace(self._old_name, self._new_name)
            say(self._prefix + lines.replace(b"\n", b"\n" + self._prefix) + b"\n")
