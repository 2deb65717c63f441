"""Notes when plain tests run, and on which GPUs. CTest's log gives only the minute, and no devices.

A small process lives as long as ctest's run, and appends lines of JSON to a file:
`["logged", time, size]` when the log has grown, and when a process that had GPUs is gone,
`["held", first seen, last seen, found gone, arguments, devices]`.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import time
from collections.abc import Iterator
from typing import NamedTuple

from gen_tests.base import processes

TICK_SECONDS = 0.05
LOGGED, HELD = "logged", "held"
# CTest starts a test just after another has ended, unless it is waiting for the load to fall.
_TICKS_AFTER_AN_END = 3
_TICKS_BETWEEN_LOOKS = 20


class _Holder(NamedTuple):
    first_seen: float
    arguments: list[str]
    devices: list[str]


def start(ctest: int, open_log: str, path: str, has_devices: bool) -> None:
    if os.fork():
        return
    try:
        # ctest waits until nobody holds the pipes that it gave us.
        os.closerange(0, max(map(int, os.listdir("/dev/fd"))) + 1)
        for _ in range(3):
            os.open(os.devnull, os.O_RDWR)
        os.chdir("/")
        with open(open_log, "rb") as log, open(path, "a", buffering=1) as file:
            for line in _watch(ctest, log.fileno(), open_log, has_devices):
                print(json.dumps(line), file=file)
    finally:
        os._exit(0)


def _watch(ctest: int, log: int, open_log: str, has_devices: bool) -> Iterator[list[object]]:
    size = quiet_ticks = 0
    holders: dict[int, _Holder] = {}
    now = looked = time.time()
    is_running = True
    while is_running:
        time.sleep(TICK_SECONDS)
        is_running = os.path.exists(open_log) and processes.exists(ctest)
        status = os.fstat(log)
        before, now = now, time.time()
        quiet_ticks += 1
        if status.st_size != size:
            size, quiet_ticks = status.st_size, 0
            # The file's time is the more exact, unless it comes from a file server's clock.
            yield [LOGGED, round(min(max(status.st_mtime, before), now), 3), size]
        if has_devices and (quiet_ticks < _TICKS_AFTER_AN_END or quiet_ticks % _TICKS_BETWEEN_LOOKS == 0):
            earlier, holders = holders, _holders(ctest, holders, now)
            for gone in (earlier[pid] for pid in earlier.keys() - holders.keys()):
                yield [HELD, gone.first_seen, looked, time.time(), gone.arguments, gone.devices]
            looked = now


def _holders(ctest: int, known: dict[int, _Holder], now: float) -> dict[int, _Holder]:
    import psutil

    found = {}
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(ctest).children():
            with contextlib.suppress(psutil.Error):
                if child.pid in known:
                    found[child.pid] = known[child.pid]
                elif devices := _devices_in(child.environ()):
                    found[child.pid] = _Holder(now, child.cmdline(), devices)
    return found


def _devices_in(environment: dict[str, str]) -> list[str]:
    groups = [value for name, value in environment.items() if re.fullmatch(r"CTEST_RESOURCE_GROUP_\d+_GPUS", name)]
    return sorted(set(re.findall(r"id:([^,;]+)", ";".join(groups))))
