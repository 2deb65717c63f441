"""Warm ranks are not the supervisor's descendants. The process above each one leaves a note by which it is found."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gen_tests.base.reading import text_or_blank
from gen_tests.protocol import variables

if TYPE_CHECKING:
    import psutil

_PREFIX = "reaper-"


def announce(env: Mapping[str, str]) -> str:
    """In a reaper, with its rank's environment. Returns the note's path."""
    path = os.path.join(env[variables.LIVE_FOLDER], f"{_PREFIX}{os.getpid()}-{_start_time(os.getpid())}")
    with open(path, "w", errors="surrogateescape") as note:
        note.write(f"{env.get(variables.RANK, '0')}\n{env[variables.FOLDER]}")
    return path


def withdraw(note: str) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(note)


def has_any(live_folder: str) -> bool:
    return bool(_notes(live_folder))


def find(live_folder: str, job_folder: str, with_launches: bool) -> dict[psutil.Process, int | None]:
    """The living reapers of a job, each with its rank. Those of the job's launches have None."""
    import psutil

    found: dict[psutil.Process, int | None] = {}
    for name in _notes(live_folder):
        pid, start_time = name.removeprefix(_PREFIX).split("-")
        rank, _, folder = text_or_blank(os.path.join(live_folder, name)).partition("\n")
        is_own = folder == job_folder
        # The time of its start tells the reaper from a stranger that has since been given its pid.
        if (is_own or with_launches) and _start_time(int(pid)) == start_time:
            with contextlib.suppress(psutil.NoSuchProcess):
                found[psutil.Process(int(pid))] = int(rank) if is_own else None
    return found


def _notes(live_folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(live_folder) if name.startswith(_PREFIX)]
    except FileNotFoundError:
        return []


def _start_time(pid: int) -> str:
    fields_after_the_name = text_or_blank(f"/proc/{pid}/stat").rpartition(")")[2].split()
    return fields_after_the_name[19] if fields_after_the_name else ""
