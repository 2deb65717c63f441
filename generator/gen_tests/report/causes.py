"""The failures in the order in which to read them: new ones first, and those with one cause together."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

from gen_tests.outcome import Outcome
from gen_tests.report import trends
from gen_tests.report.outcomes import FLAKY, Attempt, Report, Test

# An exception's own line ends a cause, after the rank and the case.
_EXCEPTION = re.compile(r"(?:^|: )((?:[\w.]*(?:Error|Exception|Failed|Mismatch)\b|assert ).*)")
_ASSERTION = re.compile(r"AssertionError|assert |[\w.]*(?:Failed|Mismatch)\b")
_FRAME = re.compile(r'(?m)^ *File "(.*)", line (\d+)|^(\S+\.py):(\d+):')
_INSTALLED = re.compile(r"[/\\](?:site-packages|dist-packages|unittest|gen_tests)[/\\]")
_VARYING = re.compile(r"0x[0-9a-fA-F]+|\d+\.\d+|\d{3,}|(?<=rank )\d+|(?<=GPU )\d+")


class CauseGroup(NamedTuple):
    cause: str  # what they share
    tests: list[Test]


class Section(NamedTuple):
    title: str
    groups: list[CauseGroup]  # the largest first


def sections(report: Report) -> list[Section]:
    failed = [test for test in report.tests if test.last.has_failed]
    by_title = {
        "New failures": [test for test in failed if trends.is_new(test)],
        "Failures of unknown age": [test for test in failed if not trends.is_age_known(test)],
        "Still failing": [test for test in failed if trends.streak(test).since is not None],
        "Flaky": [test for test in report.tests if test.status == FLAKY],
    }
    return [Section(title, _grouped(tests)) for title, tests in by_title.items() if tests]


def _grouped(tests: list[Test]) -> list[CauseGroup]:
    groups: dict[Hashable, CauseGroup] = {}
    # A test that used to pass says more than one that has never run before.
    for number, test in enumerate(sorted(tests, key=lambda test: not test.earlier)):
        key, cause = _signature(test.telling)
        groups.setdefault(key or number, CauseGroup(cause, [])).tests.append(test)
    return sorted(groups.values(), key=lambda group: -len(group.tests))


def _signature(attempt: Attempt) -> tuple[Hashable, str]:
    """What failures with one cause have in common, and that in words. None for a failure that stands alone."""
    if attempt.is_judged_by_ctest or attempt.status != Outcome.FAILED:
        return None, attempt.cause  # a status or a timeout is no cause
    if attempt.disagreement or attempt.has_sanitizer_report:
        return attempt.cause, attempt.cause
    exception = _EXCEPTION.search(attempt.cause)
    if not exception:
        return attempt.cause if attempt.could_not_start else None, attempt.cause
    words = exception[1]
    if not _ASSERTION.match(words) and ": " in words:
        return _VARYING.sub("#", words), words
    # Unrelated tests fail with "1 != 2", and one broken helper fails with other numbers in each test.
    frames = [(match[1] or match[3], match[2] or match[4]) for match in _FRAME.finditer(_first_failure(attempt))]
    place = next((frame for frame in reversed(frames) if not _INSTALLED.search(frame[0])), None)
    if not place:
        return None, words
    return place, f"the check at {place[0].rpartition('/')[2]}:{place[1]}"


def _first_failure(attempt: Attempt) -> str:
    return re.split(r"(?m)^(?:failed in |after that, |--- )", attempt.report.partition("\n")[2], maxsplit=1)[0]
