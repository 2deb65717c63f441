"""A test as CTest saw it. For a plain test, which no supervisor of ours has watched, that is all there is."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from gen_tests.base.errors import display_path
from gen_tests.outcome import Outcome
from gen_tests.report import plain_output
from gen_tests.report.ctest_log import Entry, LogStatus
from gen_tests.report.outcomes import Attempt
from gen_tests.report.readable import readable

CTESTS_TIMEOUT = "Timeout"
_CTESTS_PLAIN_FAILURE = "Failed"
# CTest's timer starts a moment before the clock whose time it logs.
_TIMER_SLACK_SECONDS = 0.1
_HOW_TO_LEARN = "CTest's log does not say whether it crashed; to see that here, run ctest with -O FILE"


def as_attempt(entry: Entry, is_skipped: bool, ending: str, timeout: float) -> Attempt:
    """`ending` is CTest's word for how it failed, if that is known."""
    attempt = Attempt(Outcome.PASSED, seconds=entry.seconds, timeout=timeout)
    reason = readable(entry.reason)
    if entry.status is LogStatus.DISABLED:
        attempt.status, attempt.cause = Outcome.SKIPPED, "disabled in CTest"
    elif entry.status is LogStatus.NOT_STARTED:
        attempt.status, attempt.cause = Outcome.FAILED, f"CTest could not start it: {reason}"
    elif entry.status is LogStatus.PASSED:
        if is_skipped or reason.startswith("Skip regular expression"):
            attempt.status, attempt.cause = Outcome.SKIPPED, "it told CTest that it skipped"
    elif ending == CTESTS_TIMEOUT or (not ending and 0 < timeout - _TIMER_SLACK_SECONDS <= entry.seconds):
        attempt.status, attempt.cause = Outcome.TIMED_OUT, f"timed out after {entry.seconds:g} s"
    else:
        attempt.status = Outcome.FAILED
        attempt.cause = reason if ending in ("", _CTESTS_PLAIN_FAILURE) else ending
    return attempt


def add_output(failures: Iterable[tuple[Entry, Attempt, str]], log: Path) -> None:
    """Completes each failed attempt from what it printed. They come with their endings, in the order of the log."""
    line, position = 1, 0
    with open(log, "rb") as file:
        for entry, attempt, ending in failures:
            while position < entry.output[0]:
                chunk = file.read(min(entry.output[0] - position, 2**20))
                line, position = line + chunk.count(b"\n"), position + len(chunk)
            excerpt = plain_output.search(log, *entry.output)
            attempt.output_at = f"{display_path(log)}:{line + excerpt.line}"
            _explain(attempt, excerpt, is_ending_known=bool(ending))


def _explain(attempt: Attempt, excerpt: plain_output.Excerpt, is_ending_known: bool) -> None:
    last_lines = "\n".join(excerpt.last_lines).strip()
    attempt.logs = [{"rank": None, "title": "the end of its output", "tail": last_lines}]
    attempt.report = "\n".join(excerpt.excerpt).strip()
    if not attempt.cause and not is_ending_known and (excerpt.open_case or not excerpt.cause):
        attempt.notes.append(_HOW_TO_LEARN)
    if excerpt.open_case:
        attempt.cause = f"{attempt.cause or 'it ended'} during {excerpt.open_case}"
    if excerpt.cause and attempt.cause:
        attempt.cause += f"; before that, {excerpt.cause.removeprefix(f'in {excerpt.open_case}: ')}"
    elif excerpt.cause:
        attempt.cause = excerpt.cause
    elif not attempt.cause and last_lines:
        last_line = last_lines.rpartition("\n")[2]
        attempt.cause = f"failed, and its output ends with: {last_line[:300]}"
    elif not attempt.cause:
        attempt.cause = "failed without a word"
