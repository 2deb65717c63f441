"""The record that `report` finds a run by, and what only the running ctest knows.

CTest writes its log under a temporary name and renames it at the end, and any later ctest replaces it, even
`ctest -N`. A hard link to the open file keeps this run's log, whole or as far as it got.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import socket
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gen_tests.base.files import write_atomically
from gen_tests.buildtree import last_run, paths
from gen_tests.buildtree.ctest_log import skip_list_of
from gen_tests.schedule import plain_tests
from gen_tests.schedule.invocation import Invocation


def record(build: str, run: str, devices: list[str], shard: dict[str, Any] | None, ctest: Invocation) -> None:
    """For a run that starts tests, and never for a listing."""
    fields: dict[str, Any] = {"format": last_run.FORMAT, "id": run, "started": time.time()}
    fields |= {"host": socket.gethostname(), "devices": devices, "shard": shard}
    fields["ctest"] = _follow(build, run, ctest)
    write_atomically({Path(paths.last_run_file(build)): json.dumps(fields).encode()})


def _follow(build: str, run: str, ctest: Invocation) -> dict[str, Any] | None:
    """None if the log cannot be kept. A dashboard script's run has one part for each call of ctest_test()."""
    process, open_files = _parent_ctest()
    open_log = next(filter(paths.finished_ctest_log, open_files.values()), None)
    if not open_log:
        return None
    log = paths.finished_ctest_log(open_log)
    parts = _earlier_parts(build, process)
    if os.path.exists(paths.plain_tests_mark(build)) and not parts:
        plain_tests.add_last_run_to_history(build)
        plain_tests.keep_descriptions(build, ctest)
    try:
        _make_room(build, log, parts)
        os.link(open_log, paths.ctest_file(build, run, "log"))
    except OSError:
        return None  # some file systems have no links, and the report then reads CTest's own copy
    test_folder = os.path.dirname(os.path.dirname(os.path.dirname(log)))
    summaries = [os.path.join(test_folder, name) for name in ctest.values("--output-junit")[-1:]]
    summaries += _consoles(open_files, ctest.values("-O") + ctest.values("--output-log"))
    part: dict[str, Any] = {"run": run, "started": time.time(), "log": _from_build(build, log)}
    part["summaries"] = [_from_build(build, path) for path in summaries]
    with contextlib.suppress(IndexError, ValueError):
        part["timeout"] = float(ctest.values("--timeout")[-1])
    return {"process": process, "parts": [*parts, part]}


def _parent_ctest() -> tuple[str, dict[int, str]]:
    """A name that no other process has had, and its open files by descriptor."""
    pid = os.getppid()
    with contextlib.suppress(OSError):  # without psutil, whose import every run would pay for
        with open(f"/proc/{pid}/stat", "rb") as file:
            start_ticks = int(file.read().rpartition(b")")[2].split()[19])
        files = {}
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with contextlib.suppress(FileNotFoundError):
                files[int(descriptor)] = os.readlink(f"/proc/{pid}/fd/{descriptor}")
        if any(map(paths.finished_ctest_log, files.values())):
            return f"{os.uname().nodename} {pid} {start_ticks}", files

    import psutil

    with contextlib.suppress(psutil.Error):
        # On Windows, a virtual environment's python.exe is a parent of its own, and descriptors are unknown.
        for parent in psutil.Process().parents()[:2]:
            if "ctest" in parent.name().lower():
                files = {max(each.fd, 0) or -index: each.path for index, each in enumerate(parent.open_files())}
                return f"{parent.pid} {parent.create_time()}", files
    return "", {}


def _earlier_parts(build: str, process: str) -> list[dict[str, Any]]:
    try:
        with open(paths.last_run_file(build), "rb") as file:
            earlier = json.load(file)["ctest"]
        return list(earlier["parts"]) if earlier["process"] == process else []
    except (OSError, ValueError, LookupError, TypeError):
        return []


def _make_room(build: str, log: str, earlier_parts: list[dict[str, Any]]) -> None:
    """CTest leaves an old list of skips in place when a run has none, so the list goes too."""
    folder = paths.ctest_folder(build)
    os.makedirs(folder, exist_ok=True)
    if earlier_parts:
        with contextlib.suppress(FileNotFoundError):
            os.replace(skip_list_of(log), paths.ctest_file(build, earlier_parts[-1]["run"], "skips"))
        return
    for path in [skip_list_of(log), *Path(folder).iterdir()]:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)


def _consoles(open_files: dict[int, str], output_log: Sequence[str]) -> list[str]:
    """The files that get what ctest prints."""
    found = [open_files[1]] if os.path.isfile(open_files.get(1, "")) else []
    for name in map(os.path.basename, output_log[-1:]):
        finished_names = (re.sub(r"\.tmp\w*$", "", path) for path in open_files.values())
        found += [path for path in finished_names if os.path.basename(path) == name]
    return found


def _from_build(build: str, path: str) -> str:
    """Relative where it lies in the tree, so that it is found in a copy."""
    return os.path.realpath(path).removeprefix(os.path.join(os.path.realpath(build), ""))
