"""A test as CTest saw it. For a plain test, which no supervisor of ours has watched, that is all there is."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

from gen_tests.base.errors import display_path
from gen_tests.buildtree.ctest_entry import Entry, Span, Status
from gen_tests.outcome import Outcome
from gen_tests.report.outcomes import Attempt
from gen_tests.report.readable import BYTES_READ_FOR_ONE_SHOWN, first_lines, last_lines, readable

_CTESTS_TIMEOUT, _CTESTS_PLAIN_FAILURE = "Timeout", "Failed"
UNKNOWN_ENDING = "Failed or crashed; CTest's log does not say which"
# CTest's timer starts a moment before the clock whose time it logs.
_TIMER_SLACK_SECONDS = 0.1
_MOST_OF_AN_END = 20_000
_MOST_OF_ALL_OUTPUT = 8 * 2**20


def as_attempt(entry: Entry, timeout: float) -> Attempt:
    """Its cause is blank where CTest says no more than that it failed."""
    attempt = Attempt(entry.status.outcome, seconds=entry.seconds, timeout=timeout, is_judged_by_ctest=True)
    has_used_its_time = 0 < timeout - _TIMER_SLACK_SECONDS <= entry.seconds
    if entry.status is Status.DISABLED:
        attempt.cause = "disabled in CTest"
    elif entry.status is Status.NOT_STARTED:
        attempt.cause = f"CTest could not start it: {readable(entry.reason)}"
    elif entry.status is Status.SKIPPED:
        attempt.cause = "it told CTest that it skipped"
    elif entry.status is Status.FAILED:
        if entry.ending == _CTESTS_TIMEOUT or (not entry.ending and has_used_its_time):
            attempt.status, attempt.cause = Outcome.TIMED_OUT, f"timed out after {entry.seconds:.1f} s"
        else:
            attempt.cause = readable(entry.reason) if entry.ending in ("", _CTESTS_PLAIN_FAILURE) else entry.ending
    return attempt


def add_output(attempts: list[tuple[Entry, Attempt]]) -> None:
    """To those that ran and failed. What a test printed is shown, and never searched for a cause."""
    failures = [(entry, attempt) for entry, attempt in attempts if entry.status is Status.FAILED]
    size = min(_MOST_OF_AN_END, _MOST_OF_ALL_OUTPUT // max(2 * len(failures), 1))
    places = dict(_places(entry.output for entry, _ in failures if isinstance(entry.output, Span)))
    for entry, attempt in failures:
        attempt.cause = attempt.report = attempt.cause or entry.ending or UNKNOWN_ENDING
        head, tail = _both_ends(entry.output, size)
        attempt.logs = [{"rank": None, "title": "its output", "head": head, "tail": tail}]
        attempt.output_at = places[entry.output] if isinstance(entry.output, Span) else ""


def _both_ends(output: Span | str, size: int) -> tuple[str, str]:
    """An output that is short enough is all in the second."""
    if isinstance(output, Span):
        most = size * BYTES_READ_FOR_ONE_SHOWN
        if output.end - output.start > 2 * most:
            start, end = (
                _text(output._replace(end=output.start + most)),
                _text(output._replace(start=output.end - most)),
            )
            return first_lines(start, size), last_lines(end, size)
    text = _text(output) if isinstance(output, Span) else readable(output).rstrip()
    return ("", text) if len(text) <= 2 * size else (first_lines(text, size), last_lines(text, size))


def _text(span: Span) -> str:
    with open(span.path, "rb") as file:
        file.seek(span.start)
        return readable(file.read(span.end - span.start).decode(errors="replace")).rstrip()


def _places(spans: Iterable[Span]) -> Iterator[tuple[Span, str]]:
    """The file and line at which each begins. A log is read once, since it may be large."""
    reached: dict[Path, tuple[int, int]] = {}
    for span in sorted(spans):
        position, line = reached.get(span.path, (0, 1))
        with open(span.path, "rb") as file:
            file.seek(position)
            while chunk := file.read(min(span.start - file.tell(), 2**20)):
                line += chunk.count(b"\n")
        reached[span.path] = span.start, line
        yield span, f"{display_path(span.path)}:{line}"
