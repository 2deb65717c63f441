"""Giving a row's program the library that witnesses its crashes and its sanitizers' reports. See witness.c."""

from __future__ import annotations

import dataclasses
import os
import re
import sys

from gen_tests.native.compiling import CannotCompile, library_from
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.events import Unwitnessed
from gen_tests.protocol.job import Job

_SOURCE, *_HEADERS = (
    os.path.join(os.path.dirname(__file__), name) for name in ("witness.c", "witness_faults.h", "preloaded.h")
)
# With an unwinder of its own, and every symbol bound at the start, it has nothing to load in a signal handler.
_FLAGS = (f'-DFOLDER_VARIABLE="{variables.LIVE_FOLDER}"', "-static-libgcc", "-funwind-tables", "-Wl,-z,now")


def added_to(job: Job) -> Job:
    """If it cannot be, the reason is recorded, to be shown after a crash."""
    why_not = _why_not_loadable(job.words[0])
    if not why_not:
        try:
            library = library_from(_SOURCE, job, _HEADERS, lambda: list(_FLAGS))
            return dataclasses.replace(job, preloads=[*job.preloads, library])
        except CannotCompile as error:
            why_not = str(error)
    recorder.record_in(job.folder, 0, Unwitnessed(why_not))
    return job


def _why_not_loadable(program: str) -> str:
    if sys.platform != "linux":
        return "that needs Linux"
    if not (loader := _loader_of(program)):
        return "the command is a script, or is linked statically"
    return "" if loader == _loader_of("/bin/sh") else "the program is not linked to this system's C library"


def _loader_of(program: str) -> bytes:
    try:
        with open(program, "rb") as file:
            start = file.read(4096)
    except OSError:
        return b""
    found = re.search(rb"/[\w/.+-]*/ld[\w.-]*\.so[.\d]*", start) if start.startswith(b"\x7fELF") else None
    return found[0] if found else b""
