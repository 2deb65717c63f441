"""The stack of every process of a job."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import time

import psutil

from gen_tests.base import processes
from gen_tests.base.installation import HOOK_FOLDER, PACKAGE_FOLDER
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree.result import Stack
from gen_tests.own_ranks import marks
from gen_tests.supervisor import native_stacks

_SECONDS_TO_ANSWER = 0.7
_NEXT_DUMP = r"(?<!\n)\n(?=(?:Current t|T)hread 0x)"  # the threads of one have a blank line between them
_RANK_FOLDER = os.path.join(PACKAGE_FOLDER, "rank")
_FIRST_FRAMES_OF_A_RANK = (os.path.join(_RANK_FOLDER, "main.py"), os.path.join(_RANK_FOLDER, "cases", "workers.py"))
_TEST_RUNNERS = (_RANK_FOLDER, *(f"{os.sep}{name}{os.sep}" for name in ("unittest", "_pytest", "pluggy")))
_ENDED = "its Python has ended, and it waits in a library's shutdown, such as MPI_Finalize"
_SILENT = "no stack: it did not answer SIGURG, which it may have blocked or taken for itself"
_UNHOOKED = (
    "no stack: it runs without gen_tests' PYTHONPATH. py-spy, if installed and allowed to, reads it from outside"
)


def collect(
    everyone: list[psutil.Process], live_folder: str, rank_by_pid: dict[int, int], native_seconds: float
) -> list[Stack]:
    """A Python that has loaded our hook offers a file named by its pid, whose first line is its rank."""
    everyone = [process for process in everyone if not processes.is_ours(process)]
    files = {process: os.path.join(live_folder, str(process.pid)) for process in everyone}
    offers = {process: text for process in everyone if (text := text_or_blank(files[process]))}
    past_their_end = [process for process in offers if _has_left_python(process)]
    dumps = _ask({process: offers[process] for process in offers if process not in past_their_end}, files)
    dumps |= _of_ended_pythons(past_their_end)
    compiled = [process.pid for process in everyone if process not in offers]
    native = native_stacks.of(compiled, native_seconds) if native_seconds else {}
    found = []
    for process in everyone:
        command = processes.command_line(process)
        text = native.get(process.pid) or without_our_frames(dumps.get(process, ""))
        if not text and _is_python(command):
            text = _from_outside(process) or (_SILENT if process in offers and _has_our_hook(process) else _UNHOOKED)
        if seat := marks.seat_of(live_folder, process.pid):
            found.append(Stack(seat[0], _title(process, command, seat[0], {}), text))
            continue
        rank = _rank_of(process, offers.get(process, "").partition("\n")[0], rank_by_pid)
        found.append(Stack(rank, _title(process, command, rank, rank_by_pid), text))
    return sorted(found, key=lambda stack: stack.rank or 0)


def written(live_folder: str, rank_by_pid: dict[int, int]) -> list[Stack]:
    """The last stack that each of these has written, if any has been asked by another. They may have ended since."""
    found = []
    for pid, rank in sorted(rank_by_pid.items(), key=lambda item: item[1]):
        dumps = text_or_blank(os.path.join(live_folder, str(pid))).partition("\n")[2]
        if dumps:
            found.append(Stack(rank, f"rank {rank}, pid {pid}", without_our_frames(re.split(_NEXT_DUMP, dumps)[-1])))
    return found


def _ask(offers: dict[psutil.Process, str], files: dict[psutil.Process, str]) -> dict[psutil.Process, str]:
    for process in offers:
        with contextlib.suppress(psutil.Error):
            process.resume()
            process.send_signal(signal.SIGURG)
    # A signal handler cannot say that it is done, so we wait until every file has grown and then stays as it is.
    give_up, texts = time.monotonic() + _SECONDS_TO_ANSWER, offers
    while offers and time.monotonic() < give_up:
        time.sleep(0.03)
        earlier, texts = texts, {process: text_or_blank(files[process]) for process in offers}
        if texts == earlier and all(texts[process] != offers[process] for process in offers):
            break
    return {process: texts[process][len(offer) :] for process, offer in offers.items()}


def _has_left_python(process: psutil.Process) -> bool:
    """Python removes our handler before it runs the exit functions of extensions, such as mpi4py's."""
    caught = re.search(r"SigCgt:\s*(\w+)", text_or_blank(f"/proc/{process.pid}/status"))
    has_no_handler = bool(caught and not int(caught[1], 16) >> (signal.SIGURG - 1) & 1)
    return has_no_handler and _is_python(processes.command_line(process)) and _has_our_hook(process)


def _is_python(command: str) -> bool:
    return "python" in os.path.basename(command.split(" ")[0])


def _has_our_hook(process: psutil.Process) -> bool:
    """One that has offered its stack may since have become another Python, by exec."""
    with contextlib.suppress(psutil.Error):
        return HOOK_FOLDER in process.environ().get("PYTHONPATH", "")
    return False


def _of_ended_pythons(ended: list[psutil.Process]) -> dict[psutil.Process, str]:
    native = native_stacks.of([process.pid for process in ended], _SECONDS_TO_ANSWER)
    return {each: f"{_ENDED}\n{native[each.pid]}" if "#0" in native[each.pid] else _ENDED for each in ended}


def _rank_of(process: psutil.Process, offered: str, rank_by_pid: dict[int, int]) -> int | None:
    with contextlib.suppress(psutil.Error):
        for ancestor in (process, *process.parents()):
            if ancestor.pid in rank_by_pid:
                return rank_by_pid[ancestor.pid]
    return int(offered) if offered.isdigit() else None


def _title(process: psutil.Process, command: str, rank: int | None, rank_by_pid: dict[int, int]) -> str:
    title = f"pid {process.pid}"
    if not processes.runs_our_module(command):  # a fork still has the command line of our process
        title += f": {command[:200]}"
    if rank is None:
        return title
    if rank_by_pid and process.pid not in rank_by_pid:
        return f"below rank {rank}, {title}"
    return f"rank {rank}, {title}"


def without_our_frames(dump: str) -> str:
    """Cuts each thread where the test runner's frames begin: a forked rank has all of ours below its own."""
    threads = []
    for thread in dump.partition("\nExtension modules:")[0].strip().split("\n\n"):
        lines = thread.splitlines()
        ours = (number for number, line in enumerate(lines) if any(path in line for path in _FIRST_FRAMES_OF_A_RANK))
        end = next(ours, len(lines))
        while end > 2 and any(runner in lines[end - 1] for runner in _TEST_RUNNERS):
            end -= 1
        threads.append("\n".join(lines[: max(end, 2)]))
    return "\n".join(threads)


def _from_outside(process: psutil.Process) -> str:
    """For a Python that never loaded our hook, such as one started with -S."""
    spy = shutil.which("py-spy") or shutil.which("py-spy", path=os.path.dirname(sys.executable))
    if spy:
        with contextlib.suppress(OSError, subprocess.SubprocessError):
            command = [spy, "dump", "--nonblocking", "--pid", str(process.pid)]
            dump = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=1).stdout
            if "Thread " in dump:
                return dump[dump.index("Thread ") :].strip()
    return ""
