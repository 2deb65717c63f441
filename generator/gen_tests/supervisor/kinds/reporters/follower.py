"""Following one rank's report while it grows, and saying what its end means."""

from __future__ import annotations

import contextlib
import math
import re
import threading
import time

from gen_tests.base.errors import EXIT_OK, EXIT_SKIPPED, as_our_fault
from gen_tests.base.files import write_all
from gen_tests.base.processes import in_background
from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import Crashed, Event, Note, Unrun
from gen_tests.protocol.messages import CutShort, Inbox
from gen_tests.supervisor.kinds import recording
from gen_tests.supervisor.kinds.reporters.asking import why_unknown
from gen_tests.supervisor.kinds.reporters.framework import Framework, Unreadable
from gen_tests.supervisor.kinds.reporters.progress import Progress

_SECONDS_BETWEEN_LOOKS = 0.02
_SECONDS_BEFORE_THE_TIMEOUT = 1.0
_BYTES_OF_SUMMARY = 2**16
_CHUNK = 2**20
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Follower:
    def __init__(self, framework: Framework, rank: int, inbox: Inbox) -> None:
        self._framework, self._job, self._rank, self._inbox = framework, framework.job, rank, inbox
        self._log = paths.log_file(self._job.folder, rank)
        self._progress = Progress(self._record, self._show)
        self._reader = framework.reader(self._progress)
        self._position = 0
        self._is_readable = True
        self._has_exited = threading.Event()
        self._thread: threading.Thread | None = None

    @property
    def variables(self) -> dict[str, str]:
        return {}

    def start(self) -> None:
        if self._job.listed_cases:
            self._thread = in_background(self._follow)

    def finish(self, status: int) -> int:
        self._has_exited.set()
        if self._thread:
            self._thread.join()
        progress = self._progress
        if status == EXIT_SKIPPED and progress.case:  # the only way to skip in Catch2 v2
            self._record(Note(f"{progress.case} exited with status {status}, so no later case ran"))
            progress.believe_doubts()
            progress.end(Outcome.SKIPPED, f"it exited with status {status}")
        elif not (progress.is_complete and self._is_readable):
            self._conclude_from_the_console(status)
        elif not progress.outcomes:
            self._none_ran(status)
        elif progress.outcomes == {Outcome.SKIPPED} and status == self._framework.status_if_all_skip:
            return status if self._job.is_drop_in else EXIT_OK  # there, SKIP_RETURN_CODE gives it its meaning
        return status

    def _follow(self) -> None:
        last_chance = self._deadline() - _SECONDS_BEFORE_THE_TIMEOUT
        try:
            while not self._has_exited.wait(_SECONDS_BETWEEN_LOOKS):
                self._read()
                if time.monotonic() >= last_chance:  # the case will not end, so nothing will excuse them
                    self._progress.believe_doubts()
            self._read()
        except Exception as error:  # in a thread, it would pass for a program without cases
            cause = f"cannot read {self._framework.title}'s report: {type(error).__name__}: {error}"
            self._inbox.put(CutShort(Outcome.FAILED, as_our_fault(cause)))

    def _deadline(self) -> float:
        job = self._job
        if not job.deadline:
            return math.inf
        # Another host's clock has another origin, and some of the time has gone into starting this rank.
        return job.deadline if job.nodes == 1 else time.monotonic() + job.timeout * 0.8

    def _read(self) -> None:
        with contextlib.suppress(FileNotFoundError), open(self._framework.report_file(self._rank), "rb") as file:
            file.seek(self._position)
            while data := file.read(_CHUNK):
                self._position += len(data)
                if self._is_readable:
                    try:
                        self._reader.feed(data)
                    except Unreadable:
                        self._is_readable = False
                        self._progress.leave_case()
                if not self._is_readable:
                    self._show(data.decode(errors="replace"))

    def _conclude_from_the_console(self, status: int) -> None:
        """There is no whole report. Either the program was cut off, or its main() has other plans for the reporter."""
        progress, title = self._progress, self._framework.title
        output = _COLOUR.sub("", tail(self._log, _BYTES_OF_SUMMARY))
        *_, summary = None, *re.finditer(self._framework.summary, output, re.MULTILINE)
        if not summary and progress.has_begun and self._is_readable:
            progress.believe_doubts()
            # The supervisor itself names a signal, another status, or a case that has not ended.
            if status == EXIT_OK and not progress.case:
                self._record(Crashed("", "the program exited with status 0 before its tests had finished"))
            return
        progress.leave_case()
        if summary and summary["failed"] and status == EXIT_OK and Outcome.FAILED not in progress.outcomes:
            self._record(Crashed("", f"it exited with status 0, but {title} says: {summary[0].strip()}"))
        if self._rank:  # main() often silences the others, or gives them no case
            return
        has_run_none = summary["none"] if summary else self._job.has_no_case_to_list and status == EXIT_OK
        if has_run_none and not progress.outcomes:
            self._none_ran(status)
        else:
            why = "its report is missing or incomplete" if self._job.listed_cases else why_unknown(self._framework)
            self._record(Note(f"{'some of ' if progress.outcomes else ''}its {title} cases are not known: {why}"))

    def _none_ran(self, status: int) -> None:
        text = recording.ran_no_case(self._job, self._framework.title)
        self._record(Unrun(text))
        if status > 0:  # which would be given as the cause
            self._record(Crashed("", f"{text} (it exited with status {status})"))

    def _record(self, event: Event) -> None:
        recording.record(self._job, self._rank, self._inbox, event)

    def _show(self, text: str) -> None:
        data = text.encode(errors="replace")
        with open(self._log, "ab") as log:
            log.write(data)
        if self._job.is_drop_in:
            write_all(1, data)
