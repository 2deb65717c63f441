"""Sorting a test's own ranks into those that meet, and telling the supervisor when each starts and exits."""

from __future__ import annotations

import atexit
import contextlib
import os
import threading
from collections.abc import Callable

from gen_tests.buildtree import paths
from gen_tests.frameworks.simulator import OwnRank
from gen_tests.protocol import current, recorder, variables
from gen_tests.protocol.events import OwnRankExited, OwnRankStarted

_SECONDS_TO_TELL_AT_EXIT = 0.2


class Meeting:
    def __init__(self, name: str, world_size: int) -> None:
        self.folder = paths.new_numbered_folder(current.env_at_start[variables.FOLDER], paths.LAUNCH_PREFIX)
        self._name, self._world_size = name, world_size
        self._reserved: set[int] = set()

    def reserve(self, own: OwnRank) -> bool:
        """Whether the rank belongs here."""
        if own.rank in self._reserved or own.world_size != self._world_size:
            return False
        self._reserved.add(own.rank)
        return True

    def variables(self, rank: int) -> dict[str, str]:
        return {variables.FOLDER: self.folder, variables.RANK: str(rank), variables.WORLD_SIZE: str(self._world_size)}

    def add(self, rank: int, pid: int, status: Callable[[], int]) -> None:
        """`status` is asked once the rank has ended, which only this process, its parent, can learn."""

        def tell_of_exit() -> None:
            with contextlib.suppress(ChildProcessError):  # the test has reaped it
                os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            recorder.record(OwnRankExited(self.folder, rank, status()))

        recorder.record(OwnRankStarted(self.folder, self._name, self._world_size, rank, pid))
        waiter = threading.Thread(target=tell_of_exit, name="gen_tests ranks", daemon=True)
        waiter.start()
        atexit.register(waiter.join, _SECONDS_TO_TELL_AT_EXIT)


_latest: dict[str, Meeting] = {}


def meeting_for(own: OwnRank, name: str) -> Meeting:
    """Tests use the same ports for one set of ranks after another."""
    meeting = _latest.get(own.meeting)
    if meeting is None or not meeting.reserve(own):
        meeting = _latest[own.meeting] = Meeting(name, own.world_size)
        meeting.reserve(own)
    return meeting
