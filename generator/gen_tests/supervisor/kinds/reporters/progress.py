"""One rank's way through its cases. A reader tells it what the report says, and it makes the events."""

from __future__ import annotations

import time
from collections.abc import Callable

from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder
from gen_tests.protocol.events import CaseEnded, CaseOutcome, CaseStarted, Crashed, Event


class Progress:
    def __init__(self, emit: Callable[[Event], None], show: Callable[[str], None]) -> None:
        self._emit = emit
        self.show = show  # adds to the rank's output what the reporter has kept from the console
        self.case = ""  # the one that is running
        self.has_begun = False  # some case has started
        self.is_complete = False  # the report has come to its end
        self.outcomes: set[Outcome] = set()
        self._started = 0.0
        self._doubts: list[str] = []
        self._case_has_failed = False

    def start(self, case: str) -> None:
        """Without a plan, which all ranks would have to share: Catch2 shuffles each rank's cases by its own seed."""
        self.case, self._started, self.has_begun = case, time.monotonic(), True
        self._emit(CaseStarted(case))

    def fail(self, text: str, during: str = "") -> None:
        """It is told at once, since the rank may now leave its peers waiting, and never end the case."""
        if self.case:
            self._case_has_failed = True
            self._tell(self.case, Outcome.FAILED, text, time.monotonic() - self._started)
        else:
            self.outcomes.add(Outcome.FAILED)
            self._emit(Crashed(during, text))

    def doubt(self, text: str) -> None:
        """A failed assertion that the case's end may excuse."""
        self._doubts.append(text)

    def believe_doubts(self) -> None:
        doubts, self._doubts = self._doubts, []
        for text in doubts:
            self.fail(text)

    def end(self, outcome: Outcome, text: str = "", seconds: float | None = None) -> None:
        """`text` is the reason for a skip, or for a failure that no assertion explains."""
        if outcome is Outcome.FAILED:
            self.believe_doubts()
        if not self._case_has_failed:
            seconds = time.monotonic() - self._started if seconds is None else seconds
            self._tell(self.case, outcome, "" if outcome is Outcome.PASSED else text, seconds)
        self.leave_case()

    def leave_case(self) -> None:
        if self.case:
            self._emit(CaseEnded(self.case))
        self.case, self._doubts, self._case_has_failed = "", [], False

    def skip(self, case: str, reason: str) -> None:
        """One that never starts."""
        self._tell(case, Outcome.SKIPPED, reason, 0)

    def _tell(self, case: str, outcome: Outcome, text: str, seconds: float) -> None:
        self.outcomes.add(outcome)
        self._emit(CaseOutcome(case, outcome, recorder.shortened(text), seconds))
