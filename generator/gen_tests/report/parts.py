"""The tests of a row with `parts` as one row of the report, and the check that together they are all of it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

from gen_tests.base.wording import grouped, some
from gen_tests.outcome import Outcome
from gen_tests.report.outcomes import FLAKY, Report, Test

_MOST_TELLING_FIRST = (Outcome.FAILED, Outcome.TIMED_OUT, Outcome.INTERRUPTED, FLAKY, Outcome.PASSED, Outcome.SKIPPED)


def rows(report: Report) -> list[Test]:
    """A row that lacks a part stays as the tests that it has, since nothing is known of the whole."""
    whole = {name: tests for name, tests in _by_row(report).items() if _numbers(tests) == _all_numbers(tests)}
    joined = {id(test) for tests in whole.values() for test in tests}
    first_parts = {id(tests[0]): name for name, tests in whole.items()}
    return [
        _as_one(name, whole[name]) if (name := first_parts.get(id(test))) else test
        for test in report.tests
        if id(test) in first_parts or id(test) not in joined
    ]


def missing(report: Report) -> Iterator[str]:
    for name, tests in _by_row(report).items():
        count = len(_all_numbers(tests))
        if absent := [f"{number} of {count}" for number in _all_numbers(tests) if number not in _numbers(tests)]:
            yield f"missing part of {name}: {some(absent)}"


def divided_differently(report: Report) -> Iterator[str]:
    for name, tests in _by_row(report).items():
        found = list(dict.fromkeys(test.last.divided for test in tests if test.last.divided))
        if len(found) > 1:
            yield f"the parts of {name} found different cases, so some may have run in none: {some(found)}"


def _by_row(report: Report) -> dict[str, list[Test]]:
    return grouped((test.part.row, test) for test in report.tests if test.part)


def _numbers(tests: list[Test]) -> list[int]:
    return sorted(test.part.number for test in tests if test.part)


def _all_numbers(tests: list[Test]) -> list[int]:
    return list(range(1, max(test.part.total for test in tests if test.part) + 1))


def _as_one(name: str, tests: list[Test]) -> Test:
    """It ends as the worst of its parts, with the time and the cases of them all."""
    worst = min(tests, key=lambda test: _MOST_TELLING_FIRST.index(test.status))
    last = dataclasses.replace(
        worst.last,
        seconds=sum(test.last.seconds for test in tests),
        cases=[case for test in tests for case in test.last.cases],
    )
    return dataclasses.replace(worst, name=name, attempts=[*worst.attempts[:-1], last], part=None, parts=tests)
