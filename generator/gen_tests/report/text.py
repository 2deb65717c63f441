"""The summary for a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sized

from gen_tests.base.wording import and_more
from gen_tests.outcome import Outcome
from gen_tests.report import causes, parts, trends, wording
from gen_tests.report.outcomes import Report, Test

_NEAR_TIMEOUT = 0.8
_MOST_ITEMS = 30
_MOST_TESTS_OF_A_GROUP = 10
_SLOWEST_SHOWN = 5


def summary(report: Report) -> str:
    tests, name = report.tests, wording.names(report)
    skips: dict[str, list[str]] = {}
    rows = parts.rows(report)
    # A part that skipped is named, even if its row has passed.
    for test in [*rows, *(part for row in rows if row.status != Outcome.SKIPPED for part in row.parts)]:
        if test.status == Outcome.SKIPPED:
            skips.setdefault(test.last.cause, []).append(name(test))
    by_reason = sorted(skips.items(), key=lambda pair: -len(pair[1]))
    near = [
        test
        for test in _slowest_first(tests)
        if test.last.status == Outcome.PASSED and 0 < _NEAR_TIMEOUT * test.last.timeout <= test.last.seconds
    ]
    sections = {
        "Problems": report.problems,
        **{title: [_group(group, name) for group in groups] for title, groups in causes.sections(report)},
        "Much slower": [f"{name(test)}: {times}" for test, times in wording.slower(report)],
        "Skipped": [
            f"{reason} ({len(each)}): {', '.join(each[:3])}{', ...' * (len(each) > 3)}" for reason, each in by_reason
        ],
        "Not judged": [f"{name(test)}: {calls}" for test in tests for calls in test.last.unjudged],
        "Leaks": [f"{name(test)}: {leak}" for test in tests for attempt in test.attempts for leak in attempt.leaks],
        "Slowest": [
            f"{test.last.seconds:6.1f} s  {name(test)}{f', in {len(test.parts)} parts' * bool(test.parts)}"
            for test in _slowest_first(rows)[:_SLOWEST_SHOWN]
        ],
        "Near their timeout": [f"{test.last.seconds:6.1f} s of {test.last.timeout:g} s  {name(test)}" for test in near],
    }
    lines = [wording.headline(report), *filter(None, [wording.simulation(report)])]
    lines += [line for title, items in sections.items() for line in _section(title, items)]
    # What a test printed must not be able to steer the terminal.
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", "\n".join(lines))


def _slowest_first(tests: list[Test]) -> list[Test]:
    return sorted((test for test in tests if test.status != Outcome.SKIPPED), key=lambda test: -test.last.seconds)


def _group(group: causes.CauseGroup, name: Callable[[Test], str]) -> str:
    failures = [_failure(name(test), test) for test in group.tests[:_MOST_TESTS_OF_A_GROUP]]
    if len(failures) == 1:
        return failures[0]
    return _with_details(
        f"{len(group.tests)} tests with one cause: {group.cause}", failures + _rest(group.tests, failures)
    )


def _failure(name: str, test: Test) -> str:
    attempt = test.telling
    details = wording.other_causes(test)
    details.append(
        f"{trends.age(test)}; recent runs: {wording.recent_runs(test)}" if test.earlier else trends.age(test)
    )
    facts = {"owner": test.owner, "labels": ", ".join(test.labels)}
    if about := "; ".join(f"{title}: {value}" for title, value in facts.items() if value):
        details.append(about)
    facts = {"notes": test.notes, "rerun": attempt.rerun, "logs": wording.where(attempt)}
    details += [f"{title}: {value}" for title, value in facts.items() if value]
    if not attempt.folder:
        details += attempt.notes
    return _with_details(f"{name}: {wording.cause(attempt)}", details)


def _with_details(line: str, details: list[str]) -> str:
    return "\n".join([line, *details]).replace("\n", "\n  ")


def _section(title: str, items: list[str]) -> Iterator[str]:
    if items:
        shown = items[:_MOST_ITEMS]
        yield "\n" + _with_details(title, shown + _rest(items, shown))


def _rest(everything: Sized, shown: Sized) -> list[str]:
    return [f"{more}, which --html and --json show" for more in and_more(len(everything), len(shown))]
