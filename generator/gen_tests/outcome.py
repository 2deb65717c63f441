"""How a test, a launch or a case can end."""

from __future__ import annotations

import enum

from gen_tests.base.errors import EXIT_FAILED, EXIT_INTERRUPTED, EXIT_OK, EXIT_SKIPPED


class Outcome(str, enum.Enum):
    """The values are what results and the history store."""

    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    TIMED_OUT = "timed out"
    INTERRUPTED = "interrupted"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def is_failure(self) -> bool:
        return self not in (Outcome.PASSED, Outcome.SKIPPED)

    @property
    def exit_code(self) -> int:
        codes = {Outcome.PASSED: EXIT_OK, Outcome.SKIPPED: EXIT_SKIPPED, Outcome.INTERRUPTED: EXIT_INTERRUPTED}
        return codes.get(self, EXIT_FAILED)
