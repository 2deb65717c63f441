"""Reading build trees, or copies of their GenTests and Testing folders, into one report."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError, display_path
from gen_tests.base.wording import some
from gen_tests.buildtree import drop_in_runs, last_run, paths
from gen_tests.buildtree.last_run import LastRun
from gen_tests.buildtree.records import DamagedError
from gen_tests.outcome import Outcome
from gen_tests.report import agreement, ctest_records, parts, past, rank_logs, stored
from gen_tests.report.ctest_records import Records
from gen_tests.report.outcomes import Report, Run
from gen_tests.report.readable import readable
from gen_tests.report.stored import SupervisedAttempt

_NAMES_SHOWN = 10


def collect(builds: Sequence[Path], history_file: Path | None, may_lack_parts: bool = False) -> Report:
    """Adds the runs to `history_file`, if there is one. `may_lack_parts` if the user is known to have chosen some."""
    report = Report([], [])
    run_ids: set[str] = set()
    for build in {build.resolve(): build for build in builds}.values():
        run_ids |= _add_run(report, build)
    rank_logs.add_logs(report)
    past.add_earlier_runs(report, run_ids, history_file)
    damage = [f"{display_path(each.path or '')}: {each.text}" for each in report.damage]
    report.problems = list(dict.fromkeys([*damage, *report.problems, *_shard_problems(report.runs)]))
    report.problems += [*(() if may_lack_parts else parts.missing(report)), *parts.divided_differently(report)]
    if all(test.last.status == Outcome.SKIPPED for test in report.tests):
        report.problems.append("nothing ran")
    else:
        report.problems += [f"nothing ran in {run.build}" for run in report.runs if not run.tests and not run.shard]
    return report


def _add_run(report: Report, build: Path) -> set[str]:
    """Returns the ids of the run's parts."""
    state, not_started = Path(paths.state_folder(build)), Path(paths.not_started_file(build))
    has_ctests_folder = (build / ctest_records.TEMPORARY).is_dir()
    if not (state.is_dir() or has_ctests_folder or (build / "CMakeCache.txt").is_file()):
        raise InputError(Diagnostic(build, None, "this is not a build tree; pass the folder in which ctest ran"))
    if not_started.is_file():
        # All else in the tree is of an earlier run.
        report.runs.append(Run(str(build)))
        report.problems.append(_why_not_started(build, not_started))
        return set()

    last = _read_record(build, report)
    run = Run(str(build), last.id, last.host, last.started, last.devices, last.shard) if last else Run(str(build))
    records = (
        ctest_records.kept(build, last) if last and last.parts else ctest_records.left_by_ctest(build, run.started)
    )
    run_ids = {last.id, *(part.run for part in last.parts)} if last else set()
    drop_in_ids = {
        each for source in records.sources if source.log for each in drop_in_runs.with_log(build, source.log)
    }
    results, damaged = _read_results(build, run_ids | drop_in_ids)
    run.tests = agreement.tests_of(build, results, records)
    report.runs.append(run)
    report.problems += records.problems
    report.damage += [error.diagnostic for error in damaged if _may_be_of_this_run(error, run, records)]
    return run_ids


def _why_not_started(build: Path, note: Path) -> str:
    why = " ".join(readable(note.read_text(encoding="utf-8", errors="replace")).split())[-500:]
    return f"the last ctest in {build} could not start its tests: {why or 'it was stopped, or is starting just now'}"


def _read_record(build: Path, report: Report) -> LastRun | None:
    path = Path(paths.last_run_file(build))
    try:
        return last_run.read(build)
    except DamagedError as error:
        report.damage.append(error.diagnostic)
    except FileNotFoundError:
        if Path(paths.ctest_folder(build)).is_dir():
            report.problems.append(f"{display_path(path)} is missing; copy it again, or run ctest again")
    return None


def _read_results(build: Path, run_ids: set[str]) -> tuple[list[SupervisedAttempt], list[DamagedError]]:
    results, damaged = [], []
    for path in Path(paths.tests_folder(build)).glob(f"*/*/{paths.RESULT_NAME}") if run_ids else ():
        try:
            results.append(stored.read_attempt(path.parent))
        except DamagedError as error:
            damaged.append(error)
        except FileNotFoundError:
            continue  # a test that is starting just now has removed its old attempts
    return [result for result in results if result.run in run_ids], damaged


def _may_be_of_this_run(error: DamagedError, run: Run, records: Records) -> bool:
    """It is an earlier run's if CTest's log names no attempt of that test which lacks its result."""
    if records.problems or not records.sources:
        return True
    without_result = (
        test for test in run.tests if not test.disabled and not all(each.folder for each in test.attempts)
    )
    folder = Path(error.path).parents[1].name
    return any(
        folder == Path(paths.test_folder(run.build, test.name)).name or folder.endswith(f"+{test.name}")
        for test in without_result
    )


def _shard_problems(runs: list[Run]) -> Iterator[str]:
    shards = [run.shard for run in runs if run.shard]
    for count in sorted({shard["count"] for shard in shards}):
        given = Counter(shard["index"] for shard in shards if shard["count"] == count)
        if missing := [f"{index}/{count}" for index in range(1, count + 1) if index not in given]:
            yield f"missing shard: {some(missing, _NAMES_SHOWN)}"
        if repeated := [f"{index}/{count}" for index in sorted(given) if given[index] > 1]:
            yield f"shard given twice: {some(repeated, _NAMES_SHOWN)}"
    if len({shard["split"] for shard in shards}) > 1:
        yield "the shards divided the tests differently; give them all the same tests, selection and history"
    for run in runs:
        seen = {test.name.rpartition("/")[2] for test in run.tests} | {test.name for test in run.tests}
        if run.shard and (missing := [name for name in run.shard.get("tests") or () if name not in seen]):
            yield f"missing test in shard {run.shard['index']}/{run.shard['count']}: {some(missing, _NAMES_SHOWN)}"
