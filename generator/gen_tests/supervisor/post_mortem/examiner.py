"""Turning what a rank has left on its host into events. Every test pays for this, so the first look is a quick one."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping

from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.protocol import recorder
from gen_tests.protocol.events import Faulted
from gen_tests.protocol.job import Job

_OPTIONS = tuple(f"{tool}SAN_OPTIONS" for tool in ("A", "UB", "T", "L", "M", "HWA"))
_LONG_LOG = 2**18


class Examiner:
    def __init__(self, job: Job, live_folder: str) -> None:
        self._job, self._live_folder = job, live_folder
        self._options = [job.env[name] for name in _OPTIONS if "log_path" in job.env.get(name, "")]
        self._began = time.time()
        self._examined: set[int] = set()
        self._lock = threading.Lock()

    def note_start(self, pid: int) -> None:
        if self._options:
            from gen_tests.supervisor.post_mortem import log_paths

            log_paths.claim(self._job, pid)

    def examine(self, ranks_by_pid: Mapping[int, int]) -> None:
        """Each once: when it has exited, or before it is stopped. Raises OSError."""
        with self._lock:
            for pid in sorted(ranks_by_pid.keys() - self._examined):
                self._examined.add(pid)
                self._examine(ranks_by_pid[pid], pid)

    def _examine(self, rank: int, pid: int) -> None:
        job, witnessed = self._job, os.path.join(self._live_folder, str(pid))
        if fault := text_or_blank(f"{witnessed}.fault").splitlines():
            recorder.record_in(job.folder, rank, Faulted(int(fault[0]), fault[1:]), pid)
        has_more_logs = self._options or any(name.startswith(paths.LAUNCH_PREFIX) for name in os.listdir(job.folder))
        if has_more_logs or os.path.exists(f"{witnessed}.sanitizer") or _may_report(paths.log_file(job.folder, rank)):
            from gen_tests.supervisor.post_mortem.search import Search

            for event in Search(job, rank, pid, self._began, self._live_folder).events(self._options):
                recorder.record_in(job.folder, rank, event, pid)


def _may_report(log: str) -> bool:
    try:
        with open(log, "rb") as file:
            text = file.read(_LONG_LOG)
    except FileNotFoundError:
        return False
    return len(text) == _LONG_LOG or b"Sanitizer: " in text or b"runtime error: " in text
