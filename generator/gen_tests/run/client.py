"""Running a script or a command under the supervisor, from any Python process."""

from __future__ import annotations

import atexit
import contextlib
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from collections.abc import Mapping, Sequence

from gen_tests.run import devices, environment, events
from gen_tests.run.hook import sitecustomize
from gen_tests.run.job import COMMAND, FAILED, PASSED, SCRIPT, SKIPPED, Job, Result

PathLike = str | os.PathLike[str]

# These differ from one launch to the next, and no import reads them.
_NOT_READ_AT_IMPORT = ("PYTEST_CURRENT_TEST", "PADDLE_DIST_UT_PORT", sitecustomize.STACKS_VARIABLE)
_MOST_IDLE_SERVERS = 3


class LaunchError(AssertionError):
    """A launch that failed. Its text opens with the rank that failed first."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.report + (result.folder and f"\nThe logs are in {result.folder}"))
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
    selector: str = "",
) -> Result:
    """Run a Python script as `ranks` ranks. Logs go to `folder`; by default to the test's, or a temporary one."""
    path = os.path.abspath(script)
    job = Job(name=os.path.basename(path), kind=SCRIPT, words=[path, *map(str, args)], ranks=ranks, test_file=path)
    return _run(job, env or {}, timeout, cwd, folder, selector)


def run_command(
    command: Sequence[object],
    *,
    env: Mapping[str, object] | None = None,
    timeout: float | None = None,
    cwd: PathLike | None = None,
    folder: PathLike | None = None,
) -> Result:
    """Run a command line as one process, which sees all the devices that this one sees."""
    words = list(map(str, command))
    return _run(Job(name=os.path.basename(words[0]), kind=COMMAND, words=words), env or {}, timeout, cwd, folder, "")


def check_ranks(ranks: object) -> None:
    if not isinstance(ranks, int) or ranks < 1:
        raise ValueError(f"ranks is {ranks!r}; pass a whole number from 1 up")


def check_timeout(timeout: float | None) -> None:
    if timeout is not None and not timeout > 0:
        raise ValueError(f"timeout is {timeout!r}; pass a positive number of seconds, or None")


def raise_unless_passed(result: Result) -> Result:
    if result.status == SKIPPED:
        raise unittest.SkipTest(result.cause)
    if result.status != PASSED:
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


def _run(
    job: Job,
    env: Mapping[str, object],
    timeout: float | None,
    cwd: PathLike | None,
    folder: PathLike | None,
    selector: str,
) -> Result:
    own = {name: str(value) for name, value in env.items()}
    job.cwd = os.path.abspath(cwd or ".")
    python_path = [os.path.join(job.cwd, entry) for entry in own.get("PYTHONPATH", "").split(os.pathsep) if entry]
    job.env = environment.for_job(own, job.ranks, python_path)
    if job.ranks:
        placement = devices.place(devices.Need(count=job.ranks), devices.discover(job.env), None, job.env)
        if placement.refusal:
            print(f"gen_tests: {job.name} failed: {placement.refusal}", flush=True)
            return Result(name=job.name, status=FAILED, cause=placement.refusal, report=placement.refusal)
        placement.selector = placement.selector and (selector or placement.selector)
        environment.place(job, placement)
    else:
        job.device = "as inherited"
    # The enclosing test's supervisor can then show our ranks' stacks too.
    if stacks := os.environ.get(sitecustomize.STACKS_VARIABLE):
        job.env[sitecustomize.STACKS_VARIABLE] = stacks
    job.folder, job.temporary = _folder(folder)
    if timeout:
        job.timeout, job.deadline = timeout, time.monotonic() + timeout
    result = _pool.run(job)
    for note in result.notes:
        events.note(note)
    if job.ranks:
        events.record(events.LAUNCHED, text=result.device, ranks=result.ranks, folder=result.folder)
    return result


def _folder(wanted: PathLike | None) -> tuple[str, bool]:
    if wanted:
        os.makedirs(wanted, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(os.path.join(wanted, events.FILE_NAME))
        return os.path.abspath(wanted), False
    if outer := os.environ.get(events.FOLDER_VARIABLE):
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                os.mkdir(path := os.path.join(outer, f"launch-{number}"))
                return path, False
    return tempfile.mkdtemp(prefix="gen_tests-"), True


class _Server:
    def __init__(self, env: dict[str, str]) -> None:
        self.env = env
        self._mark = os.urandom(8).hex()
        self._process = subprocess.Popen(
            environment.python_command("gen_tests.run.server", f"main({self._mark!r})"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job) -> Result:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(job.to_json().encode() + b"\n")
            self._process.stdin.flush()
        cause = "the supervisor was killed, or Paddle's import crashed or hung"
        return self._print_until_result() or Result(name=job.name, cause=cause, report=cause, folder=job.folder)

    def close(self) -> None:
        """Its job, if it has one, is stopped."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(OSError):
            self._process.stdin.close()
        self._print_until_result()
        self._process.stdout.close()
        self._process.wait()

    def disown(self) -> None:
        """In a fork of the client: its copy of the pipe would keep the server from seeing the client go."""
        assert self._process.stdin
        with contextlib.suppress(OSError, ValueError), open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), self._process.stdin.fileno(), inheritable=False)

    def _print_until_result(self) -> Result | None:
        assert self._process.stdout
        for line in self._process.stdout:
            text, mark, answer = line.decode(errors="replace").partition(self._mark)
            with contextlib.suppress(OSError, ValueError):
                print(text, end="", flush=True)
            if mark:
                return Result(**json.loads(answer))
        return None


class _Pool:
    """A server is reused only for the very same environment, since any variable may matter to an import."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Server] = []
        self._all: set[_Server] = set()

    def run(self, job: Job) -> Result:
        env = {name: value for name, value in job.env.items() if name not in _NOT_READ_AT_IMPORT}
        with self._lock:
            server = next((each for each in self._idle if each.env == env and each.is_alive), None)
            if server:
                self._idle.remove(server)
        server = server or _Server(env)
        self._all.add(server)
        try:
            result = server.run(job)
        except BaseException:
            self._close(server)
            raise
        with self._lock:
            self._idle.append(server)
            if len(self._idle) > _MOST_IDLE_SERVERS:
                self._close(self._idle.pop(0))
        return result

    def close(self) -> None:
        while self._idle:
            self._close(self._idle.pop())

    def forget(self) -> None:
        for server in self._all:
            server.disown()
        self._lock, self._idle, self._all = threading.Lock(), [], set()

    def _close(self, server: _Server) -> None:
        self._all.discard(server)
        server.close()


_pool = _Pool()
atexit.register(_pool.close)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.forget)
