"""Gathering the histories, and giving each test its earlier runs."""

from __future__ import annotations

import contextlib
import os
from collections import Counter, defaultdict
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.buildtree import history, paths
from gen_tests.outcome import Outcome
from gen_tests.report.ctest_records import COSTS, TEMPORARY
from gen_tests.report.outcomes import FLAKY, PastRun, Report, Run

_Attempts = dict[tuple[str, str], list[history.Entry]]  # by test and run


def add_earlier_runs(report: Report, run_ids: set[str], history_file: Path | None) -> None:
    """Also adds the report's runs to `history_file`. `run_ids` are theirs, which are not earlier runs."""
    entries = [entry for run in report.runs for entry in _history_of(run, report.damage)]
    if named := os.environ.get("GEN_TESTS_HISTORY"):
        entries += _read(Path(named), report.damage)
    if history_file:
        history_file.parent.mkdir(parents=True, exist_ok=True)
        try:
            entries = history.merge_into(history_file, entries)
        except InputError as error:
            report.damage += error.diagnostics
    run_ids = run_ids | {_identity(run)[0] for run in report.runs}
    past: dict[str, list[PastRun]] = defaultdict(list)
    for (name, run_id), attempts in _by_run(history.bounded(entries)).items():
        if run_id not in run_ids and (past_run := _past_run(attempts)):
            past[name].append(past_run)
    for run in report.runs:
        # The history may have moved on since an old tree ran.
        started = _identity(run)[1]
        uses = Counter(test.name for test in run.tests)
        for test in run.tests:
            if uses[test.name] > 1:  # the history cannot tell them apart
                test.has_gaps = True
            else:
                test.earlier = sorted(each for each in past[test.name] if 0 <= each.time <= started)


def _history_of(run: Run, damage: list[Diagnostic]) -> list[history.Entry]:
    """The tree's own history, and what no supervisor could put there: plain tests, kills and CTest's verdicts."""
    path = Path(paths.history_file(run.build))
    if _is_wiped(path):
        damage.append(Diagnostic(path, None, "this history is damaged; copy it again, or run ctest again"))
        entries = []
    else:
        entries = _read(path, damage)
    known = _by_run(entries)
    run_id, started = _identity(run)
    missing = []
    for test in run.tests:
        recorded = known.get((test.name, run_id))
        if not recorded and not test.disabled:
            missing += [
                history.Entry(test.name, run_id, round(started + number / 1000, 3), each.status, each.seconds)
                for number, each in enumerate(test.attempts, 1)
            ]
        elif recorded and test.last.has_failed and recorded[-1].status in (Outcome.PASSED, Outcome.SKIPPED):
            missing.append(recorded[-1]._replace(time=round(recorded[-1].time + 0.001, 3), status=test.last.status))
    if missing and entries and run.id and Path(run.build, "CMakeCache.txt").is_file():
        with contextlib.suppress(OSError):  # the tree may be someone else's
            history.merge_into(path, missing)
    return entries + missing


def _identity(run: Run) -> tuple[str, float]:
    """An id and a time, also for a run that CTest alone has recorded."""
    if run.id and run.started:
        return run.id, run.started
    costs = Path(run.build, TEMPORARY, COSTS)
    time = round(costs.stat().st_mtime, 3) if costs.is_file() else 0
    return f"ctest-{time}", time


def _is_wiped(path: Path) -> bool:
    """As a crash of the machine leaves a file. Whoever makes a tree's history also writes to it."""
    if not path.is_file():
        return False
    content = path.read_bytes()
    return not content.strip() or b"\0" in content


def _read(path: Path, damage: list[Diagnostic]) -> list[history.Entry]:
    try:
        return history.read(path)
    except InputError as error:
        damage += error.diagnostics
        return []


def _by_run(entries: list[history.Entry]) -> _Attempts:
    grouped: _Attempts = defaultdict(list)
    for entry in entries:
        grouped[entry.test, entry.run].append(entry)
    return grouped


def _past_run(attempts: list[history.Entry]) -> PastRun | None:
    counted = [each for each in attempts if each.status not in (Outcome.SKIPPED, Outcome.INTERRUPTED)]
    if not counted:
        return None
    last = counted[-1]
    is_flaky = last.status == Outcome.PASSED and any(each.status != Outcome.PASSED for each in counted)
    return PastRun(last.time, FLAKY if is_flaky else last.status, last.seconds)
