"""Telling the supervisor how the cases go, whichever runner runs them."""

from __future__ import annotations

import contextlib
import os
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator

from gen_tests.outcome import Outcome
from gen_tests.own_ranks import member
from gen_tests.protocol import current, events, recorder, variables
from gen_tests.rank.cases import selection
from gen_tests.rank.debugger import stops

_OUR_FOLDER = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class _State:
    # Held by a class, where neither a mock of the module's function nor a frozen clock's search replaces them.
    clock = time.monotonic
    environ = os.environ

    started = 0.0
    guard = ""
    left_it_to_workers = False
    unfinished: Counter[str] = Counter()  # noqa: RUF012
    has_runner = False
    has_planned = False
    has_run_unplanned = False
    has_cases = False
    has_failed = False


def has_runner() -> bool:
    """Whether a runner is under way. Another that starts is then a case's own business."""
    return _State.has_runner


def has_planned() -> bool:
    return _State.has_planned


def has_failed() -> bool:
    return _State.has_failed


@contextlib.contextmanager
def runner() -> Iterator[None]:
    _State.has_runner = True
    try:
        yield
    finally:
        _State.has_runner = False


@contextlib.contextmanager
def children_unobserved() -> Iterator[None]:
    """The cases of a process that a case starts are neither recorded nor selected."""
    hidden = {
        name: _State.environ.pop(name) for name in variables.not_for(variables.FOR_A_CHILD) if name in _State.environ
    }
    try:
        yield
    finally:
        _State.environ.update(hidden)


def prepare_selection() -> None:
    try:
        selection.wanted.prepare()
    except selection.BadSelection as error:
        crashed("", str(error))
        raise SystemExit(1) from None


def check_selection(where: str) -> None:
    """At the end: selecting nothing is a failure, unless the user has selected among several tests."""
    if selection.wanted and not _State.has_cases and not _State.has_failed:
        if variables.SELECT_AMONG in _State.environ:
            unrun(selection.wanted.nothing_in(where))
        else:
            crashed("", selection.wanted.nothing_in(where))


def plan(cases: Iterable[str]) -> None:
    planned = list(cases)
    _State.has_planned = True
    _State.unfinished.update(planned)
    recorder.record(events.Planned(planned))
    if not planned:
        unrun(selection.wanted.nothing_in("the test") if selection.wanted else "no tests were found")


def unrun(text: str) -> None:
    """Why the test is no pass if no process runs a case. Empty text takes back what this rank said before."""
    recorder.record(events.Unrun(text))


def close_plan(why_dropped: str = "") -> None:
    """The runner has come to its end. If it has run cases under other names, they stand for the rest of the plan.

    Otherwise the rest is skipped if there is a reason, and stays unfinished if there is none.
    """
    for case in list(_State.unfinished.elements()) if _State.has_run_unplanned or why_dropped else ():
        if not _State.has_run_unplanned:
            skipped(case, why_dropped)
        end(case)
    _State.has_run_unplanned = False


def start(case: str) -> None:
    _State.started, _State.guard, _State.left_it_to_workers = _State.clock(), "", False
    _State.has_run_unplanned |= case not in _State.unfinished
    recorder.record(events.CaseStarted(case))


def end(case: str) -> None:
    current.body = ""
    _State.unfinished[case] -= 1
    recorder.record(events.CaseEnded(case))


def checked_nothing(guard: str, left_it_to_workers: bool) -> None:
    """Of the running case, if either is set. That counts only if it goes on to be a plain pass."""
    _State.guard, _State.left_it_to_workers = guard, left_it_to_workers


def passed(case: str, is_plain: bool = True) -> None:
    _State.has_cases = True
    guard, left_it = (_State.guard, _State.left_it_to_workers) if is_plain else ("", False)
    recorder.record(events.CaseOutcome(case, Outcome.PASSED, "", _seconds(case), None, guard, left_it))


def skipped(case: str, reason: str) -> None:
    _State.has_cases = True
    recorder.record(events.CaseOutcome(case, Outcome.SKIPPED, recorder.shortened(reason), _seconds(case)))


def failed(case: str, text: str, error: BaseException | None = None) -> None:
    event = events.CaseOutcome(case, Outcome.FAILED, recorder.shortened(text), _seconds(case), _inner_rank(error))
    _record_failure(event, error)


def crashed(during: str, text: str, error: BaseException | None = None) -> None:
    """A failure outside any case."""
    _record_failure(events.Crashed(during, recorder.shortened(text), _inner_rank(error)), error)


def crashed_with(during: str, error: BaseException) -> None:
    text = traceback_of(error)
    crashed(during, text, error)
    print(text, end="", file=sys.stderr)


def event_log() -> events.EventLog | None:
    """Of every process of the test."""
    folder = _State.environ.get(variables.FOLDER)
    return events.EventLog(folder) if folder else None


def traceback_of(error: BaseException) -> str:
    """From the first frame that is the user's."""
    frames = error.__traceback__
    while frames and _is_machinery(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames))


def _is_machinery(path: str) -> bool:
    return path.startswith((_OUR_FOLDER, "<frozen importlib")) or path.endswith(f"importlib{os.sep}__init__.py")


def _record_failure(event: events.CaseOutcome | events.Crashed, error: BaseException | None) -> None:
    """Every failure in a rank comes through here, with its exception where there is one."""
    _State.has_failed = True
    member.ask_a_lost_peer(event.text)
    with stops.at_failure(error):
        recorder.record(event)


def _inner_rank(error: BaseException | None) -> int | None:
    """A failed launch() knows which of its ranks failed first."""
    rank = getattr(getattr(error, "result", None), "first_rank", None)
    return rank if isinstance(rank, int) else None


def _seconds(case: str) -> float:
    return _State.clock() - _State.started if case == recorder.current_case() else 0.0
