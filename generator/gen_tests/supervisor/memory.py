"""Whether the kernel has killed a process of this cgroup for want of memory."""

from __future__ import annotations

import os
import re

from gen_tests.base.files import folders_above, is_within
from gen_tests.base.reading import text_or_blank

_ROOT = "/sys/fs/cgroup"
# For cgroup v1 and v2: the line of /proc/self/cgroup, the folder, the file that counts kills, and that of the limit.
_VERSIONS = (
    (r"(?m)^\d+:memory:(.*)", "/memory", "memory.oom_control", "memory.limit_in_bytes"),
    (r"(?m)^0::(.*)", "", "memory.events", "memory.max"),
)
_NO_LIMIT = 2**60  # v1 has a huge number for it


class MemoryLimit:
    def __init__(self, root: str = _ROOT) -> None:
        self._kill_counts: list[str] = []
        self._limits: list[str] = []
        groups = text_or_blank("/proc/self/cgroup")
        for pattern, below, counts, limit in _VERSIONS:
            if found := re.search(pattern, groups):
                # In a container the path may be the host's, of which only the top is there.
                folders = [
                    each for each in folders_above(f"{root}{below}{found[1]}/file") if is_within(each, root + below)
                ]
                self._kill_counts += [os.path.join(folder, counts) for folder in folders]
                self._limits += [os.path.join(folder, limit) for folder in folders]
        self._kills_before = self._kills()

    def if_reached(self) -> int:
        """The limit in bytes, if there has been a kill since this was made; else 0."""
        if self._kills() == self._kills_before:
            return 0
        limits = [int(text) for path in self._limits if (text := text_or_blank(path).strip()).isdecimal()]
        return min((limit for limit in limits if limit < _NO_LIMIT), default=0)

    def _kills(self) -> list[str]:
        nearest = next(filter(None, map(text_or_blank, self._kill_counts)), "")
        return [line for line in nearest.splitlines() if line.startswith("oom_kill ")]
