"""Tests that gen-tests-mpiexec has watched. It may have seen only a part of one, since a script may call it."""

from __future__ import annotations

from gen_tests.buildtree.ctest_entry import Entry, Status
from gen_tests.outcome import Outcome
from gen_tests.report.described import Description
from gen_tests.report.stored import SupervisedAttempt


def attempts_by_name(results: list[SupervisedAttempt]) -> dict[str, list[SupervisedAttempt]]:
    """One result for each of CTest's attempts, in the order of `results`."""
    calls: dict[str, dict[int, list[SupervisedAttempt]]] = {}
    for result in results:
        if result.caller is not None:
            calls.setdefault(result.name, {}).setdefault(result.caller, []).append(result)
    return {name: list(map(_most_telling, attempts.values())) for name, attempts in calls.items()}


def has_failed_elsewhere(result: SupervisedAttempt, entry: Entry, about: Description) -> bool:
    """Whether mpiexec has passed, and only the test's output can show why its script has not."""
    is_unexplained = entry.status is Status.FAILED and not entry.reason and not about.will_fail
    return result.caller is not None and is_unexplained and not result.attempt.has_failed


def _most_telling(calls: list[SupervisedAttempt]) -> SupervisedAttempt:
    chosen = max(reversed(calls), key=lambda call: (call.attempt.has_failed, call.attempt.status == Outcome.PASSED))
    if len(calls) > 1:
        chosen.attempt.notes.append(f"this is call {calls.index(chosen) + 1} of its {len(calls)} calls of mpiexec")
        chosen.attempt.started = calls[0].attempt.started
    return chosen
