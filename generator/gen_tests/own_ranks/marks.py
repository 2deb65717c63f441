"""How any process of a test can tell that another is one of the test's own ranks. Every start imports this."""

from __future__ import annotations

import os

_read_link = os.readlink  # a test may mock it


def put(live_folder: str, pid: int, rank: int, folder: str) -> None:
    if seat_of(live_folder, pid):  # it has been in another world
        remove(live_folder, pid)
    os.symlink(f"{rank} {folder}", _path(live_folder, pid))


def seat_of(live_folder: str, pid: int) -> tuple[int, str] | None:
    """Its rank, and its world's folder."""
    try:
        rank, _, folder = _read_link(_path(live_folder, pid)).partition(" ")
    except OSError:
        return None
    return int(rank), folder


def remove(live_folder: str, pid: int) -> None:
    os.unlink(_path(live_folder, pid))


def _path(live_folder: str, pid: int) -> str:
    return f"{live_folder}/{pid}.rank"
