"""Printing a job's logs and its report: each line with its rank, in bounded memory."""

from __future__ import annotations

import contextlib
import os

from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.table import kind_of

_CHUNK = 2**16
_MOST_AFTER_A_FAILURE = 3000  # bytes of each log of a launcher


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
        self._of_own_ranks: dict[str, list[LogFollower]] = {}

    def follow_too(self, folder: str, rank: int) -> None:
        """A rank that the test has started itself."""
        self._of_own_ranks.setdefault(folder, []).append(self._follow(paths.log_file(folder, rank), f"[rank {rank}] "))

    def finish(self, folder: str) -> None:
        """The ranks of that world have all ended. A test may start thousands."""
        if self._job.prints_live:
            for log in self._of_own_ranks.pop(folder, ()):
                log.print_rest()

    def print_seen(self) -> bool:
        """Returns whether there is more to come."""
        has_grown = [log.print_seen() for log in self._all_logs()]
        return any(has_grown)

    def print_ending(self, result: Result, reruns: list[str]) -> None:
        if self._job.is_drop_in:
            return  # the starter has printed the logs, and gen-tests-mpiexec chooses what it can safely add
        # The cause comes before the noise of ranks or of a launcher. One process has told its story in order.
        cause_is_first = self._job.ranks > 0 or kind_of(self._job).is_noisy
        if result.report and cause_is_first:
            say(f"gen_tests: {result.report}")
        others = [self._follow_in_the_working_directory(path) for path in kind_of(self._job).other_logs()]
        if kind_of(self._job).is_noisy and result.status.is_failure:
            self._print_in_short(others, has_the_cause=any(each.text.count("\n") for each in result.cases))
        else:
            for log in (*self._all_logs(), *others):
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

    def _print_in_short(self, others: list[LogFollower], has_the_cause: bool) -> None:
        """After a failure, a launcher may list the machine's processes and sockets, and then repeat its logs."""
        shown = [log.print_end(is_wanted=not has_the_cause and not others) for log in self._all_logs()]
        for log in others:
            if not any(log.is_repeated_in(text) for text in shown):
                log.print_end(is_wanted=not has_the_cause)

    def _all_logs(self) -> list[LogFollower]:
        return [*self._logs, *(log for logs in self._of_own_ranks.values() for log in logs)]

    def _follow_in_the_working_directory(self, path: str) -> LogFollower:
        log = self._follow(path, f"[{os.path.basename(path)}] ")
        log.kept_as = f"{os.path.basename(path)}, below {paths.work_folder(self._job.folder)}"
        return log

    def _follow(self, path: str, prefix: str) -> LogFollower:
        return LogFollower(path, prefix, self._job.most_output, renaming(self._job))


class LogFollower:
    """Follows one log. Of one longer than `most` bytes, it prints the beginning and the end."""

    def __init__(self, path: str, prefix: str, most: int, renamed: tuple[str, str]) -> None:
        self._path, self._prefix, self._most = path, prefix.encode(), most
        self._old_name, self._new_name = map(os.fsencode, renamed)
        self.kept_as = path  # where the user finds it after the test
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
            say(f"gen_tests: {size - ending - self._printed} more bytes are in {self.kept_as}")
            self._printed = size - ending
        self._print_up_to(size, whole_lines=False)

    def print_end(self, is_wanted: bool) -> str:
        """Print the rest if it is short, or else say where it is and print its end if wanted. Returns the end shown."""
        size = self._size()
        if size - self._printed > _MOST_AFTER_A_FAILURE:
            end = tail(self._path, _MOST_AFTER_A_FAILURE) if is_wanted else ""
            left_out = size - self._printed - len(end.encode())
            say(f"gen_tests: {left_out} more bytes are in {self.kept_as}")
            for line in end.encode().replace(self._old_name, self._new_name).splitlines():
                say(self._prefix + line + b"\n")
            return end
        self._print_up_to(size, whole_lines=False)
        return tail(self._path, _MOST_AFTER_A_FAILURE)

    def is_repeated_in(self, text: str) -> bool:
        return all(line.strip() in text for line in tail(self._path, _MOST_AFTER_A_FAILURE // 4).splitlines())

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
