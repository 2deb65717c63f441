"""The whole report as JSON data. Programs read it, so a field may be added and none may change."""

from __future__ import annotations

from typing import Any

from gen_tests.report import causes, parts, trends
from gen_tests.report.outcomes import Attempt, Report, Test

FORMAT = 1
_OURS_ALONE = (
    *("is_simulated", "cause_names_the_rank", "divided", "has_sanitizer_report", "is_untested", "is_judged_by_ctest"),
    *("part", "parts", "has_gaps"),
)


def as_data(report: Report) -> dict[str, Any]:
    groups = [group for section in causes.sections(report) for group in section.groups if len(group.tests) > 1]
    return {
        "format": FORMAT,
        "green": report.is_green,
        "problems": report.problems,
        "strict": bool(report.strict),
        "simulated": bool(report.simulated),
        "runs": [{key: value for key, value in vars(run).items() if key != "tests"} for run in report.runs],
        "tests": [_test(test) for test in report.tests],
        "in_parts": [
            {"name": row.name, "status": row.status, "parts": [part.name for part in row.parts]}
            for row in parts.rows(report)
            if row.parts
        ],
        "shared_causes": [{"cause": cause, "tests": [test.name for test in tests]} for cause, tests in groups],
    }


def _test(test: Test) -> dict[str, Any]:
    flaky_runs, runs = trends.flaky_runs(test)
    return {name: value for name, value in vars(test).items() if name not in _OURS_ALONE} | {
        "status": test.status,
        "attempts": [_attempt(attempt) for attempt in test.attempts],
        "flaky_runs": flaky_runs,
        "runs": runs,
        "intermittent": trends.is_intermittent(test),
        "earlier": [run._asdict() for run in test.earlier],
        "new": trends.is_new(test),
        "failing_since": trends.streak(test).since if test.last.has_failed else None,
        "usual_seconds": trends.usual_seconds(test),
        "simulated": test.last.is_simulated,
    }


def _attempt(attempt: Attempt) -> dict[str, Any]:
    return {name: value for name, value in vars(attempt).items() if name not in _OURS_ALONE}
