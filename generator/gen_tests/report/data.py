"""The whole report as JSON data."""

from __future__ import annotations

from typing import Any

from gen_tests.report.outcomes import Report, Test

FORMAT = 1


def as_data(report: Report) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "green": report.is_green,
        "problems": report.problems,
        "runs": [{key: value for key, value in vars(run).items() if key != "tests"} for run in report.runs],
        "tests": [_test(test) for test in report.tests],
    }


def _test(test: Test) -> dict[str, Any]:
    return vars(test) | {"status": test.status, "attempts": [vars(attempt) for attempt in test.attempts]}
