"""From a command line for mpiexec to a supervised job, and its result into the build tree."""

from __future__ import annotations

import dataclasses
import os
import re
import shlex
import time

from gen_tests.base import temporary
from gen_tests.base.errors import EXIT_SKIPPED
from gen_tests.base.files import folders_above
from gen_tests.base.installation import HOOK_FOLDER
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree import attempts, paths
from gen_tests.buildtree.result import Result
from gen_tests.drop_in.callers import Caller
from gen_tests.frameworks.mpi.adapter import MpiAdapter
from gen_tests.frameworks.mpi.command_line import CommandLine
from gen_tests.outcome import Outcome
from gen_tests.protocol import strictness, variables
from gen_tests.protocol.job import Job, JobKind
from gen_tests.supervisor.entry import supervised


def run(line: CommandLine, env: dict[str, str], caller: Caller | None, client: int | None = None) -> Result:
    attempt = _Attempt(line, env, caller)
    return attempt.as_ctest_sees(supervised.run(attempt.job, attempt.finish, client))


def is_finding(result: Result, caller: Caller | None) -> bool:
    """Whether it is a failure that the exit status of the real mpiexec does not stand for."""
    if (result.calls and result.calls.disagreement) or (result.status.is_failure and not result.exit_status):
        return True
    if result.exit_status == _skip_status(caller):
        return result.has_sanitizer_report or result.case_failed_first
    return result.has_sanitizer_report and bool(caller and caller.reads_output and not caller.will_fail)


def _skip_status(caller: Caller | None) -> int | None:
    return caller.skip_status if caller else EXIT_SKIPPED


class _Attempt:
    def __init__(self, line: CommandLine, env: dict[str, str], caller: Caller | None) -> None:
        self._caller, self._started = caller, time.time()
        self._is_stored = bool(caller and caller.name)
        self._id = f"mpiexec/{caller.name}" if caller else ""
        if caller and caller.name:
            last_seed = attempts.last_seed(caller.build, self._id) if strictness.is_on(env) else None
            folder = attempts.begin(caller.build, self._id, caller.run)
        else:
            last_seed, folder = None, temporary.create("mpi")
        self.job = Job(
            name=(caller and caller.name) or os.path.basename(line.words[0]),
            kind=JobKind.PROGRAM,
            words=line.words,
            framework=MpiAdapter.name,
            ranks=line.ranks,
            starter_options=line.options,
            env=_with_our_variables(strictness.seeded(env, last_seed), caller),
            cwd=line.folder,
            folder=folder,
            timeout=caller.timeout if caller else 0,
            deadline=_deadline(caller) if caller and caller.timeout else 0,
            prints_live=False,
            output_is_judged=bool(caller and (caller.reads_output or caller.is_a_script)),
        )
        cause = "the test was killed before it could report"
        self._store(Result(name=self.job.name, status=Outcome.FAILED, cause=cause, ranks=line.ranks), os.getpid())

    def finish(self, result: Result) -> None:
        self._store(self.as_ctest_sees(result), pid=None)
        if not self._is_stored:
            remove_folder(self.job.folder)

    def as_ctest_sees(self, result: Result) -> Result:
        """Here the test's properties say which status is a skip. Its devices are its own affair."""
        status, cause, report = result.status, result.cause, result.report
        if result.exit_status and not is_finding(result, self._caller):
            if result.exit_status == _skip_status(self._caller):
                status = Outcome.SKIPPED
            elif not status.is_failure:
                status = Outcome.FAILED
            if status is not result.status:
                cause = report = f"mpiexec exited with status {result.exit_status}"
        return dataclasses.replace(
            result,
            status=status,
            cause=cause,
            report=report,
            rerun=self._rerun() if status.is_failure else "",
            folder=result.folder if self._is_stored else "",
            device="",
            start="",
            why_cold="",
        )

    def _rerun(self) -> str:
        if not self._caller or not self._caller.name:
            return ""
        seed = strictness.seed_in(self.job.env)
        settings = "" if seed is None else f"{variables.STRICT}=1 {variables.SEED}={seed} "
        configuration = ["-C", name] if (name := self.job.env.get("CMAKE_CONFIG_TYPE")) else []
        pattern = re.sub(r"[][.*+?^$|()\\]", r"\\\g<0>", self._caller.name)
        return settings + shlex.join(["ctest", "--test-dir", self._caller.build, *configuration, "-R", f"^{pattern}$"])

    def _store(self, result: Result, pid: int | None) -> None:
        if self._caller and self._is_stored:
            stored = attempts.StoredAttempt(
                result=result,
                id=self._id,
                run=self._caller.run,
                started=self._started,
                seconds=round(time.time() - self._started, 3),
                timeout=self._caller.timeout,
                pid=pid,
                caller=self._caller.process,
            )
            attempts.write(self.job.folder, stored)


def _with_our_variables(env: dict[str, str], caller: Caller | None) -> dict[str, str]:
    """A rank in Python needs the start-up hook for its stack. No framework but MPI hears of it, or is patched."""
    env = {name: value for name, value in env.items() if not name.startswith(variables.PRIVATE_PREFIX)}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [HOOK_FOLDER, env.get("PYTHONPATH")]))
    env[variables.FRAMEWORK] = MpiAdapter.name
    env[variables.PACKAGES] = f"{MpiAdapter.package}={MpiAdapter.name}"
    env[variables.RANK_VARIABLES] = MpiAdapter.rank_variable
    if build := caller.build if caller else _enclosing_build_tree():
        env[variables.CACHE] = os.pathsep + paths.framework_cache(build)  # the temporary folder stays the user's
    return env


def _enclosing_build_tree() -> str:
    folders = folders_above(os.path.join(os.getcwd(), "CMakeCache.txt"))
    trees = (each for each in folders if os.path.isfile(os.path.join(each, "CMakeCache.txt")))
    return next((each for each in trees if os.access(each, os.W_OK)), "")


def _deadline(caller: Caller) -> float:
    """It leaves the time to stop the ranks and to print. The stacks have been read before."""
    limit = caller.timeout
    return caller.started + limit - min(max(limit / 20, 1.5), 3, limit / 5)
