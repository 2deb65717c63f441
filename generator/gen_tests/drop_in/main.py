"""The command: watching a line for mpiexec or handing it over, and ending as the real mpiexec has."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import time
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.base.errors import EXIT_BAD_INPUT, EXIT_FAILED, EXIT_INTERRUPTED, InputError, cause_of
from gen_tests.base.wording import some
from gen_tests.buildtree.result import Result
from gen_tests.drop_in import attempt, callers, detached
from gen_tests.drop_in.callers import Caller
from gen_tests.frameworks.mpi import command_line, installation
from gen_tests.frameworks.mpi.command_line import CannotWatch
from gen_tests.frameworks.mpi.variables import MPIEXEC_VARIABLE
from gen_tests.outcome import Outcome
from gen_tests.protocol import strictness, variables

# With these, mpiexec or a test framework only answers a question.
_QUESTIONS = (
    *("--version", "-version", "-V", "--help", "-help", "-h", "--info", "-info"),
    *("--gtest_list_tests", "--list-tests", "--list-test-names-only", "--list-test-cases", "--list_content"),
)
_SECONDS_FOR_CTEST_TO_ACT = 5
_MOST_TIMES_HANDED_OVER = 2  # a rank may call us in its turn


def main() -> NoReturn:
    if sys.platform != "linux":
        sys.exit("gen_tests: error: gen-tests-mpiexec works on Linux only; use the real mpiexec")
    caller = None
    try:
        env = processes.environment_at_start(os.getpid())
        arguments = sys.argv[1:]
        times = len(env.get(variables.HANDED_OVER, ""))
        if variables.KEY in env or times >= _MOST_TIMES_HANDED_OVER:
            raise InputError(f"the mpiexec that was found leads back to gen-tests-mpiexec; set {MPIEXEC_VARIABLE}")
        is_watched_already = variables.FOLDER in env
        if is_watched_already or times or variables.LISTING in env or _is_a_question(arguments):
            _hand_over(arguments, env)
        caller = callers.find()
        _end(_watch(arguments, env, caller), caller)
    except (InputError, OSError) as error:
        _say(f"error: {cause_of(error)}")
        _fail(caller, EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        _fail(caller, EXIT_INTERRUPTED)


def _is_a_question(arguments: list[str]) -> bool:
    """Among a program's arguments, a short one may mean anything."""
    if len(arguments) < 2:
        return all(word in _QUESTIONS for word in arguments)
    return any(word in _QUESTIONS and word.startswith("--") for word in arguments)


def _watch(arguments: list[str], env: dict[str, str], caller: Caller | None) -> Result:
    try:
        line = command_line.read(arguments, env)
        _refuse_several_hosts(env)
    except CannotWatch as why:
        if not (caller and caller.reads_output):
            _say(f"this goes to mpiexec unwatched, since {why}")
        _hand_over(arguments, env)
    strictness.check(env)
    env = env | {MPIEXEC_VARIABLE: _real_mpiexec(line.words, line.folder, env)}
    if not caller:
        return attempt.run(line, env, caller)
    result = detached.run(functools.partial(_attempt_or_its_error, line, env, caller))
    return result or Result(name=caller.name, status=Outcome.FAILED, report="the supervisor was killed")


def _attempt_or_its_error(line: command_line.CommandLine, env: dict[str, str], caller: Caller, client: int) -> Result:
    try:
        return attempt.run(line, env, caller, client)
    except OSError as error:
        return Result(name=caller.name, status=Outcome.FAILED, report=f"cannot prepare the test: {error}")


def _refuse_several_hosts(env: dict[str, str]) -> None:
    is_in_a_batch_job = any(name in env for name in ("PBS_NODEFILE", "LSB_JOBID", "PE_HOSTFILE"))
    if is_in_a_batch_job or env.get("SLURM_JOB_NUM_NODES", "1") != "1" or "HYDRA_HOST_FILE" in env:
        raise CannotWatch("its ranks may go to other hosts")


def _real_mpiexec(words: list[str], folder: str, env: dict[str, str]) -> str:
    """The program may come after a wrapper, such as `env` or valgrind."""
    programs = filter(None, (command_line.find_program(word, folder, env) for word in words))
    library = next(filter(None, (installation.library_of(program, env) for program in programs)), "")
    mpiexec = installation.find_mpiexec(env, env.get(MPIEXEC_VARIABLE, ""), library)
    if not mpiexec:
        raise InputError(f"the real mpiexec is not on PATH; install Open MPI or MPICH, or set {MPIEXEC_VARIABLE}")
    return mpiexec


def _hand_over(arguments: list[str], env: dict[str, str]) -> NoReturn:
    env = env | {variables.HANDED_OVER: env.get(variables.HANDED_OVER, "") + "+"}
    processes.execute([_real_mpiexec(arguments, os.getcwd(), env), *arguments], env)


def _end(result: Result, caller: Caller | None) -> NoReturn:
    is_finding = attempt.is_finding(result, caller)
    # A word of ours could match the test's patterns, or spoil what its script compares.
    if is_finding or not caller or (not caller.reads_output and (result.exit_status or not caller.is_a_script)):
        _report(result)
    if caller and result.status is Outcome.TIMED_OUT:  # CTest says Timeout only if it kills the test itself
        time.sleep(max(caller.started + caller.timeout + _SECONDS_FOR_CTEST_TO_ACT - time.monotonic(), 0))
    if is_finding or result.exit_status is None:
        _fail(caller, result.exit_code or EXIT_FAILED)
    processes.end_as(result.exit_status)


def _report(result: Result) -> None:
    has_failed = result.status.is_failure
    lines = [result.report if has_failed else "", *result.leaks]
    if result.unjudged:
        lines.append(f"not judged: {some(result.unjudged)}")
    if has_failed:
        lines += [result.folder and f"the logs are in {result.folder}", result.rerun and f"rerun: {result.rerun}"]
        if result.strict_seed is not None and not result.rerun:
            lines.append(f"strict, seed {result.strict_seed}")
    for line in filter(None, lines):
        _say(line)


def _say(text: str) -> None:
    with contextlib.suppress(OSError):
        print(f"gen_tests: {text}", file=sys.stderr, flush=True)


def _fail(caller: Caller | None, status: int) -> NoReturn:
    """WILL_FAIL and the like can turn an exit status green, but not a signal."""
    processes.end_as(-signal.SIGKILL if caller and caller.may_pass_by_failing else status)
