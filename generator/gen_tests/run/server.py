"""The process behind launch(): runs one job after another, and keeps Paddle imported between them."""

from __future__ import annotations

import json
import os
import sys

from gen_tests.run import guard
from gen_tests.run.job import Job
from gen_tests.run.relay import say


def main(mark: str) -> None:
    """Jobs are lines on standard input. Each one's output ends with a line of `mark` and the result."""
    while line := _read_line():
        job = Job(**json.loads(line))
        result = guard.run(job, client=0)
        sys.stdout.flush()
        say(f"{mark}{result.to_json()}")
    os._exit(0)  # unloading Paddle takes longer than a launch


def _read_line() -> bytes:
    """Without sys.stdin, whose buffer the forked ranks inherit."""
    line = b""
    while not line.endswith(b"\n"):
        chunk = os.read(0, 2**16)
        if not chunk:
            return b""
        line += chunk
    return line
