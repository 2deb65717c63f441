"""A job's processes on this host."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

from gen_tests import calls
from gen_tests.base import processes
from gen_tests.base.processes import in_background
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Stack
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Exited, Inbox, Nudge
from gen_tests.resources.ports import Lease
from gen_tests.supervisor.family import Family
from gen_tests.supervisor.groups import spawn
from gen_tests.supervisor.groups.pump import Pump
from gen_tests.supervisor.kinds.table import kind_of
from gen_tests.supervisor.post_mortem.examiner import Examiner
from gen_tests.supervisor.prepare import environment

if TYPE_CHECKING:
    from gen_tests.calls.collector import Collector, Update
    from gen_tests.supervisor.kinds.command import Listener

# Helpers such as multiprocessing's tracker end by themselves just after their parent, and are no leak.
_SECONDS_FOR_STRAGGLERS = 0.2


def lease_ports(job: Job, first: int = 0) -> Lease:
    """The test's own ports, then one for each rank on this host."""
    return Lease(job.num_port + job.ranks_per_host, first)


def endpoints(job: Job, address: str, first_port: int) -> list[str]:
    """Of one host's ranks."""
    return [f"{address}:{first_port + job.num_port + index}" for index in range(job.ranks_per_host)]


class LocalGroup:
    def __init__(self, job: Job, inbox: Inbox, private: list[int]) -> None:
        """`private` are the supervisor's descriptors, which a forked rank must not keep open."""
        self._job, self._inbox, self._private = job, inbox, private
        self._rank_by_pid: dict[int, int] = {}
        self._running: set[int] = set()
        self._pumps: dict[int, list[Pump]] = {}
        self._listeners: dict[int, Listener] = {}
        self._childless = threading.Event()
        self._family = Family(job)
        self._examiner = Examiner(job, self._family.live_folder)
        self._lease: Lease | None = None
        self._calls_folder = paths.live_folder(job.folder)  # a launch() inside the test has its own
        self._collector: Collector | None = None
        self._output_is_announced = False

    @property
    def device(self) -> str:
        return self._job.placement.description

    def start(self) -> None:
        self._lease = lease_ports(self._job)
        first_port = self._lease.first
        self.start_ranks(range(self._job.processes), first_port, endpoints(self._job, "127.0.0.1", first_port))

    def start_ranks(self, ranks: Sequence[int], first_port: int, endpoints: list[str]) -> None:
        job = self._job
        os.makedirs(self._calls_folder, exist_ok=True)
        shared = environment.for_all_ranks(job)
        shared[variables.CALLS] = self._calls_folder
        shared[variables.FOLDER] = job.folder
        shared[variables.LIVE_FOLDER] = self._family.live_folder
        shared[variables.PORT] = str(first_port)
        envs = {rank: environment.for_rank(job, rank, endpoints) for rank in ranks}
        own_names = {name for env in envs.values() for name in env}
        for rank in ranks:
            envs[rank] = shared | envs[rank]
            if listener := kind_of(job).listener(rank, self._inbox):
                self._listeners[rank] = listener
                envs[rank] |= listener.variables
        # All forks come before the first thread.
        pipes = self._start_on_posix(envs, own_names) if os.name == "posix" else self._start_on_windows(envs)
        for rank, own_pipes in pipes.items():
            log = paths.log_file(job.folder, rank)
            self._pumps[rank] = [
                Pump(pipe, log, self._announce_output, self._cut_short, echo=stream if job.is_drop_in else None)
                for stream, pipe in enumerate(own_pipes, 1)
            ]
        for listener in self._listeners.values():
            listener.start()
        if os.name == "posix":
            in_background(self._reap)

    def announce_more_output(self) -> None:
        self._output_is_announced = False

    def new_calls(self) -> list[Update]:
        if not self._collector and calls.records_in(self._calls_folder):
            from gen_tests.calls.collector import Collector

            self._collector = Collector(self._calls_folder)
        return self._collector.collect() if self._collector else []

    def stacks(self) -> list[Stack]:
        return self._family.stacks(self._rank_by_pid)

    def kill(self, pids: set[int]) -> None:
        self._family.kill(pids)

    def note_shared_memory(self) -> None:
        """What a rank holds cannot be seen once it has crashed."""
        self._family.note_shared_memory(list(self._running))

    def stop(self) -> list[str]:
        leaks = []
        self._examine(list(self._running))
        if self._running or (self._rank_by_pid and not self._stragglers_end()):
            leaks = self._family.end({pid: self._rank_by_pid[pid] for pid in list(self._running)})
        if os.name == "posix" and sys.platform != "linux":
            # No subreaper here, so orphans can be found only by their process group.
            for pid in self._rank_by_pid:
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
        for pump in chain(*self._pumps.values()):
            pump.await_end()
        if self._lease:
            self._lease.close()
        leaks += self._family.remove_shared_memory()
        if self._collector:
            self._collector.close()
        remove_folder(paths.live_folder(self._job.folder))
        return leaks

    def _stragglers_end(self) -> bool:
        if not self._childless.wait(_SECONDS_FOR_STRAGGLERS):
            return False
        return self._family.warm_ranks_end_within(_SECONDS_FOR_STRAGGLERS)

    def _start_on_posix(self, envs: dict[int, dict[str, str]], own_names: set[str]) -> dict[int, list[int]]:
        signal.signal(signal.SIGUSR1, lambda *_: self._inbox.put(Nudge.FAILURE))
        gate_out, gate_in = os.pipe()
        # Its other end stays open until this process ends, however it does.
        lifeline, held_until_the_end = os.pipe()
        pipes: dict[int, list[int]] = {}
        for rank, env in envs.items():
            gate = None
            if self._job.ranks > 1:
                env[variables.SUPERVISOR] = str(os.getpid())
                if 0 in envs:
                    gate = gate_in if rank == 0 else gate_out
                    env[variables.GATE] = str(gate)
            closed = [*self._private, *chain(*pipes.values()), *{gate_in, gate_out, held_until_the_end} - {gate}]
            start = functools.partial(kind_of(self._job).start, env, own_names, lifeline)
            pid, pipes[rank] = spawn.in_a_fork(start, self._job.cwd, gate, closed, self._job.is_drop_in)
            self._started(pid, rank)
            for pipe in pipes[rank]:
                paths.mark_as_output(self._family.live_folder, pipe)
        for descriptor in (gate_in, gate_out, lifeline):
            os.close(descriptor)
        return pipes

    def _start_on_windows(self, envs: dict[int, dict[str, str]]) -> dict[int, list[int]]:
        import subprocess

        pipes = {}
        for rank, env in envs.items():
            pipe, child_end = os.pipe()
            pipes[rank] = [pipe]
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": child_end, "stderr": child_end}
            process = subprocess.Popen(kind_of(self._job).command_line(), env=env, cwd=self._job.cwd, **streams)
            os.close(child_end)
            self._started(process.pid, rank)
            in_background(lambda started: self._exited(started.pid, started.wait()), process)
        return pipes

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status, usage = os.wait3(0)
                if pid in self._running:
                    self._exited(pid, os.waitstatus_to_exitcode(status), processes.peak_bytes(usage))
        self._childless.set()

    def _started(self, pid: int, rank: int) -> None:
        self._rank_by_pid[pid] = rank
        self._running.add(pid)
        self._examiner.note_start(pid)

    def _exited(self, pid: int, status: int, peak_bytes: int = 0) -> None:
        self._running.discard(pid)
        rank, ended_at = self._rank_by_pid[pid], time.time()
        for pump in self._pumps.get(rank, ()):
            pump.catch_up()  # its last words may be the reason for a skip, or the cause of a failure
        if listener := self._listeners.get(rank):
            status = listener.finish(status)
            ended_at = time.time()  # after the events that it has just recorded
        self._examine([pid])
        self._inbox.put(Exited(rank, status, ended_at, peak_bytes))

    def _examine(self, pids: list[int]) -> None:
        try:
            self._examiner.examine({pid: self._rank_by_pid[pid] for pid in pids})
        except OSError as error:
            self._cut_short(f"cannot look for sanitizers' reports in {error.filename}: {error.strerror}")

    def _announce_output(self) -> None:
        if not self._output_is_announced:
            self._output_is_announced = True
            self._inbox.put(Nudge.OUTPUT)

    def _cut_short(self, cause: str) -> None:
        self._inbox.put(CutShort(Outcome.FAILED, cause))
