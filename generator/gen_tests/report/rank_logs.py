"""The ends of a failed attempt's logs, and which rank to look at first."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.protocol import events
from gen_tests.report.outcomes import Attempt, Report
from gen_tests.report.readable import BYTES_READ_FOR_ONE_SHOWN, last_lines, readable

_MOST_OF_A_LOG = 6000
_MOST_OF_ALL_LOGS = 8 * 2**20


def add_logs(report: Report) -> None:
    failed = [each for test in report.tests for each in test.attempts if each.has_failed and each.folder]
    logs = [(attempt, *log) for attempt in failed for log in _logs_of(Path(attempt.folder))]
    size = min(_MOST_OF_A_LOG, _MOST_OF_ALL_LOGS // max(len(logs), 1))
    for attempt, rank, title, path in logs:
        text = readable(tail(str(path), size * BYTES_READ_FOR_ONE_SHOWN))
        attempt.logs.append({"rank": rank, "title": title, "tail": last_lines(text, size)})


def ranks_that_matter(attempt: Attempt) -> tuple[list[int], str]:
    """The ranks to show first, and why."""
    if attempt.disagreement and attempt.disagreement.get("ranks"):
        return attempt.disagreement["ranks"], "disagrees"
    if attempt.late_ranks:
        return attempt.late_ranks, "holds up the others"
    return ([], "") if attempt.first_rank is None else ([attempt.first_rank], "failed first")


def _logs_of(folder: Path) -> Iterator[tuple[int | None, str, Path]]:
    """The test's own ranks or, if it is one process, that and the ranks of the launch that went wrong."""

    def numbered(paths: Iterator[Path]) -> list[tuple[int, Path]]:
        return sorted((int(re.sub(r"\D", "", path.name) or 0), path) for path in paths)

    own = numbered(folder.glob("rank*.log"))
    if len(own) == 1:
        yield None, "the test's process", own.pop()[1]
        launches = [path for _, path in numbered(folder.glob(f"{paths.LAUNCH_PREFIX}*"))]
        failed = [
            each for each in launches if any(events.is_failure(e.event) for e in events.EventLog(str(each)).read_all())
        ]
        own = [log for launch in (failed[:1] or launches[-1:]) for log in numbered(launch.glob("rank*.log"))]
    yield from ((rank, f"rank {rank}", path) for rank, path in own)
