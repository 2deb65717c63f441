"""Removing the shared memory that a test's processes leave when they are killed. Nobody else's is touched."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Iterable

from gen_tests.base.reading import text_or_blank
from gen_tests.base.wording import some

_FOLDER = "/dev/shm"
_SECONDS_FOR_PEERS = 1.0


class SharedMemory:
    """A file is the test's if it is new and this user's, and one of the test's processes held it or is named in it."""

    def __init__(self) -> None:
        self._before = _listing()
        self._held: set[str] = set()

    def note_what_is_held_by(self, pids: Iterable[int]) -> None:
        """Call it before ending them."""
        if _listing() - self._before:
            self._held |= _held_by(pids)

    def remove_leftovers(self, own_pids: set[int]) -> list[str]:
        """Call it once all of the test's processes have ended. Returns a sentence on what it has removed."""
        dead = {pid for pid in own_pids if not os.path.exists(f"/proc/{pid}")}
        ours = {name for name in _listing() - self._before if name in self._held or _pid_in(name) in dead}
        ours -= _still_in_use(ours)
        sizes = {name: size for name in sorted(ours) if (size := _remove(name)) is not None}
        if not sizes:
            return []
        files = some([f"{_FOLDER}/{name}" for name in sizes], 1)
        return [f"shared memory leaked and was removed: {files}, {sum(sizes.values()) / 2**20:.1f} MiB"]


def _still_in_use(names: set[str]) -> set[str]:
    """Under MPI each rank has a supervisor of its own, and the others may be just about to end theirs."""
    give_up = time.monotonic() + _SECONDS_FOR_PEERS
    while names:
        names = names & _held_by(int(name) for name in os.listdir("/proc") if name.isdigit())
        if not names or time.monotonic() > give_up:
            break
        time.sleep(0.05)
    return names


def _listing() -> set[str]:
    try:
        return set(os.listdir(_FOLDER))
    except OSError:
        return set()


def _pid_in(name: str) -> int | None:
    """Data loaders name their files as in paddle_PID_... and torch_PID_..."""
    match = re.match(r"[A-Za-z_.-]+[_.-]([0-9]+)[_.-]", name)
    return int(match[1]) if match else None


def _held_by(pids: Iterable[int]) -> set[str]:
    """The files that they have mapped or open."""
    held = set()
    for pid in pids:
        paths = re.findall(rf"{_FOLDER}/.*", text_or_blank(f"/proc/{pid}/maps"))
        with contextlib.suppress(OSError):  # it has ended, or is another user's
            for entry in os.scandir(f"/proc/{pid}/fd"):
                with contextlib.suppress(FileNotFoundError):
                    paths.append(os.readlink(entry.path))
        held |= {os.path.basename(path) for path in paths if os.path.dirname(path) == _FOLDER}
    return held


def _remove(name: str) -> int | None:
    """Returns its size, or None if it is not for us to remove."""
    path = os.path.join(_FOLDER, name)
    try:
        status = os.lstat(path)
        if status.st_uid != os.geteuid():
            return None
        os.unlink(path)
    except (FileNotFoundError, IsADirectoryError):
        return None
    return status.st_size
