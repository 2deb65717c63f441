"""Finding what CTest itself recorded of a tree's last run, and saying what cannot be known of that run."""

from __future__ import annotations

import filecmp
import re
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.base.errors import display_path
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import ctest_log, paths
from gen_tests.buildtree.ctest_entry import Entry
from gen_tests.buildtree.last_run import LastRun
from gen_tests.report import ctest_entries

TEMPORARY = "Testing/Temporary"
COSTS = "CTestCostData.txt"
# Where to look for CTest's results if its command line is not known, or has a preset.
_XML_FILES = ("*.xml", "Testing/*.xml", "Testing/*/*Test.xml")
# A file's time is coarser than the clock.
_CLOCK_SLACK_SECONDS = 0.05


@dataclass
class Source:
    """One start of CTest's tests."""

    entries: list[Entry]
    log: Path | None
    timeout: float = 0  # of tests that have none of their own


@dataclass
class Records:
    sources: list[Source] = field(default_factory=list)
    failed_elsewhere: list[str] = field(default_factory=list)  # CTest counts them as failed, and no source does
    problems: list[str] = field(default_factory=list)
    is_kept: bool = False  # when ctest started, which also puts the run before into the history


def kept(build: Path, run: LastRun) -> Records:
    """Of a run whose logs were linked into our folder when ctest started."""
    records = Records(is_kept=True)
    for part in run.parts:
        path, original = Path(paths.ctest_file(build, part.run, "log")), build / part.log
        if not path.is_file():
            records.problems.append(f"CTest's log of the run in {build} is missing; copy all of its folder GenTests")
            continue
        log = ctest_log.read(path, run.skip_list_of(part, build))
        entries, summaries = log.entries, [build / name for name in part.summaries]
        if not log.is_finished:
            records.problems.append(_unfinished(build))
        elif part is run.parts[-1] and _is_of_another_run(original, path):
            records.problems.append(
                f"{display_path(original)} is from a later ctest, which could not start or was not recorded; "
                "run ctest again"
            )
        else:
            if part is run.parts[-1]:  # which has replaced the others' XML, and their list of failures
                costs = original.with_name(COSTS)  # an old one, if the project keeps its costs elsewhere
                failed = _read_costs(costs)[1] if _time_of(costs) >= part.started - _CLOCK_SLACK_SECONDS else []
                asked_for = [*_dashboard_file(original), *summaries]
                if entries:
                    entries = ctest_entries.best_of(entries, failed, asked_for, _xml_since(part.started, build))
                records.failed_elsewhere = ctest_entries.unexplained(failed, entries)
            entries = ctest_entries.with_printed_endings(entries, summaries)
        records.sources.append(Source(entries, path, part.timeout or 0))
    return records


def left_by_ctest(build: Path, started: float | None) -> Records:
    """For a run whose log we could not keep, as in a tree without our macros. `started` is known with them."""
    folder = build / TEMPORARY
    costs = folder / COSTS
    never_passed, failed = _read_costs(costs)
    # CTest writes the costs, then its XML, and ends the log. A copy's files may have any times, so a lone log counts.
    since = max(started or 0, _time_of(costs)) - _CLOCK_SLACK_SECONDS
    every = sorted([*folder.glob("LastTest.log"), *folder.glob("LastTest_*.log")], key=_time_of, reverse=True)
    logs = [ctest_log.read(path) for path in every if _time_of(path) >= since or (len(every) == 1 and not started)]

    records = Records()
    ended = max([since, *(_time_of(log.path) for log in logs if not log.is_listing), 0])
    leftovers = [*folder.glob("Last*.log.tmp*"), folder / "CTestCheckpoint.txt"]
    if any(_time_of(path) > ended for path in leftovers) or (logs and not logs[0].is_finished):
        records.problems.append(_unfinished(build))
    elif every and (not logs or logs[0].is_listing or _may_have_listed_last(build, every)):
        # Even beside XML or a dashboard's own log: the listing may have replaced that of a later ctest that failed.
        records.problems.append(
            f"CTest's log in {build} names no test: none was selected, or a listing such as ctest -N has replaced it; "
            "run ctest again, and report first"
        )
    entries = []
    if log := next((each for each in logs if not each.is_listing), None):
        skip_list = ctest_log.skip_list_of(log.path)
        is_current = _time_of(skip_list) >= _time_of(costs)
        skipped = {name for name in ctest_log.names_in(skip_list) if is_current or name in never_passed}
        entries = ctest_log.with_skips(log.entries, skipped)
    if costs.is_file() and (not log or log.is_finished):
        entries = ctest_entries.best_of(
            entries, failed, _dashboard_file(log.path) if log else [], _xml_since(since, build)
        )
    if log or entries:
        records.sources.append(Source(entries, log.path if log else None))
    if _time_of(costs) >= since:
        records.failed_elsewhere = ctest_entries.unexplained(failed, entries)
    return records


def _may_have_listed_last(build: Path, logs: list[Path]) -> bool:
    """In a copy, which of several logs is the last is not known."""
    is_copy = not (build / "CTestTestfile.cmake").is_file()
    return is_copy and len(logs) > 1 and any(ctest_log.read(path).is_listing for path in logs)


def _xml_since(time: float, build: Path) -> list[Path]:
    """The newest first."""
    files = [path for pattern in _XML_FILES for path in build.glob(pattern) if _time_of(path) >= time]
    return sorted(files, key=_time_of, reverse=True)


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


def _read_costs(path: Path) -> tuple[set[str], list[str]]:
    """The tests that have never passed in this tree, and those that failed in its last finished run."""
    costs, _, failures = f"\n{text_or_blank(str(path))}".partition("\n---\n")
    return set(re.findall(r"(?m)^(.*) 0 \S+$", costs)), failures.splitlines()


def _time_of(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:
        return 0
