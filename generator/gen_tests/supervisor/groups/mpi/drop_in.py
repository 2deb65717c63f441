"""The ranks of a line that a project has written for its starter, which keeps its streams and its say."""

from __future__ import annotations

import dataclasses
import os
import subprocess
import threading
import time

from gen_tests.buildtree.result import Result, Stack
from gen_tests.frameworks.starter import Starter
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseOutcome, EventLog, Recorded, is_failure
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited, Inbox, Nudge
from gen_tests.supervisor.evidence import open_cases
from gen_tests.supervisor.groups.hosts.messages import Dismissed
from gen_tests.supervisor.groups.mpi.group import MpiGroup
from gen_tests.supervisor.groups.mpi.starter_watch import PatientWatch
from gen_tests.supervisor.groups.pump import Pump
from gen_tests.supervisor.kinds.table import kind_of


class DropInGroup(MpiGroup):
    watch_class = PatientWatch
    _watch: PatientWatch

    def __init__(self, job: Job, inbox: Inbox, starter: Starter) -> None:
        super().__init__(job, inbox, starter)
        self._errors: Pump | None = None
        self._exit_status: int | None = None
        self._case_failed_first: bool | None = None
        self._asking = threading.Lock()
        self._early_stacks: list[Stack] = []

    def start(self) -> None:
        super().start()
        if self._job.deadline:
            # Nobody has allowed for us in the test's timeout. So it runs on while its stacks are read.
            ahead = self._job.deadline - kind_of(self._job).seconds_for_native_stacks() - time.monotonic()
            timer = threading.Timer(max(ahead, 0), self._take_early_stacks)
            timer.daemon = True
            timer.start()

    def start_starter(self, command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        errors, its_end = os.pipe()
        process = subprocess.Popen(command, env=env, stderr=its_end)
        os.close(its_end)
        self._errors = Pump(errors, self._starter_log, lambda: None, lambda _: None, echo=2)
        return process

    def on_message(self, message: object) -> None:
        is_an_ending = isinstance(message, Dismissed) or (isinstance(message, Exited) and message.status)
        if is_an_ending and self._case_failed_first is None:
            events = [each.event for each in self._events()]
            self._case_failed_first = any(isinstance(event, CaseOutcome) and is_failure(event) for event in events)
        if message is not Nudge.FAILURE:  # the other cases are still to run
            super().on_message(message)

    def await_starter_log(self) -> None:
        if self._errors:
            self._errors.catch_up()

    def stacks(self) -> list[Stack]:
        with self._asking:
            return self._early_stacks or super().stacks()

    def stop(self) -> list[str]:
        self._exit_status = self._watch.exit_status if self._starter else None
        if self._errors and self._exit_status is None:
            self._errors.echo = None  # what it says of being stopped is not the test's
        leaks = super().stop()
        if self._errors:
            self._errors.await_end()
        return leaks

    def with_exit_status(self, result: Result) -> Result:
        """An abort with the code 0 is a pass to the starter, and some programs without cases end that way."""
        if self._exit_status == 0 and self._watch.has_aborted and not self._has_other_faults(result):
            notes = [*result.notes, "a rank aborted the job with the code 0"]
            result = dataclasses.replace(result, status=Outcome.PASSED, cause="", report="", notes=notes)
        return dataclasses.replace(
            result, exit_status=self._exit_status, case_failed_first=bool(self._case_failed_first)
        )

    def _has_other_faults(self, result: Result) -> bool:
        disagrees = result.calls and result.calls.disagreement
        return bool(result.has_sanitizer_report or disagrees or result.cases or open_cases(self._events()))

    def _events(self) -> list[Recorded]:
        return EventLog(self._job.folder).read_all()

    def _take_early_stacks(self) -> None:
        with self._asking:
            if self._has_started:
                self._early_stacks = super().stacks()
