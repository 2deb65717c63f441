"""Sorting a test's own ranks into worlds. Each world has a folder for its logs and events, as a launch() has."""

from __future__ import annotations

import contextlib
import json
import os
import zlib
from typing import BinaryIO

from gen_tests.base import processes
from gen_tests.base.locking import alone_in
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.own_ranks import marks
from gen_tests.protocol import current, recorder, variables
from gen_tests.protocol.events import OwnRankStarted


def claim(address: str, size: int, rank: int) -> str:
    """The folder of the world that is forming at `address`. Tests use one address for one world after another."""
    env = current.env_at_start
    key = zlib.crc32(os.fsencode(f"{env[variables.FOLDER]} {address} {size}"))
    path = os.path.join(env[variables.LIVE_FOLDER], f"world-{key}")
    with alone_in(env[variables.LIVE_FOLDER]):
        folder, founder, taken = json.loads(text_or_blank(path) or '["", 0, []]')
        if not folder or rank in taken or not processes.exists(founder):
            folder, founder = paths.new_numbered_folder(env[variables.FOLDER], paths.LAUNCH_PREFIX), os.getpid()
            taken = []
        with open(path, "w", encoding="utf-8") as file:
            json.dump([folder, founder, [*taken, rank]], file)
    return str(folder)


def announce(started: OwnRankStarted) -> None:
    """As an event of the process that runs the cases, if one is above this."""
    env = current.env_at_start
    marks.put(env[variables.LIVE_FOLDER], started.pid, started.rank, started.folder)
    cases_process = int(os.environ.get(variables.CASES_PROCESS, "0").split()[-1])
    recorder.record_in(env[variables.FOLDER], 0, started, cases_process)


def open_log(folder: str, rank: int) -> BinaryIO:
    log = open(paths.log_file(folder, rank), "ab")  # noqa: SIM115
    paths.mark_as_output(current.env_at_start[variables.LIVE_FOLDER], log.fileno())
    return log


def streams_to_take() -> list[int]:
    """Those of this process that go straight to the test's output. The test may parse any other."""
    found = []
    for descriptor in (1, 2):
        with contextlib.suppress(OSError):  # it is closed
            if os.path.exists(paths.output_mark(current.env_at_start[variables.LIVE_FOLDER], descriptor)):
                found.append(descriptor)
    return found
