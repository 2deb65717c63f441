"""The process behind launch(): the watchdog of one job after another, since the caller's process is not ours."""

from __future__ import annotations

import dataclasses
import gc
import importlib
import os
import sys

from gen_tests.base import processes
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree.result import Result
from gen_tests.forkserver import pool_address, pool_start
from gen_tests.forkserver.start import why_all_are_cold
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables, wire
from gen_tests.supervisor.entry import supervised
from gen_tests.supervisor.entry.connection import Request
from gen_tests.supervisor.output import say

# Imported here once, instead of in the forks of every launch.
_USED_BY_FORKS = ("gen_tests.calls.check", "gen_tests.forkserver.stand_in")


def main(mark: str) -> None:
    """Requests are lines on standard input. Each one's output ends with a line of `mark` and the result."""
    processes.name_as_ours()
    pool = _pool()
    for module in _USED_BY_FORKS if pool else ():
        importlib.import_module(module)
    gc.freeze()
    while line := _read_line():
        result = _serve(wire.decode(line, Request), pool)
        sys.stdout.flush()
        say(mark.encode() + wire.encode(result))
    os._exit(0)


def _pool() -> dict[str, str]:
    """The variable that names the pool of warm parents: that of the enclosing test, or else one of our own."""
    if why_all_are_cold(os.environ):
        return {}
    secret = os.environ.get(variables.POOL)
    if not secret or not pool_address.is_served(secret):
        secret = os.urandom(16).hex()
        pool_start.start_unless_served(secret, owner=os.getpid(), run_id=os.urandom(6).hex())
    return {variables.POOL: secret}


def _serve(request: Request, pool: dict[str, str]) -> Result:
    def tidy(result: Result) -> None:
        if request.keeps_only_bad_logs and result.status not in (Outcome.FAILED, Outcome.TIMED_OUT):
            remove_folder(request.job.folder)

    return supervised.run(dataclasses.replace(request.job, env=request.job.env | pool), then=tidy, client=0)


def _read_line() -> bytes:
    """Without sys.stdin, whose buffer the forked ranks inherit."""
    line = b""
    while not line.endswith(b"\n"):
        chunk = os.read(0, 2**16)
        if not chunk:
            return b""
        line += chunk
    return line
