"""A test's outcome in the light of its earlier runs."""

from __future__ import annotations

import itertools
import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

from gen_tests.buildtree import history
from gen_tests.outcome import Outcome
from gen_tests.report.outcomes import FLAKY, PastRun, Test

_RECENT_RUNS = 10
# Much slower is both a ratio and a difference: the start of a short test varies by more than its length.
_SLOWER_RATIO = 2
_SLOWER_SECONDS = 2
_FEWEST_PASSES_TO_COMPARE = 2


class Streak(NamedTuple):
    """The failures in a row that end with this run's."""

    runs: int
    since: float | None  # None for a new failure
    is_whole: bool  # otherwise the history does not reach back to its start


def streak(test: Test) -> Streak:
    failures = list(itertools.takewhile(_has_failed, reversed(test.earlier)))
    is_whole = len(failures) < history.RUNS_KEPT_PER_TEST - 1 and not test.has_gaps
    return Streak(len(failures) + 1, failures[-1].time if failures else None, is_whole)


def is_age_known(test: Test) -> bool:
    return bool(test.earlier) or not test.has_gaps


def is_new(test: Test) -> bool:
    return test.last.has_failed and is_age_known(test) and streak(test).since is None


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))


def age(test: Test, as_date: Callable[[float], str] = date) -> str:
    """Of a test that failed or was flaky."""
    if test.status == FLAKY:
        return "flaky in {} of {} runs".format(*flaky_runs(test))
    runs, since, is_whole = streak(test)
    if since is not None:
        return f"failing since {as_date(since)}{'' if is_whole else ' or before'} ({runs} runs)"
    if test.has_gaps:
        return "new since its last report" if test.earlier else "not known whether it is new"
    return "new" if test.earlier else "new (no history)"


def recent_runs(test: Test, started: float | None) -> list[PastRun]:
    """Oldest first, and this one last."""
    return [*test.earlier, PastRun(started or 0, test.status, test.last.seconds)][-_RECENT_RUNS:]


def has_failed_recently(test: Test) -> bool:
    """In one of the runs before this."""
    return any(run.status != Outcome.PASSED for run in recent_runs(test, None)[:-1])


def is_intermittent(test: Test) -> bool:
    """Whether its recent runs go back and forth. A test that broke, or was fixed, has changed only once."""
    runs = [run for run in recent_runs(test, None) if run.status not in (Outcome.SKIPPED, Outcome.INTERRUPTED)]
    changes = sum(_has_failed(before) != _has_failed(after) for before, after in itertools.pairwise(runs))
    return changes > 1 or any(run.status == FLAKY for run in runs)


def flaky_runs(test: Test) -> tuple[int, int]:
    """In how many runs it failed and then passed, and in how many it ran, this one included."""
    statuses = [each.status for each in test.earlier]
    if test.status not in (Outcome.SKIPPED, Outcome.INTERRUPTED):
        statuses.append(test.status)
    return statuses.count(FLAKY), len(statuses)


def usual_seconds(test: Test) -> float | None:
    """The median of its earlier passes, if this pass was much slower."""
    passes = [each.seconds for each in test.earlier if not _has_failed(each)][-_RECENT_RUNS:]
    if test.last.status != Outcome.PASSED or len(passes) < _FEWEST_PASSES_TO_COMPARE:
        return None
    usual = statistics.median(passes)
    return usual if test.last.seconds >= max(usual * _SLOWER_RATIO, usual + _SLOWER_SECONDS) else None


def _has_failed(run: PastRun) -> bool:
    return run.status not in (Outcome.PASSED, FLAKY)
