"""All the processes of a job on this host: the supervisor's descendants, and the warm ranks with theirs."""

from __future__ import annotations

import contextlib
import os
import time
from typing import TYPE_CHECKING

from gen_tests.base import processes
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Stack
from gen_tests.forkserver import reapers
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.table import kind_of
from gen_tests.supervisor.shared_memory import SharedMemory

if TYPE_CHECKING:
    import psutil


def live_folder_of(job: Job) -> str:
    """A launch() shares the folder of the test that made it, whose supervisor can then show its stacks too."""
    return job.env.get(variables.LIVE_FOLDER) or paths.live_folder(job.folder)


class Family:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.is_outermost = variables.LIVE_FOLDER not in job.env
        self.live_folder = live_folder_of(job)
        self._shared_memory = SharedMemory()
        os.makedirs(self.live_folder, exist_ok=True)
        self._pids_before = self._offered_pids()
        self._ended_pids: set[int] = set()

    def stacks(self, rank_by_pid: dict[int, int]) -> list[Stack]:
        from gen_tests.supervisor import stacks

        above_warm_ranks = self._reapers()
        ranks = rank_by_pid | self._warm_ranks(above_warm_ranks) if self._job.ranks else {}
        everyone = processes.descendants(above_warm_ranks)
        return stacks.collect(everyone, self.live_folder, ranks, kind_of(self._job).seconds_for_native_stacks())

    def warm_ranks_end_within(self, seconds: float) -> bool:
        """With all that they have started."""
        give_up = time.monotonic() + seconds
        while reapers.has_any(self.live_folder) and self._reapers():
            if time.monotonic() > give_up:
                return False
            time.sleep(0.01)
        return True

    def end(self, running: dict[int, int]) -> list[str]:
        """`running` has the rank of each pid that has not exited. Names what had outlived the rank that started it."""
        above_warm_ranks = self._reapers()
        # The ranks of a launch that is still under way belong to its caller.
        owners = set(running) | {
            reaper.pid
            for reaper, rank in above_warm_ranks.items()
            if rank in running.values() or (rank is None and running)
        }
        everyone = processes.descendants(above_warm_ranks)
        names = {process: f"{_command_of(process)} (pid {process.pid})" for process in everyone}
        leaked = [process for process in everyone if not processes.is_ours(process) and not _is_below(process, owners)]
        self._ended_pids = {process.pid for process in everyone}
        self._shared_memory.note_what_is_held_by(self._ended_pids)
        survivors = processes.end_descendants(above_warm_ranks)
        ended = [f"{names[process]} leaked and was ended" for process in leaked if process not in survivors]
        return ended + [f"{names.get(process, process.pid)} leaked and outlasted SIGKILL" for process in survivors]

    def kill(self, pids: set[int]) -> None:
        """Only those that are the job's: the pid of one that has ended may be a stranger's by now."""
        import psutil

        for process in processes.descendants(self._reapers()):
            if process.pid in pids:
                with contextlib.suppress(psutil.Error):
                    process.kill()

    def note_shared_memory(self, pids: list[int]) -> None:
        self._shared_memory.note_what_is_held_by(pids)

    def remove_shared_memory(self) -> list[str]:
        pids = self._ended_pids | (self._offered_pids() - self._pids_before)
        return self._shared_memory.remove_leftovers(pids)

    def _reapers(self) -> dict[psutil.Process, int | None]:
        return reapers.find(self.live_folder, self._job.folder, with_launches=self.is_outermost)

    def _warm_ranks(self, above_warm_ranks: dict[psutil.Process, int | None]) -> dict[int, int]:
        import psutil

        ranks = {}
        for reaper, rank in above_warm_ranks.items():
            with contextlib.suppress(psutil.Error, ValueError):  # it has just ended
                if rank is not None:
                    # Its other children are orphans, which the rank has started.
                    ranks[min(reaper.children(), key=lambda child: (child.create_time(), child.pid)).pid] = rank
        return ranks

    def _offered_pids(self) -> set[int]:
        """Every Python below the test has left a file for its stack, also those that are gone."""
        try:
            return {int(name) for name in os.listdir(self.live_folder) if name.isdigit()}
        except FileNotFoundError:
            return set()


def _command_of(process: psutil.Process) -> str:
    command = processes.command_line(process)
    return "a fork of the test's Python" if processes.runs_our_module(command) else command[:200]


def _is_below(process: psutil.Process, owners: set[int]) -> bool:
    import psutil

    try:
        return not owners.isdisjoint(each.pid for each in (process, *process.parents()))
    except psutil.Error:
        return True  # it has ended by itself
