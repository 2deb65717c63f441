"""From the lines that GoogleTest streams to our events.

The stream is used, and not the output, because a program with several ranks often replaces or removes the printer.
Its one gap is that a skipped case and a failed one both end as "not passed". They are told apart by the form of
an assertion's message, else by the verdict on their suite, else by the output.
"""

from __future__ import annotations

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, Crashed, Event, Planned
from gen_tests.supervisor.kinds.recording import failure_text

_FAILED_ASSERTION = re.compile(
    r"Expected equality of these values:\n|Expected: .*(, actual: |\n +Actual: |\nActual: )|Value of: .*\n"
    r"|Failed(\n|$)|The difference between .* is .*, |.* evaluates to false, where\n|Death test: .*\n"
    r"|(Unknown C\+\+ exception|C\+\+ exception with description .*) thrown in |Actual function call count"
    r"|\s*(Unexpected mock function call|Uninteresting mock function call|Mock function called more times)"
)
_SUCCESS = "Succeeded"


@dataclass
class _StreamedCase:
    id: str
    started: float = field(default_factory=time.monotonic)
    seconds: float = 0
    remarks: list[str] = field(default_factory=list)  # the reason for a skip, or failures in words of its own
    has_failed: bool = False
    suite_has_only_doubts: bool = False  # its suite has failed, and no case of it is known to have

    def outcome(self, outcome: Outcome) -> CaseOutcome:
        return CaseOutcome(self.id, outcome, recorder.shortened("\n".join(self.remarks)), self.seconds)


class Stream:
    """One run of a GoogleTest program."""

    def __init__(self, emit: Callable[[Event], None]) -> None:
        self._emit = emit
        self._unread = b""
        self._suite = ""
        self._case: _StreamedCase | None = None
        self._undecided: list[_StreamedCase] = []  # of the suite that is running
        self._left_to_the_output: list[_StreamedCase] = []
        self._remarks: list[str] = []  # made outside any case
        self._suite_has_failed = False
        self._has_failed = False
        self._is_running = False
        self.has_cases = False

    def feed(self, data: bytes) -> None:
        from urllib.parse import unquote  # which only GoogleTest binaries pay for

        *lines, self._unread = (self._unread + data).split(b"\n")
        for line in lines:
            pairs = (pair.partition("=") for pair in line.decode(errors="replace").split("&"))
            self._take({name: unquote(value) for name, _, value in pairs})

    def finish(self, status: int, output: Callable[[], str]) -> None:
        """The program has exited."""
        for case in (*self._left_to_the_output, *self._undecided):
            verdict = re.search(rf"\[ +(FAILED|SKIPPED) +\] (?:\x1b\[m)?{re.escape(case.id)}[ ,]", output())
            has_failed = verdict[1] == "FAILED" if verdict else case.suite_has_only_doubts
            self._emit(case.outcome(Outcome.FAILED if has_failed else Outcome.SKIPPED))
        # The supervisor itself names a signal, another status, or a case that has not ended.
        if self._is_running and not self._case and status == 0:
            self._emit(Crashed(self._suite, "the program exited with status 0 before its tests had finished"))

    def _take(self, fields: dict[str, str]) -> None:
        has_passed = fields.get("passed") == "1"
        match fields.get("event"):
            case "TestProgramStart":
                self._is_running = True
            case "TestCaseStart":  # the old word for a suite
                self._suite, self._suite_has_failed, self._remarks = fields.get("name", ""), False, []
            case "TestStart":
                self._case = _StreamedCase(f"{self._suite}.{fields.get('name', '')}")
                self.has_cases = True
                self._emit(Planned([self._case.id]))  # so that the ranks' orders are compared
                self._emit(CaseStarted(self._case.id))
            case "TestPartResult":
                self._on_message(fields.get("file", ""), fields.get("line", ""), fields.get("message", ""))
            case "TestEnd" if self._case:
                self._end_case(self._case, has_passed, fields.get("elapsed_time", ""))
            case "TestCaseEnd":
                self._end_suite(has_passed)
            case "TestIterationEnd":
                self._end_iteration(has_passed)
            case "TestProgramEnd":
                self._is_running = False

    def _on_message(self, file: str, line: str, message: str) -> None:
        """A failure is told at once, since the rank may now leave its peers waiting, and never end the case."""
        if not _FAILED_ASSERTION.match(message):
            if message.strip() and not message.startswith(_SUCCESS):
                (self._case.remarks if self._case else self._remarks).append(message.strip())
            return
        self._suite_has_failed = self._has_failed = True
        text = failure_text(file, line, message)
        if self._case:
            self._case.has_failed = True
            self._emit(CaseOutcome(self._case.id, Outcome.FAILED, text, time.monotonic() - self._case.started))
        else:
            self._emit(Crashed(self._fixture, text))

    @property
    def _fixture(self) -> str:
        return f"the set-up or tear-down of {self._suite or 'the program'}"

    def _end_case(self, case: _StreamedCase, has_passed: bool, elapsed: str) -> None:
        milliseconds = elapsed.removesuffix("ms")
        case.seconds = int(milliseconds) / 1000 if milliseconds.isdecimal() else 0
        if has_passed:
            self._emit(case.outcome(Outcome.PASSED))
        elif not case.has_failed:
            case.remarks = case.remarks or list(self._remarks)  # its suite's set-up may have skipped it
            self._undecided.append(case)
        self._emit(CaseEnded(case.id))
        self._case = None

    def _end_suite(self, has_passed: bool) -> None:
        if has_passed:
            for case in self._undecided:
                self._emit(case.outcome(Outcome.SKIPPED))
        elif self._suite_has_failed:
            self._left_to_the_output += self._undecided
        elif len(self._undecided) == 1:
            self._emit(self._undecided[0].outcome(Outcome.FAILED))
        elif self._undecided:
            for case in self._undecided:
                case.suite_has_only_doubts = True
            self._left_to_the_output += self._undecided
        else:
            self._emit(Crashed(self._fixture, "\n".join(self._remarks)))
        self._has_failed |= not has_passed
        self._suite, self._undecided, self._remarks = "", [], []

    def _end_iteration(self, has_passed: bool) -> None:
        remarks = "\n".join(self._remarks)
        if not has_passed and not self._has_failed:
            self._emit(Crashed(self._fixture, remarks))
        elif has_passed and remarks and not self.has_cases:  # a global set-up has skipped them all
            self.has_cases = True
            self._emit(CaseOutcome("the program", Outcome.SKIPPED, remarks))
