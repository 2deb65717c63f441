"""Running a script or a command under the supervisor, from any Python process."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
import tempfile
import time
import unittest
from collections.abc import Mapping, Sequence

from gen_tests.base.errors import InputError, cause_of
from gen_tests.base.files import PathLike
from gen_tests.buildtree import paths, timeouts
from gen_tests.buildtree.result import Result
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol import events, recorder, strictness, variables
from gen_tests.protocol.events import CaseOutcome, Launched
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.placement import Need, Placement, Refusal
from gen_tests.supervisor.entry import connection
from gen_tests.supervisor.prepare import environment
from gen_tests.supervisor.prepare.placement import machine_for, of_job


class LaunchError(AssertionError):
    """A launch that failed. Its text opens with the rank that failed first."""

    def __init__(self, result: Result) -> None:
        super().__init__(f"{result.report}\nThe logs are in {result.folder}" if result.folder else result.report)
        self.result = result


def run_script(
    script: PathLike,
    ranks: int,
    args: Sequence[object] = (),
    *,
    env: Mapping[str, object] | None = None,
    timeout: float | None = None,
    cwd: PathLike | None = None,
    folder: PathLike | None = None,
    device_kind: str = "",
    framework: str = "",
) -> Result:
    """Run a Python script as `ranks` ranks. Logs go to `folder`; by default to the test's, or a temporary one."""
    path = os.path.abspath(script)
    job = _job(JobKind.SCRIPT, [path, *map(str, args)], ranks, env or {}, cwd, framework)
    placement = of_job(job, machine_for(job))
    if isinstance(placement, Refusal):
        print(f"gen_tests: {job.name} failed: {placement.reason}", flush=True)
        return Result(name=job.name, status=Outcome.FAILED, cause=placement.reason, report=placement.reason)
    if device_kind and not placement.is_on_cpu:
        placement = dataclasses.replace(placement, kind=device_kind)
    return _run(dataclasses.replace(job, placement=placement), timeout, folder)


def run_command(
    command: Sequence[object],
    *,
    env: Mapping[str, object] | None = None,
    timeout: float | None = None,
    cwd: PathLike | None = None,
    folder: PathLike | None = None,
) -> Result:
    """Run a command line as one process, which sees all the devices that this one sees."""
    job = _job(JobKind.COMMAND, list(map(str, command)), 0, env or {}, cwd)
    return _run(dataclasses.replace(job, placement=Placement(kind="as inherited")), timeout, folder)


def check_ranks(ranks: object) -> None:
    if not isinstance(ranks, int) or ranks < 1:
        raise ValueError(f"ranks is {ranks!r}; pass a whole number from 1 up")


def check_framework(framework: object) -> None:
    try:
        adapter_for("" if framework is None else str(framework))
    except InputError as error:
        raise ValueError(f"framework is {framework!r}: {cause_of(error)}") from None


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is {timeout!r}; pass a positive number of seconds, or None")


def raise_unless_passed(result: Result) -> Result:
    if result.status is Outcome.SKIPPED:
        raise unittest.SkipTest(result.cause)
    if result.status is not Outcome.PASSED:
        raise LaunchError(result)
    return result


def find_script(script: PathLike) -> str:
    """In the working directory, or else beside the module that called us, or one that called that."""
    folders = [os.getcwd()]
    frame = sys._getframe(1)
    while frame.f_back:
        frame = frame.f_back
        module, file = frame.f_globals.get("__name__", ""), frame.f_globals.get("__file__")
        if module.partition(".")[0] in ("unittest", "_pytest", "runpy", "threading"):
            break
        if file and not module.startswith("gen_tests."):
            folders.append(os.path.dirname(os.path.abspath(file)))
    folders = list(dict.fromkeys(folders))
    for folder in folders:
        if os.path.isfile(path := os.path.join(folder, script)):
            return path
    where = "" if os.path.isabs(script) else f" in {' or '.join(folders)}"
    raise FileNotFoundError(f"the script {os.fspath(script)} does not exist{where}")


def _job(
    kind: JobKind, words: list[str], ranks: int, env: Mapping[str, object], cwd: PathLike | None, framework: str = ""
) -> Job:
    folder = os.path.abspath(cwd or ".")
    framework = framework or os.environ.get(variables.FRAMEWORK, "")
    own = {name: str(value) for name, value in env.items()} | ({variables.FRAMEWORK: framework} if framework else {})
    python_path = [os.path.join(folder, entry) for entry in own.get("PYTHONPATH", "").split(os.pathsep) if entry]
    return Job(
        name=os.path.basename(words[0]),
        kind=kind,
        words=words,
        framework=framework,
        ranks=ranks,
        need=Need(count=ranks),
        env=strictness.seeded(environment.for_job(own, ranks, python_path, variables.FOR_A_LAUNCH)),
        cwd=folder,
    )


def _run(job: Job, timeout: float | None, folder: PathLike | None) -> Result:
    is_temporary = not folder and variables.FOLDER not in os.environ
    job = dataclasses.replace(job, folder=_log_folder(folder))
    if timeout:
        timeout *= timeouts.scale_in(os.environ)
        timeout += strictness.SECONDS_OF_DELAY * strictness.is_on(job.env)
        job = dataclasses.replace(job, timeout=timeout, deadline=time.monotonic() + timeout)
    result = connection.run(job, keeps_only_bad_logs=is_temporary)
    for note in result.notes:
        recorder.note(note)
    for calls in result.unjudged:
        recorder.unjudged(calls)
    recorder.record(Launched(job.ranks, result.device, result.leaks, result.calls, result.judged_calls))
    if variables.OBSERVED in os.environ and not result.status.is_failure:
        # A row's launcher has started it, outside any case, so its cases are the row's.
        for case in result.cases:
            recorder.record(CaseOutcome(case.id, case.status, case.text, case.seconds))
    return result


def _log_folder(wanted: PathLike | None) -> str:
    if wanted:
        os.makedirs(wanted, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(events.file_in(wanted))
        return os.path.abspath(wanted)
    if outer := os.environ.get(variables.FOLDER):
        return paths.new_numbered_folder(outer, paths.LAUNCH_PREFIX)
    return tempfile.mkdtemp(prefix="gen_tests-")
