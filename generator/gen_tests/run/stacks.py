"""The Python stack of every process below us."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from typing import Any

import psutil

from gen_tests.run import processes, source

SERVER_MARK = "gen_tests.run.server"
_SECONDS_TO_ANSWER = 0.7
_OUR_FOLDER = os.path.dirname(os.path.abspath(__file__))


def collect(folder: str, rank_by_pid: dict[int, int]) -> list[dict[str, Any]]:
    """Each has the rank that it is or descends from, a title and the text."""
    everyone = processes.descendants()
    paths = {process: os.path.join(folder, str(process.pid)) for process in everyone}
    offers = {process: text for process in everyone if (text := source.read(paths[process]))}
    for process in offers:
        with contextlib.suppress(psutil.Error):
            process.resume()
            process.send_signal(signal.SIGURG)
    # A signal handler cannot say that it is done, so we wait until every file has grown and then stays as it is.
    give_up, texts = time.monotonic() + _SECONDS_TO_ANSWER, offers
    while offers and time.monotonic() < give_up:
        time.sleep(0.03)
        earlier, texts = texts, {process: source.read(paths[process]) for process in offers}
        if texts == earlier and all(texts[process] != offers[process] for process in offers):
            break
    found = []
    for process in everyone:
        command = processes.command_line(process)
        text = _without_our_frames(texts.get(process, "")[len(offers.get(process, "")) :])
        if not text and SERVER_MARK in command and process not in offers:
            continue
        if not text and "python" in os.path.basename(command.split(" ")[0]):
            text = _from_outside(process)
        found.append(
            _titled(process, command, offers.get(process, "").partition("\n")[0], rank_by_pid) | {"text": text}
        )
    return sorted(found, key=lambda stack: stack["rank"] or 0)


def _titled(process: psutil.Process, command: str, own_rank: str, rank_by_pid: dict[int, int]) -> dict[str, Any]:
    rank = int(own_rank) if own_rank.isdigit() else None
    with contextlib.suppress(psutil.Error):
        rank = next((rank_by_pid[each.pid] for each in (process, *process.parents()) if each.pid in rank_by_pid), rank)
    title = f"pid {process.pid}" if "gen_tests.run" in command else f"pid {process.pid}: {command[:200]}"
    if rank is not None:
        title = f"{'' if process.pid in rank_by_pid or not rank_by_pid else 'below '}rank {rank}, {title}"
    return {"rank": rank, "title": title}


def _without_our_frames(dump: str) -> str:
    """Cuts each thread where the test runner's frames begin: a forked rank has all of them below its own."""
    threads = []
    for thread in dump.strip().split("\n\n"):
        lines = thread.splitlines()
        ours = next((n for n, line in enumerate(lines) if os.path.join(_OUR_FOLDER, "worker.py") in line), len(lines))
        while ours > 2 and f"{os.sep}unittest{os.sep}" in lines[ours - 1]:
            ours -= 1
        threads.append("\n".join(lines[: max(ours, 2)]))
    return "\n".join(threads)


def _from_outside(process: psutil.Process) -> str:
    """For a Python that never loaded our hook: one started with -I or -S, or with PYTHONPATH replaced."""
    spy = shutil.which("py-spy") or shutil.which("py-spy", path=os.path.dirname(sys.executable))
    if spy:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = [spy, "dump", "--nonblocking", "--pid", str(process.pid)]
            dump = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1).stdout
            if "Thread " in dump:
                return dump[dump.index("Thread ") :].strip()
    return "no stack: it runs without gen_tests' PYTHONPATH. py-spy, if installed and allowed to, reads it from outside"
