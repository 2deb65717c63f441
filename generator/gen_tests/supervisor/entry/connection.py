"""The caller's end of launch(): it hands a job to a server process, and prints what comes back."""

from __future__ import annotations

import atexit
import contextlib
import os
import subprocess
import sys
import threading
from dataclasses import dataclass

from gen_tests.base.installation import python_command
from gen_tests.buildtree.result import Result
from gen_tests.forkserver import circumstances
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables, wire
from gen_tests.protocol.job import Job


@dataclass(frozen=True)
class Request:
    job: Job
    keeps_only_bad_logs: bool


wire.declare(Request)


def run(job: Job, keeps_only_bad_logs: bool) -> Result:
    return _servers.run(Request(job, keeps_only_bad_logs))


class _Server:
    def __init__(self, started_in: str) -> None:
        self.started_in = started_in
        self._mark = os.urandom(8).hex()
        self._process = subprocess.Popen(
            python_command("gen_tests.supervisor.entry.server", f"main({self._mark!r})"),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={
                name: value
                for name, value in os.environ.items()
                if name == variables.POOL or not name.startswith(variables.PRIVATE_PREFIX)
            },
            start_new_session=True,
        )

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def run(self, request: Request) -> Result:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(wire.encode(request))
            self._process.stdin.flush()
        if result := self._print_until_result():
            return result
        job, cause = request.job, "the supervisor was killed"
        return Result(name=job.name, status=Outcome.FAILED, cause=cause, report=cause, folder=job.folder)

    def close(self) -> None:
        """Its job, if it has one, is stopped."""
        assert self._process.stdin and self._process.stdout
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.close()
        self._print_until_result()
        self._process.stdout.close()
        self._process.wait()

    def disown(self) -> None:
        """In a fork of the caller: its copy of the pipe would keep the server from seeing the caller go."""
        assert self._process.stdin
        if not self._process.stdin.closed:
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), self._process.stdin.fileno(), inheritable=False)

    def _print_until_result(self) -> Result | None:
        assert self._process.stdout
        for line in self._process.stdout:
            text, mark, answer = line.decode(errors="replace").partition(self._mark)
            with contextlib.suppress(OSError, ValueError):  # the caller's output may be closed
                print(text, end="", flush=True)
            if mark:
                return wire.decode(answer, Result)
        return None


class _Servers:
    """One for each launch that is under way. An idle one is used again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Server] = []
        self._all: set[_Server] = set()

    def run(self, request: Request) -> Result:
        server = self._take()
        try:
            result = server.run(request)
        except BaseException:
            self._close(server)
            raise
        with self._lock:
            self._idle.append(server)
        return result

    def close(self) -> None:
        while self._idle:
            self._close(self._idle.pop())

    def forget(self) -> None:
        for server in self._all:
            server.disown()
        self._lock, self._idle, self._all = threading.Lock(), [], set()

    def _take(self) -> _Server:
        """Ranks inherit the server's limits, so it must have been started with those that the caller has now."""
        now = circumstances.of_this_process()
        with self._lock:
            while self._idle:
                server = self._idle.pop()
                if server.is_alive and server.started_in == now:
                    return server
                self._close(server)
            server = _Server(now)
            self._all.add(server)
            return server

    def _close(self, server: _Server) -> None:
        self._all.discard(server)
        server.close()


_servers = _Servers()
atexit.register(_servers.close)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_servers.forget)
