"""Finding what CTest itself recorded of a tree's last run, and saying what cannot be known of that run."""

from __future__ import annotations

import filecmp
import re
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.base.errors import display_path
from gen_tests.buildtree import paths
from gen_tests.report import ctest_log
from gen_tests.report.ctest_log import Log, LogStatus
from gen_tests.report.stored import Part
from gen_tests.schedule import ctest_run

TEMPORARY = "Testing/Temporary"
# A file's time is coarser than the clock.
_CLOCK_SLACK_SECONDS = 0.05


@dataclass
class Source:
    """A log, and the files that say what it leaves out."""

    log: Log
    skipped: set[str]
    summaries: list[Path]
    clock: Path | None = None
    started: float | None = None
    timeout: float = 0  # of tests that have none of their own


@dataclass
class Records:
    sources: list[Source] = field(default_factory=list)
    failed_elsewhere: list[str] = field(default_factory=list)  # CTest counts them as failed, and no log does
    problems: list[str] = field(default_factory=list)


def kept(build: Path, parts: list[Part]) -> Records:
    """The logs that were linked into our folder when ctest started."""
    records = Records()
    for part in parts:
        path, skips, clock = (Path(paths.ctest_file(build, part.run, kind)) for kind in ("log", "skips", "clock"))
        original = build / part.log
        if not path.is_file():
            records.problems.append(f"CTest's log of the run in {build} is missing; copy all of its folder GenTests")
            continue
        log = ctest_log.read(path)
        if not log.is_finished:
            records.problems.append(_unfinished(build))
        elif part is parts[-1] and _is_of_another_run(original, path):
            records.problems.append(
                f"{display_path(original)} is from a later ctest, which could not start or was not recorded; "
                "run ctest again"
            )
        skip_list = Path(ctest_run.skip_list_of(str(original))) if part is parts[-1] else skips
        summaries = [*_dashboard_file(original), *(build / name for name in part.summaries)] if log.is_finished else []
        records.sources.append(Source(log, _names_in(skip_list), summaries, clock, part.started, part.timeout or 0))
    return records


def left_by_ctest(build: Path, started: float | None) -> Records:
    """For a run whose log we could not keep, as in a tree without our macros. `started` is known with them."""
    folder = build / TEMPORARY
    costs = folder / "CTestCostData.txt"
    never_passed, failed = _read_costs(costs)
    # CTest writes the costs and then ends the log. A copy's files may have any times, so a lone log always counts.
    since = max(started or 0, _time_of(costs)) - _CLOCK_SLACK_SECONDS
    every = sorted([*folder.glob("LastTest.log"), *folder.glob("LastTest_*.log")], key=_time_of, reverse=True)
    logs = [ctest_log.read(path) for path in every if _time_of(path) >= since or (len(every) == 1 and not started)]

    records = Records()
    ended = max([since, *(_time_of(log.path) for log in logs if not log.is_listing), 0])
    leftovers = [*folder.glob("Last*.log.tmp*"), folder / "CTestCheckpoint.txt"]
    if any(_time_of(path) > ended for path in leftovers) or (logs and not logs[0].is_finished):
        records.problems.append(_unfinished(build))
    elif every and (not logs or logs[0].is_listing):
        # Even beside a dashboard's own log: the listing may have replaced that of a later run.
        records.problems.append(
            f"CTest's log in {build} names no test: none was selected, or a listing such as ctest -N has replaced it; "
            "run ctest again, and report first"
        )
    logged_failures = set()
    if log := next((each for each in logs if not each.is_listing), None):
        skip_list = Path(ctest_run.skip_list_of(str(log.path)))
        is_current = _time_of(skip_list) >= _time_of(costs)
        skipped = {name for name in _names_in(skip_list) if is_current or name in never_passed}
        records.sources.append(Source(log, skipped, _dashboard_file(log.path)))
        logged_failures = {
            each.name for each in log.entries if each.status in (LogStatus.FAILED, LogStatus.NOT_STARTED)
        }
    if _time_of(costs) >= since:
        records.failed_elsewhere = [name for name in failed if name not in logged_failures]
    return records


def _unfinished(build: Path) -> str:
    return f"ctest has not finished its run in {build}: it is still running, was killed, or could not start"


def _is_of_another_run(original: Path, kept_log: Path) -> bool:
    if not original.is_file() or original.samefile(kept_log) or filecmp.cmp(original, kept_log, shallow=False):
        return False
    return not ctest_log.read(original).is_listing


def _dashboard_file(log: Path) -> list[Path]:
    tag = re.search(r"_(\d{8}-\d{4})\.log$", log.name)
    name = "Test.xml" if log.name.startswith("LastTest") else "DynamicAnalysis-Test.xml"
    return [log.parents[1] / tag[1] / name] if tag else []


def _names_in(numbered_list: Path) -> set[str]:
    return {line.partition(":")[2] for line in _text_of(numbered_list).splitlines()}


def _read_costs(path: Path) -> tuple[set[str], list[str]]:
    """The tests that have never passed in this tree, and those that failed in its last finished run."""
    costs, _, failures = f"\n{_text_of(path)}".partition("\n---\n")
    return set(re.findall(r"(?m)^(.*) 0 \S+$", costs)), failures.splitlines()


def _text_of(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _time_of(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
