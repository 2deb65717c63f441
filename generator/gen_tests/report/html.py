"""One page with its data inside. The page's script puts all of it in as text."""

from __future__ import annotations

import base64
import hashlib
import json
from typing import Any

from gen_tests.files import data_folder
from gen_tests.report import timeline
from gen_tests.report.outcomes import Report, Test
from gen_tests.report.text import headline


def as_html(report: Report) -> bytes:
    folder = data_folder("templates") / "report"
    page, style, script = ((folder / name).read_text(encoding="utf-8") for name in ("page.html", "page.css", "page.js"))
    data = {
        "headline": headline(report),
        "green": report.is_green,
        "problems": report.problems,
        "runs": [[run.build, run.host, run.started] for run in report.runs],
        "lanes": list(timeline.lanes(report)),
        "tests": [_test(test) for test in report.tests],
    }
    parts = {
        "@SCRIPT_HASH@": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        "@STYLE@": style,
        "@SCRIPT@": script,
        # Last, so that no test's output is taken for one of these names.
        "@DATA@": json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    }
    for name, text in parts.items():
        page = page.replace(name, text)
    return page.encode()


def _test(test: Test) -> dict[str, Any]:
    attempt = test.telling
    fields = {name: getattr(attempt, name) for name in ("cause", "first_rank", "ranks", "device", "notes", "leaks")}
    fields |= {"name": test.name, "build": test.build, "status": test.status, "cases": len(test.last.cases)}
    fields |= {"seconds": test.last.seconds, "timeout": test.last.timeout}
    if test.flaky_runs:
        fields["rate"] = f"flaky in {test.flaky_runs} of {test.runs} runs"
    if attempt.has_failed:
        # The stacks are shown by rank, so the report is cut where they begin.
        report = attempt.report.partition("\n--- ")[0] if attempt.stacks else attempt.report
        fields |= {"report": report[:6000], "stacks": attempt.stacks, "logs": attempt.logs, "folder": attempt.folder}
    return fields
