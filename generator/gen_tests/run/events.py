"""What a test's processes tell their supervisor, as JSON lines appended to one file."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Event = dict[str, Any]

FILE_NAME = "events.jsonl"
FOLDER_VARIABLE = "_GEN_TESTS_FOLDER"
BELL_VARIABLE = "_GEN_TESTS_BELL"
# Besides these, a case's end is recorded as its status.
STARTED, CRASHED, RUNNER, FINISHED, NOTE, LAUNCHED = "started", "crashed", "runner", "finished", "note", "launched"
_MOST_TEXT = 2**16

# Kept here because a test may clear its environment.
_folder = ""
_bell = 0
_rank = 0
_notes: set[str] = set()


def connect() -> None:
    """Take the supervisor's address from the environment."""
    global _folder, _bell, _rank
    _folder = os.environ.get(FOLDER_VARIABLE, "")
    _bell = int(os.environ.get(BELL_VARIABLE) or 0)
    rank = os.environ.get("PADDLE_TRAINER_ID", "")
    _rank = int(rank) if rank.isdigit() else 0


def record(kind: str, case: str = "", text: str = "", **details: object) -> None:
    if not _folder:
        return
    if len(text) > _MOST_TEXT:
        text = f"{text[: _MOST_TEXT // 2]}\n[...]\n{text[-_MOST_TEXT // 2 :]}"
    event = {"kind": kind, "rank": _rank, "pid": os.getpid(), "time": time.time(), "case": case, "text": text}
    append(_folder, event | details)


def record_failure(kind: str, case: str, text: str, **details: object) -> None:
    """Also wakes the supervisor of several ranks: this one may block in its clean-up and never exit."""
    record(kind, case, text, **details)
    if _bell:
        with contextlib.suppress(OSError):
            os.kill(_bell, signal.SIGUSR1)


def note(text: str) -> None:
    """Add a phrase to the test's closing line."""
    if text not in _notes:
        _notes.add(text)
        record(NOTE, text=text)


def append(folder: str, event: Event) -> None:
    descriptor = os.open(os.path.join(folder, FILE_NAME), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
    try:
        os.write(descriptor, json.dumps(event).encode() + b"\n")
    finally:
        os.close(descriptor)


def read(folder: str) -> list[Event]:
    found = []
    with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, FILE_NAME), "rb") as file:
        for line in file:
            with contextlib.suppress(ValueError):  # cut short by a kill
                found.append(json.loads(line))
    return found


connect()
