"""The failures in the order in which to read them: new ones first, and those with one cause together."""

from __future__ import annotations

import re
from collections.abc import Hashable
from typing import NamedTuple

from gen_tests.report import trends
from gen_tests.report.outcomes import FLAKY, Attempt, Report, Test

# An exception's own line ends a cause, after the rank and the case.
_EXCEPTION = re.compile(r"(?:^|: )((?:[\w.]*(?:Error|Exception|Failed|Mismatch)\b|assert ).*)")
_ASSERTION = re.compile(r"AssertionError|assert |[\w.]*(?:Failed|Mismatch)\b")
_FRAME = re.compile(r'(?m)^ *File "(.*)", line (\d+)|^(\S+\.py):(\d+):')
_INSTALLED = re.compile(r"[/\\](?:site-packages|dist-packages|unittest|gen_tests)[/\\]")
_VARYING = re.compile(r"0x[0-9a-fA-F]+|\d+\.\d+|\d{3,}|(?<=rank )\d+|(?<=GPU )\d+")
_SAYS_LITTLE = re.compile(
    r"failed without|timed out[^,;]*$|the (?:launcher|process|test) |CTest (?:counts|failed)|\w+$"
)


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
        "Still failing": [test for test in failed if not trends.is_new(test)],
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
    """What failures with one cause have in common, and that in words. When in doubt, a failure stands alone."""
    exception = _EXCEPTION.search(attempt.cause)
    if not exception:
        says_little = _SAYS_LITTLE.match(attempt.cause) or re.fullmatch(r"rank \d+ (\w+ ){2,3}\w+", attempt.cause)
        return None if says_little else re.sub(r"(?<=rank )\d+", "", attempt.cause), attempt.cause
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
