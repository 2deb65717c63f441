"""One page with its data inside. The page's script puts all of it in as text."""

from __future__ import annotations

import base64
import hashlib
import json
import re
from typing import Any

from gen_tests.base.installation import data_folder
from gen_tests.report import causes, parts, pictures, rank_logs, timeline, trends, wording
from gen_tests.report.outcomes import Attempt, Report, Run, Test
from gen_tests.supervisor.wording import innermost_of_the_user

_SCRIPTS = ("common.js", "view.js", "steps.js", "failures.js", "findings.js", "timeline.js", "table.js", "page.js")
_LONGEST_REPORT = 6000
_LAST_CALLS = re.compile(r"\nrank \d+ .*; its last calls:(?:\n  .*)*")


def as_html(report: Report) -> bytes:
    def read(name: str) -> str:
        return (data_folder("templates") / "report" / name).read_text(encoding="utf-8")

    script = "\n".join(map(read, _SCRIPTS))
    pieces = {
        "SCRIPT_HASH": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "STYLE": read("page.css"),
        "SCRIPT": script,
        "DATA": json.dumps(_data(report), separators=(",", ":")).replace("<", "\\u003c"),
    }
    return re.sub(r"@([A-Z_]+)@", lambda name: pieces[name[1]], read("page.html")).encode()


def _data(report: Report) -> dict[str, Any]:
    index = {id(test): number for number, test in enumerate(report.tests)}
    return {
        "headline": wording.headline(report),
        "green": report.is_green,
        "problems": report.problems,
        "simulation": wording.simulation(report),
        "runs": [[run.build, run.host, run.started] for run in report.runs],
        "lanes": list(timeline.lanes(report)),
        "untimed": sum(len(timeline.untimed(run)) for run in report.runs),
        "aboutPlainTests": wording.ABOUT_PLAIN_TESTS,
        "sections": [
            [title, [[cause, [index[id(test)] for test in tests]] for cause, tests in groups]]
            for title, groups in causes.sections(report)
        ],
        "failedRecently": [index[id(test)] for test, _ in wording.failed_recently(report)],
        "leaks": [[index[id(test)], leak] for test, leak in wording.leaks(report)],
        "slower": [[index[id(test)], times] for test, times in wording.slower(report)],
        "tests": [_test(test, run) for run in report.runs for test in run.tests],
        "inParts": [_row(row, index) for row in parts.rows(report) if row.parts],
    }


def _row(row: Test, index: dict[int, int]) -> dict[str, Any]:
    """What the table's one row for these parts has, beyond what the part that it ends as has."""
    worst = next(part for part in row.parts if part.status == row.status)
    endings = [f"part {part.part.number} {part.status}" for part in row.parts if part.part]
    return {
        "name": row.name,
        "seconds": row.last.seconds,
        "cases": len(row.last.cases),
        "parts": [index[id(part)] for part in row.parts],
        "worst": index[id(worst)],
        "endings": f"{len(endings)} parts" if len({part.status for part in row.parts}) == 1 else ", ".join(endings),
    }


def _test(test: Test, run: Run) -> dict[str, Any]:
    attempt = test.telling
    fields = {"name": test.name, "build": test.build, "status": test.shown_status, "cases": len(test.last.cases)}
    fields |= {"seconds": test.last.seconds, "timeout": test.last.timeout, "ranks": attempt.ranks}
    fields |= {"labels": test.labels, "owner": test.owner, "notes": test.notes, "device": attempt.device}
    remarks = [*attempt.notes, *(f"not judged: {calls}" for calls in attempt.unjudged), *attempt.leaks]
    fields |= {"cause": wording.cause(attempt), "remarks": remarks}
    # What few tests have is left out of the others, since there may be many thousands.
    if rate := wording.pass_rate(test):
        fields["passRate"] = rate
    if trends.is_intermittent(test):
        fields["intermittent"] = wording.INTERMITTENT
    if attempt.has_failed or trends.has_failed_recently(test):
        fields["recent"] = trends.recent_runs(test, run.started)
    if attempt.has_failed:
        # The page writes every date in the reader's time zone.
        fields |= {"age": trends.age(test, lambda _: "{since}"), "since": trends.streak(test).since}
        fields |= {"isNew": trends.is_new(test), "isPlain": wording.is_plain_failure(test)}
        fields |= {"attemptCount": len(test.attempts), "otherCauses": wording.other_causes(test)}
        fields["attempts"] = [_attempt(number, each) for number, each in reversed(test.failed_attempts)]
    return fields


def _users_line(stack: str) -> str:
    """As it begins in the stack, where the frames of libraries may push it out of view."""
    frame = innermost_of_the_user(stack)
    return f'File "{frame.path}", line {frame.line} ' if frame else ""


def _attempt(number: int, attempt: Attempt) -> dict[str, Any]:
    # The page shows the stacks and the last calls by rank, so the report goes without them.
    report = attempt.report.partition("\n--- ")[0] if attempt.stacks else attempt.report
    if attempt.calls:
        report = _LAST_CALLS.sub("", report)
    first_ranks, why_first = rank_logs.ranks_that_matter(attempt)
    return {
        "number": number,
        "cause": wording.cause(attempt),
        "report": "" if report == attempt.cause else report[:_LONGEST_REPORT],
        "pictures": pictures.pictures_in(attempt.folder),
        "firstRanks": first_ranks,
        "whyFirst": why_first,
        "stacks": [stack | {"usersLine": _users_line(stack["text"])} for stack in attempt.stacks],
        "logs": attempt.logs,
        "calls": attempt.calls["ranks"] if attempt.calls else [],
        "rerun": attempt.rerun,
        "where": wording.where(attempt),
    }
