"""A launcher may kill its test at a limit of its own, which would leave no stack to show.

Only the launcher knows whether it will. So the stacks are taken just before, and the test goes on.
"""

from __future__ import annotations

import math
import os
import time

from gen_tests.base import processes
from gen_tests.buildtree.result import Stack
from gen_tests.protocol.events import Recorded
from gen_tests.supervisor.evidence import open_cases
from gen_tests.supervisor.group import RankGroup

_SECONDS_BEFORE = 1.0
_SECONDS_AFTER = 3.0  # its clock starts later than ours


class LauncherLimit:
    def __init__(self, seconds: float, group: RankGroup) -> None:
        """`seconds` is 0 if there is none."""
        self.seconds, self._group = seconds, group
        self._at = time.monotonic() + seconds if seconds and os.name == "posix" else math.inf
        self.due_at = self._at - _SECONDS_BEFORE
        self.stacks: list[Stack] = []

    def look(self, recorded: list[Recorded]) -> bool:
        """Call it when it is due. Returns whether the limit has struck."""
        if time.monotonic() < self._at:
            self.stacks, self.due_at = self._group.stacks(), self._at + _SECONDS_AFTER
            return False
        self._at = self.due_at = math.inf
        return not all(processes.is_running(pid) for _, pid in open_cases(recorded))

    def has_struck(self, recorded: list[Recorded]) -> bool:
        """Call it when the launcher has exited. The process of its case may still be dying."""
        return time.monotonic() >= self._at and bool(open_cases(recorded))
