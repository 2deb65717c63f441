"""Finding the sanitizers' reports of one rank, and telling them from text that only looks like one."""

from __future__ import annotations

import contextlib
import functools
import itertools
import mmap
import os
import re
from collections.abc import Iterator

from gen_tests.base.files import is_within
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.native import frames, sanitizer_text
from gen_tests.native.sanitizer_text import Report
from gen_tests.protocol import variables
from gen_tests.protocol.events import Event, EventLog, Note, OwnRankStarted, SanitizerLoaded, SanitizerReported
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.binary import has_googletest
from gen_tests.supervisor.post_mortem import log_paths

_MOST_REPORTS = 10
_SIGN_OF_A_RUNTIME = b"external_symbolizer_path"  # an option that every sanitizer has
_SHARED_RUNTIME = re.compile(r"lib(\w+san|clang_rt\..*)\.so")

_OF_DEATH_TESTS = "not counted: what a GoogleTest binary's children, such as death tests, wrote to log_path"
_OF_NO_SOURCE = "not counted: output like UBSan's, since it names no compiled source that is here"


class Search:
    def __init__(self, job: Job, rank: int, pid: int, began: float, live_folder: str) -> None:
        self._job, self._rank, self._pid, self._began, self._live_folder = job, rank, pid, began, live_folder
        self._log = paths.log_file(job.folder, rank)
        self._recorded = [each.event for each in EventLog(job.folder).read_all() if each.rank == rank or not job.ranks]
        self._notes: dict[str, None] = {}

    def events(self, options: list[str]) -> list[Event]:
        """`options` are the values of the sanitizers' variables that have a log_path."""
        sources = (self._told(), self._printed(), self._printed_by_own_ranks(), self._in_files(options))
        found: dict[str, Event] = {}
        for source in sources:
            for report, rank, file in itertools.islice(source, _MOST_REPORTS):
                heading = report.text.partition("\n")[0]
                if not any(heading.endswith(each) and not file for each in found):
                    found[heading] = SanitizerReported(report.text, rank, self._case_of(heading), file)
        return [*found.values(), *map(Note, self._notes)]

    # Where reports are

    def _told(self) -> Iterator[tuple[Report, int | None, str]]:
        for report in sanitizer_text.reports_in(self._witnessed("sanitizer")):
            yield report, self._own_rank, ""

    def _printed(self) -> Iterator[tuple[Report, int | None, str]]:
        for report in sanitizer_text.reports_in(self._log):
            if not self._has_told_all and self._is_real(report):
                yield report, self._own_rank, ""

    def _printed_by_own_ranks(self) -> Iterator[tuple[Report, int | None, str]]:
        for started in self._recorded:
            if isinstance(started, OwnRankStarted):
                log = paths.log_file(started.folder, started.rank)
                for report in filter(self._is_real, sanitizer_text.reports_in(log)):
                    yield report, started.rank, ""

    def _in_files(self, options: list[str]) -> Iterator[tuple[Report, int | None, str]]:
        for file, pid in sorted(log_paths.written_since(self._began, options, self._job.cwd)):
            if pid == self._pid:
                rank = self._own_rank
            elif self._libraries or not self._is_new(pid) or log_paths.is_claimed(self._job, pid, self._began):
                continue
            elif has_googletest(self._job.words[0]):
                self._notes[_OF_DEATH_TESTS] = None
                continue
            else:
                offered = text_or_blank(os.path.join(self._live_folder, str(pid))).partition("\n")[0]
                rank = int(offered) if offered.isdecimal() else None
            for report in sanitizer_text.reports_in(file):
                yield report, rank, self._kept_as(file)

    @property
    def _own_rank(self) -> int | None:
        return self._rank if self._job.ranks else None

    def _kept_as(self, file: str) -> str:
        """A mirror's path does not outlast the test."""
        is_in_a_mirror = variables.MIRROR in self._job.env and is_within(file, self._job.env[variables.MIRROR])
        return f"{os.path.basename(file)}, among the files that the test wrote" if is_in_a_mirror else file

    def _witnessed(self, what: str) -> str:
        return os.path.join(self._live_folder, f"{self._pid}.{what}")

    def _case_of(self, heading: str) -> str:
        """The one that GoogleTest had begun, and not ended, where the report is in the log."""
        with _mapped(self._log) as log:
            at = log.find(heading.encode(), 0)
            begin = log.rfind(b"[ RUN      ] ", 0, max(at, 0))
            if begin < 0 or any(log.find(end, begin, at) >= 0 for end in (b" OK ] ", b"FAILED  ] ", b"SKIPPED ] ")):
                return ""
            return log[begin : begin + 1000].replace(b"\x1b[m", b"").split()[3].decode(errors="replace")

    # Whether one that was printed is real

    @functools.cached_property
    def _libraries(self) -> list[str]:
        """With the program. None are known unless it has ended in order, and has had no child."""
        listed = text_or_blank(self._witnessed("alone")).splitlines()
        return [os.path.join(self._job.cwd, each or self._job.words[0]) for each in listed]

    @functools.cached_property
    def _has_told_all(self) -> bool:
        """A runtime that is linked in statically, or is old, does not call our library."""
        if not self._libraries:
            return False
        # The system's other libraries have no runtime, and some are very large.
        shared = [each for each in self._libraries if _SHARED_RUNTIME.match(os.path.basename(each))]
        others = [each for each in self._libraries if each not in shared and not frames.is_of_the_system(each)]
        return all(_has(each, b"__sanitizer_on_print") for each in shared) and not any(map(_has_a_runtime, others))

    def _is_real(self, report: Report) -> bool:
        if report.pid:
            return self._is_new(report.pid) and re.search(r"(?m)^ +#0 |^SUMMARY: ", report.text) is not None
        if self._has_ubsan or self._is_a_source(report.file):
            return True
        self._notes[_OF_NO_SOURCE] = None
        return False

    def _is_new(self, pid: int) -> bool:
        """Whether the process can have begun since the rank did. Pids rise, and then start again."""
        if pid == self._pid or not (load := text_or_blank("/proc/loadavg").split()):
            return True
        last = int(load[-1])
        return self._pid < pid <= last if self._pid <= last else not last < pid < self._pid

    @functools.cached_property
    def _has_ubsan(self) -> bool:
        if any(isinstance(event, SanitizerLoaded) for event in self._recorded):
            return True
        files = [*self._libraries, *(os.path.join(self._job.cwd, word) for word in self._job.words)]
        return any(_has(file, b"__ubsan_handle_", start=b"\x7fELF") for file in files)

    def _is_a_source(self, text: str) -> bool:
        """`text` ends in a path, which may be relative to wherever the compiler ran."""
        job = self._job
        if text.endswith(".py"):
            return False
        starts = [match.start() for match in re.finditer(r"(?<![\w/-])[\w./]", text)]
        names = [text[start:] for start in starts]
        if any(os.path.isfile(os.path.join(top, name)) for top in (job.cwd, job.binary) for name in names):
            return True
        return any(os.path.basename(name) in self._names_in_the_project for name in names)

    @functools.cached_property
    def _names_in_the_project(self) -> set[str]:
        project = self._job.env.get(variables.PROJECT, self._job.source)
        return {name for _, _, names in os.walk(project) for name in names}


def _has_a_runtime(file: str) -> bool:
    return _has(file, _SIGN_OF_A_RUNTIME)


def _has(file: str, sign: bytes, start: bytes = b"") -> bool:
    with _mapped(file) as content:
        return content[: len(start)] == start and content.find(sign, 0) >= 0


def _mapped(path: str) -> contextlib.AbstractContextManager[mmap.mmap | bytes]:
    if os.path.isfile(path):
        with contextlib.suppress(OSError, ValueError), open(path, "rb") as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return contextlib.nullcontext(b"")
