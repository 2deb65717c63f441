"""A short summary for a CI job's page or a pull request."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator

from gen_tests.base.wording import and_more
from gen_tests.report import causes, wording
from gen_tests.report.outcomes import Report, Test

# GitHub allows a comment 65,536 characters.
_MOST_CHARACTERS = 60_000
_MOST_ITEMS = 10
_LONGEST_TEXT = 300


def as_markdown(report: Report) -> bytes:
    """As many failures in full as fit beside the names of the rest."""
    name = wording.names(report)
    opening = [f"## {'✅' if report.is_green else '❌'} {wording.headline(report)}"]
    if simulation := wording.simulation(report):
        opening += ["", f"**{simulation}**"]
    opening += _list("Problems", [_text(problem) for problem in report.problems])
    closing = ["", wording.ABOUT_PLAIN_TESTS] * any(map(wording.is_plain_failure, report.tests))
    closing += _list("Failed recently", [f"{_text(name(t))}: {runs}" for t, runs in wording.failed_recently(report)])
    closing += _list("Much slower", [f"{_text(name(test))}: {times}" for test, times in wording.slower(report)])
    unjudged = [f"{_text(name(test))}: {_text(calls)}" for test in report.tests for calls in test.last.unjudged]
    closing += _list("Not judged", unjudged)
    sections = causes.sections(report)

    def text(in_full: int, named: int) -> str:
        return "\n".join([*opening, *_failures(sections, name, in_full, named), *closing, ""])

    total = sum(len(group.tests) for section in sections for group in section.groups)
    in_full = _most_that_fit(total, lambda number: text(number, total))
    if in_full < _MOST_ITEMS:  # not even the names fit beside a few
        in_full = _most_that_fit(min(total, _MOST_ITEMS), lambda number: text(number, 0))
    return text(in_full, _most_that_fit(total, lambda number: text(in_full, number))).encode(errors="replace")


def _most_that_fit(most: int, text: Callable[[int], str]) -> int:
    return bisect.bisect_right(range(1, most + 1), _MOST_CHARACTERS, key=lambda number: len(text(number)))


def _list(title: str, items: list[str]) -> list[str]:
    shown = [*items[:_MOST_ITEMS], *and_more(len(items), _MOST_ITEMS)]
    return ["", f"### {title}", "", *(f"- {item}" for item in shown)] if items else []


def _failures(sections: list[causes.Section], name: Callable[[Test], str], in_full: int, named: int) -> Iterator[str]:
    """The first `in_full` with their details, and the names of up to `named` more."""
    for title, groups in sections:
        yield from ("", f"### {title}", "")
        rest = []
        for cause, tests in groups:
            shown, in_full = tests[:in_full], max(in_full - len(tests), 0)
            rest += tests[len(shown) :]
            indent = "  " * (len(tests) > 1)
            if shown and indent:
                yield f"- **{len(tests)} tests with one cause:** {_text(cause)}"
            yield from (indent + line for test in shown for line in _failure(name(test), test))
        if rest:
            names, named = [_text(name(test)) for test in rest[:named]], max(named - len(rest), 0)
            yield f"- {len(rest)} more in the HTML report{': ' * bool(names)}{', '.join(names)}"


def _failure(name: str, test: Test) -> list[str]:
    facts = wording.standing(test)
    if test.owner:
        facts.append(f"owner: {_text(test.owner)}")
    details = [wording.cause(test.telling), *wording.other_causes(test)[:2]]
    lines = [f"- {_text(name)}: {'; '.join(facts)}", *(f"  - {_text(each)}" for each in details)]
    if test.telling.rerun:
        lines.append(f"  - rerun: {_code(test.telling.rerun)}")
    return lines


def _text(text: str) -> str:
    return _code(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")


def _code(text: str) -> str:
    """A code span: the one place where no markup, HTML, link or @mention has any effect."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text).strip() or "?"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
