"""A short summary for a CI job's page or a pull request."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from gen_tests.base.wording import and_more
from gen_tests.report import causes, trends, wording
from gen_tests.report.outcomes import Report, Test

# With these, the whole stays below the 65,536 characters that GitHub allows a comment.
_MOST_GROUPS = 8
_MOST_TESTS_OF_A_GROUP = 3
_MOST_ITEMS = 10
_LONGEST_TEXT = 300
_MOST_CHARACTERS = 60_000


def as_markdown(report: Report) -> bytes:
    name = wording.names(report)
    lines = [f"## {'✅' if report.is_green else '❌'} {wording.headline(report)}"]
    if simulation := wording.simulation(report):
        lines += ["", f"**{simulation}**"]
    lines += _section("Problems", [[_text(problem)] for problem in report.problems], _MOST_ITEMS)
    for title, groups in causes.sections(report):
        lines += _section(title, [_group(group, name) for group in groups], _MOST_GROUPS)
    slower = [[f"{_text(name(test))}: {times}"] for test, times in wording.slower(report)]
    lines += _section("Much slower", slower, _MOST_ITEMS)
    unjudged = [[f"{_text(name(test))}: {_text(calls)}"] for test in report.tests for calls in test.last.unjudged]
    lines += _section("Not judged", unjudged, _MOST_ITEMS)
    text = "\n".join(lines)
    if len(text) > _MOST_CHARACTERS:
        text = text[: text.rindex("\n", 0, _MOST_CHARACTERS)] + "\n\nThe rest is in the HTML report."
    return f"{text}\n".encode(errors="replace")


def _section(title: str, items: list[list[str]], most: int) -> list[str]:
    return ["", f"### {title}", "", *_bullets(items, most)] if items else []


def _bullets(items: list[list[str]], most: int) -> Iterator[str]:
    for first, *rest in items[:most]:
        yield f"- {first}"
        yield from (f"  {line}" for line in rest)
    yield from (f"- {more}" for more in and_more(len(items), most))


def _group(group: causes.CauseGroup, name: Callable[[Test], str]) -> list[str]:
    failures = [_failure(name(test), test) for test in group.tests]
    if len(failures) == 1:
        return failures[0]
    title = f"**{len(failures)} tests with one cause:** {_text(group.cause)}"
    return [title, *_bullets(failures, _MOST_TESTS_OF_A_GROUP)]


def _failure(name: str, test: Test) -> list[str]:
    facts = [trends.age(test)]
    if test.earlier:
        facts.append(f"recent runs: {wording.recent_runs(test)}")
    if test.owner:
        facts.append(f"owner: {_text(test.owner)}")
    details = [wording.cause(test.telling), *wording.other_causes(test)[:2]]
    lines = [f"{_text(name)}: {'; '.join(facts)}", *(f"- {_text(each)}" for each in details)]
    if test.telling.rerun:
        lines.append(f"- rerun: {_code(test.telling.rerun)}")
    return lines


def _text(text: str) -> str:
    return _code(text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}...")


def _code(text: str) -> str:
    """A code span: the one place where no markup, HTML, link or @mention has any effect."""
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text).strip() or "?"
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"
