"""The summary for a terminal."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sized

from gen_tests.base.wording import and_more, grouped
from gen_tests.outcome import Outcome
from gen_tests.report import causes, parts, wording
from gen_tests.report.outcomes import Report, Test

_NEAR_TIMEOUT = 0.8
_MOST_ITEMS = 30
_MOST_TESTS_OF_A_GROUP = 10
_SLOWEST_SHOWN = 5


def summary(report: Report) -> str:
    tests, name = report.tests, wording.names(report)
    rows = parts.rows(report)
    # A part that skipped is named, even if its row has passed.
    with_parts = [*rows, *(part for row in rows if row.status != Outcome.SKIPPED for part in row.parts)]
    skips = ((test.last.cause, name(test)) for test in with_parts if test.status == Outcome.SKIPPED)
    steady = (test for test in tests if not test.telling.has_failed)
    repeated = ((rate, name(test)) for test in steady if (rate := wording.pass_rate(test)))
    near = [
        test
        for test in _slowest_first(tests)
        if test.last.status == Outcome.PASSED and 0 < _NEAR_TIMEOUT * test.last.timeout <= test.last.seconds
    ]
    sections = {
        "Problems": report.problems,
        **{title: [_group(group, name) for group in groups] for title, groups in causes.sections(report)},
        "Plain tests": [wording.ABOUT_PLAIN_TESTS] * any(map(wording.is_plain_failure, tests)),
        "Failed recently": [f"{name(test)}: {runs}" for test, runs in wording.failed_recently(report)],
        "Repeated": _by_words(repeated),
        "Much slower": [f"{name(test)}: {times}" for test, times in wording.slower(report)],
        "Skipped": _by_words(skips),
        "Not judged": [f"{name(test)}: {calls}" for test in tests for calls in test.last.unjudged],
        "Leaks": [f"{name(test)}: {leak}" for test, leak in wording.leaks(report)],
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


def _by_words(pairs: Iterable[tuple[str, str]]) -> list[str]:
    """A line for each of the words, with some of the names that go with them."""
    by_size = sorted(grouped(pairs).items(), key=lambda pair: -len(pair[1]))
    return [f"{words} ({len(each)}): {', '.join(each[:3])}{', ...' * (len(each) > 3)}" for words, each in by_size]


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
    details = [*wording.other_causes(test), "; ".join(wording.standing(test))]
    facts = {"owner": test.owner, "labels": ", ".join(test.labels)}
    if about := "; ".join(f"{title}: {value}" for title, value in facts.items() if value):
        details.append(about)
    facts = {"notes": test.notes, "rerun": attempt.rerun, "logs": wording.where(attempt)}
    details += [f"{title}: {value}" for title, value in facts.items() if value]
    return _with_details(f"{name}: {wording.cause(attempt)}", details)


def _with_details(line: str, details: list[str]) -> str:
    return "\n".join([line, *details]).replace("\n", "\n  ")


def _section(title: str, items: list[str]) -> Iterator[str]:
    if items:
        shown = items[:_MOST_ITEMS]
        yield "\n" + _with_details(title, shown + _rest(items, shown))


def _rest(everything: Sized, shown: Sized) -> list[str]:
    return [f"{more}, which --html and --json show" for more in and_more(len(everything), len(shown))]
