"""Sending events to the supervisor, whatever the test has mocked or cleared."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable

from gen_tests.protocol import events, variables, wire
from gen_tests.protocol.events import CaseEnded, CaseStarted, Event, Note, Recorded, Unjudged, WorldSeen, is_failure

_MOST_TEXT = 2**16


class _System:
    """Bound now, since a test may mock them, and in a class, since pyfakefs and freezegun search every module."""

    open, write, close, getpid, kill, time = os.open, os.write, os.close, os.getpid, os.kill, time.time
    appending = os.O_WRONLY | os.O_APPEND | os.O_CREAT


# Kept here because a test may clear its environment.
_path = ""
_supervisor = 0
_rank = 0
_rank_pid = 0
_failed_pid = 0
_case = ""
_notes: set[str] = set()
_unjudged: set[str] = set()

listeners: list[Callable[[Event], None]] = []  # Each hears of an event before the supervisor does.


def connect() -> None:
    """Take the supervisor's address, and this process's rank, from the environment."""
    global _path, _supervisor, _rank
    folder = os.environ.get(variables.FOLDER)
    _path = events.file_in(folder) if folder else ""
    _supervisor = int(os.environ.get(variables.SUPERVISOR) or 0)
    _rank = variables.rank_in(os.environ) or 0


def repeat_notes() -> None:
    """In a warm rank: those of its parent, which had no supervisor to tell."""
    for text in sorted(_notes):
        record(Note(text))


def mark_as_rank() -> None:
    global _rank_pid
    _rank_pid = _System.getpid()


def is_rank_process() -> bool:
    """False in a rank's children, which inherit its variables."""
    return _rank_pid == _System.getpid()


def has_failed() -> bool:
    """Whether this process has recorded a failure."""
    return _failed_pid != 0 and _failed_pid == _System.getpid()


def current_case() -> str:
    return _case


def record(event: Event, for_pid: int = 0) -> None:
    """A failure also wakes the supervisor of several ranks: this one may block in its clean-up and never exit."""
    global _case, _failed_pid
    for listener in listeners:
        listener(event)
    if isinstance(event, CaseStarted):
        _case = event.case
    elif isinstance(event, CaseEnded):
        _case = ""
    elif is_failure(event):
        _failed_pid = _System.getpid()
    if not _path:
        return
    append(_path, Recorded(_rank, for_pid or _System.getpid(), _System.time(), event))
    if _supervisor and is_failure(event):
        try:
            _System.kill(_supervisor, signal.SIGUSR1)
        except ProcessLookupError:
            return


def note(text: str) -> None:
    """Add a phrase to the test's closing line, once."""
    if text not in _notes:
        _notes.add(text)
        record(Note(text))


def unjudged(text: str) -> None:
    """Say, once, which calls the check of calls leaves out."""
    if text not in _unjudged:
        _unjudged.add(text)
        record(Unjudged(text))


def world(framework: str, size: int) -> None:
    if variables.RANK in os.environ:
        record(WorldSeen(framework, size))


def shortened(text: str) -> str:
    """For a traceback or a reason, which can be of any length."""
    if len(text) <= _MOST_TEXT:
        return text
    return f"{text[: _MOST_TEXT // 2]}\n[...]\n{text[-_MOST_TEXT // 2 :]}"


def record_in(folder: str, rank: int, event: Event, pid: int = 0) -> None:
    """On behalf of a rank, from outside it."""
    append(events.file_in(folder), Recorded(rank, pid, _System.time(), event))


def append(path: str, recorded: Recorded) -> None:
    descriptor = _System.open(path, _System.appending, 0o666)
    try:
        _System.write(descriptor, wire.encode(recorded))
    finally:
        _System.close(descriptor)


connect()
