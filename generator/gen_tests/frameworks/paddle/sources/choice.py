"""Whose Python a row's test runs, the checkout's or the wheel's, and saying so."""

from __future__ import annotations

import dataclasses
import os

from gen_tests.base.errors import InputError
from gen_tests.frameworks.paddle import build
from gen_tests.frameworks.paddle.sources import SWITCH
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.events import Note
from gen_tests.protocol.job import Job


def choose(job: Job, source: str, cache: str) -> Job:
    """`source` is the value of PADDLE_SOURCE_DIR. Raises InputError."""
    switch = job.env.get(SWITCH) or "0"
    if switch not in ("0", "1"):
        raise InputError(f"{SWITCH} is \"{switch}\"; set it to 1 for the checkout's Python, or to 0 for the wheel's")
    checkout = os.path.normpath(os.path.join(source, "python"))
    has_python = os.path.isabs(source) and os.path.isfile(os.path.join(checkout, "paddle", "__init__.py"))
    if switch == "0":
        if has_python and (wheel := build.installed(job.env)) and not os.path.samefile(wheel.folder, checkout):
            _note(job, f"Paddle's Python from {wheel.title}, not from the checkout ({SWITCH}=1 changes that)")
        return job
    if not has_python:
        fix = "configure with -DPADDLE_SOURCE_DIR= and the full path of a Paddle checkout"
        raise InputError(f"{SWITCH} is 1, but {_what_is_wrong_with(source)}; {fix}")
    if not (wheel := build.installed(job.env)):
        raise InputError(f"{SWITCH} is 1, but no Paddle is installed to take the compiled part from; install a wheel")
    from gen_tests.frameworks.paddle.sources import finder, fit

    folders = finder.Folders(checkout, wheel.folder, cache)
    job = dataclasses.replace(job, env=job.env | {variables.CHECKOUT: folders.as_text()})
    fit.check(job, folders, wheel)
    _note(job, f"Paddle's Python from the checkout {os.path.dirname(checkout)}, on {wheel.title}")
    return job


def _what_is_wrong_with(source: str) -> str:
    if not source:
        return "the CMake variable PADDLE_SOURCE_DIR is not set"
    return f"PADDLE_SOURCE_DIR, {source}, {'has no python/paddle' if os.path.isabs(source) else 'is a relative path'}"


def _note(job: Job, text: str) -> None:
    recorder.record_in(job.folder, 0, Note(text))
