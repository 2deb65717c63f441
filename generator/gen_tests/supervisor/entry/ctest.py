"""From a registered test to a supervised job, and its result into the build tree."""

from __future__ import annotations

import dataclasses
import os
import signal
import time
from typing import Any

from gen_tests.base import processes, temporary
from gen_tests.base.errors import EXIT_BAD_INPUT, EXIT_INTERRUPTED, InputError
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree import attempts, ctest_run, history, manifest, paths
from gen_tests.buildtree.ctest_run import CtestRun
from gen_tests.buildtree.manifest import Spec
from gen_tests.buildtree.result import Result
from gen_tests.forkserver import pool_start
from gen_tests.forkserver.start import why_all_are_cold
from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder, strictness, variables
from gen_tests.protocol.debugging import SECONDS_OF_NO_LIMIT, Pause
from gen_tests.protocol.events import Note
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Placement, Refusal
from gen_tests.rank import coverage
from gen_tests.supervisor.entry import supervised
from gen_tests.supervisor.output import say
from gen_tests.supervisor.prepare import overruled, placement, rerun, row, sources, workdir

# CTest holds a test's output in memory. The rest of a longer log is in the build tree.
_MOST_OUTPUT = 8 * 2**20
_SECONDS_FOR_CTEST_TO_ACT = 5
# How CTest, and so the history, sees a test with WILL_FAIL.
_AS_EXPECTED = {Outcome.PASSED: Outcome.FAILED, Outcome.FAILED: Outcome.PASSED}


def main(arguments: list[str], started: float) -> int:
    try:
        if len(arguments) != 2:
            raise InputError("usage: python -m gen_tests.run BUILD TEST")
        build = os.path.abspath(arguments[0])
        run = ctest_run.current()
        if run:
            processes.signal_when_parent_dies(signal.SIGTERM)
        spec = manifest.read_one(build, arguments[1])
        result = _Attempt(build, spec, run, started).run()
        if run and result.status is Outcome.TIMED_OUT:
            _wait_for_ctest_to_time_out(spec, started + run.seconds_to_prepare)
        if run and spec.will_fail and result.status.is_failure and not _is_the_expected_failure(result):
            say("gen_tests: this is not the failure that WILL_FAIL expects, since nothing was tested")
            os.kill(os.getpid(), signal.SIGKILL)  # CTest inverts an exit status, but not a signal
        return result.exit_code
    except (InputError, OSError) as error:
        say(str(error))
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


class _Attempt:
    def __init__(self, build: str, spec: Spec, run: CtestRun | None, started: float) -> None:
        self._build, self._spec, self._run, self._started = build, spec, run, started
        self._run_id = run.id if run else f"{attempts.BY_HAND}{os.getpid()}"
        self._started_on_the_clock = time.time() - (time.monotonic() - started)
        self._last_seed = attempts.last_seed(build, spec.id) if spec.is_strict(os.environ) else None
        self._rerun = rerun.command(build, spec.id, {})
        self._folder = attempts.begin(build, spec.id, self._run_id)
        self._devices: list[str] = []
        self._workdir: workdir.WorkingDirectory | None = None
        self._temporary = ""

    def run(self) -> Result:
        spec = self._spec
        cause = "the test was killed before it could report"
        self._write(Result(name=spec.name, status=Outcome.FAILED, cause=cause), pid=os.getpid())
        try:
            job = self._prepare()
        except InputError as error:
            job = Refusal(Outcome.FAILED, error.diagnostics[0].text)
        except OSError as error:
            job = Refusal(Outcome.FAILED, f"cannot prepare the test: {error}")
        if isinstance(job, Job):
            overruled.note(job, spec.variables())
            return supervised.run(job, then=self._finish)
        result = supervised.without_running(spec.name, max(spec.ranks, 1), self._folder, job.outcome, job.reason)
        self._finish(result)
        return result

    def _prepare(self) -> Job | Refusal:
        spec = self._spec
        env = strictness.seeded(row.env_of(spec), self._last_seed)
        self._rerun = rerun.command(self._build, spec.id, env)
        placed = self._place(env)
        if isinstance(placed, Refusal):
            return placed
        self._devices = placed.devices
        if self._run and not why_all_are_cold(env):
            pool_start.start_unless_served(self._run.secret, self._run.pid, self._run.id)
            env[variables.POOL] = self._run.secret
        self._temporary = temporary.create(self._run_id)
        env |= {name: self._temporary for name in temporary.VARIABLES if name not in spec.variables()}
        env[variables.CACHE] = self._temporary + os.pathsep + paths.framework_cache(self._build)
        cwd = self._working_directory(env)
        kind, words = row.command_of(spec, cwd)
        if spec.launcher and variables.DEBUGGER in env:
            env["TEST_TIMEOUT"] = str(SECONDS_OF_NO_LIMIT)  # a launcher's own limit would not wait for the user
        # With ranks or a launcher, the output waits so that the cause of a failure can come first.
        is_one_story = spec.ranks < 2 and not spec.launcher
        job = Job(
            name=spec.name,
            kind=kind,
            words=words,
            framework=spec.framework,
            ranks=spec.ranks,
            nodes=spec.nodes,
            num_port=spec.num_port,
            need=spec.need,
            placement=placed,
            env=env,
            cwd=cwd,
            source=spec.source,
            binary=spec.binary,
            folder=self._folder,
            timeout=spec.timeout,
            deadline=self._deadline(),
            rerun=self._rerun,
            prints_live=is_one_story or not self._run or self._run.is_verbose,
            most_output=_MOST_OUTPUT,
        )
        return row.with_its_sources(job, spec, self._build)

    def _place(self, env: dict[str, str]) -> Placement | Refusal:
        if self._spec.nodes > 1:
            from gen_tests.supervisor.groups.hosts.starting import shortage

            return shortage(self._spec.nodes, env) or Placement()
        return placement.of_row(self._spec, self._run, env)

    def _working_directory(self, env: dict[str, str]) -> str:
        spec = self._spec
        # Coverage goes by where a link leads, and its data should name the sources.
        extent = sources.extent_of(spec, links_python_files=coverage.is_measured(env))
        env[variables.PROJECT] = extent.root
        if not workdir.is_mirrored(spec):
            return spec.working_directory or spec.source
        self._workdir = workdir.WorkingDirectory(self._build, extent)
        env[variables.MIRROR] = self._workdir.mirror.top
        env["PYTHONPATH"] = row.python_path_in(self._workdir.counterpart_of, spec, env)
        for note in self._workdir.notes():
            recorder.record_in(self._folder, 0, Note(note))
        return self._workdir.path

    def _deadline(self) -> float:
        """The time for the working directory is not the test's, as far as CTest has been told to allow for it."""
        spared = self._workdir.seconds if self._workdir else 0
        if self._run:
            spared = min(spared, self._run.seconds_to_prepare)
        limit = self._spec.timeout
        return self._started + spared + limit - _time_to_report(limit, self._spec) if limit else 0

    def _finish(self, result: Result) -> None:
        if self._workdir:
            self._workdir.mirror.tidy(keep_in=paths.work_folder(self._folder))
        if self._temporary:
            remove_folder(self._temporary)
        seconds = round(time.monotonic() - self._started, 3)
        self._write(result, seconds=seconds, devices=self._devices, timeout=self._spec.timeout)
        if self._run:
            status = result.status
            if self._spec.will_fail and (status is Outcome.PASSED or _is_the_expected_failure(result)):
                status = _AS_EXPECTED[status]
            if _is_an_experiment(self._spec):
                status = Outcome.INTERRUPTED  # which nobody counts
            entry = history.Entry(self._spec.id, self._run.id, round(time.time(), 3), status.value, seconds)
            history.append(paths.history_file(self._build), entry)

    def _write(self, result: Result, **facts: Any) -> None:
        if result.status is Outcome.FAILED and not result.rerun:
            result = dataclasses.replace(result, rerun=self._rerun)
        facts |= {"id": self._spec.id, "run": self._run_id, "started": self._started_on_the_clock}
        attempts.write(self._folder, attempts.StoredAttempt(result=result, **facts))


def _is_the_expected_failure(result: Result) -> bool:
    return result.status is Outcome.FAILED and not result.is_untested


def _is_an_experiment(spec: Spec) -> bool:
    """Some cases only, a strict run, or a stay in the debugger: none says how the test usually does, or how fast."""
    if spec.is_strict(os.environ) and not spec.is_strict({}):
        return True
    is_partial = variables.SELECT in os.environ or variables.SELECT_IDS in os.environ
    return is_partial or Pause.read(os.environ.get(variables.DEBUGGER, "")).seconds() > 0


def _time_to_report(limit: float, spec: Spec) -> float:
    """Stacks, clean-up and printing have to be over when CTest kills the test. A short test cannot spare much."""
    wanted = min(max(limit / 20, 2.5), 5)
    if spec.command:
        wanted += 3  # a debugger has to read the program's symbols
    return min(wanted, limit / 3)


def _wait_for_ctest_to_time_out(spec: Spec, started: float) -> None:
    """CTest says Timeout, and `--repeat after-timeout` tries again, only if it kills the test itself."""
    if spec.timeout and variables.DEBUGGER not in os.environ:  # with a debugger, CTest has no limit
        time.sleep(max(started + spec.timeout + _SECONDS_FOR_CTEST_TO_ACT - time.monotonic(), 0))
