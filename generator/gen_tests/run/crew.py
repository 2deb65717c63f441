"""A job's processes on this host. What happens to them arrives in the supervisor's inbox."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time

from gen_tests.run import environment, events, paddle_rank, processes, spawn
from gen_tests.run.hook import sitecustomize
from gen_tests.run.job import FAILED, Job
from gen_tests.run.ports import Lease

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from queue import SimpleQueue
    from typing import Any

    Inbox = SimpleQueue[tuple[Any, ...]]

# Messages: (EXITED, rank, status, time), (BELL,), (OUTPUT,), (STOP, reason), (BROKEN, status, cause[, rank]).
EXITED, BELL, OUTPUT, STOP, BROKEN = "exited", "bell", "output", "stop", "broken"
# Helpers such as multiprocessing's tracker end by themselves just after their parent, and are no leak.
_SECONDS_FOR_STRAGGLERS = 0.2


def log_path(folder: str, rank: int) -> str:
    return os.path.join(folder, f"rank{rank}.log")


def endpoints(job: Job, address: str, first_port: int) -> list[str]:
    """Of one host's ranks. Their ports follow the `num_port` that are the test's own."""
    return [f"{address}:{first_port + job.num_port + index}" for index in range(job.ranks // job.nodes)]


class Crew:
    def __init__(self, job: Job, inbox: Inbox, forked: bool, private: list[int]) -> None:
        """`private` are the supervisor's descriptors, which a forked rank must not keep open."""
        self._job, self._inbox, self._forked, self._private = job, inbox, forked, private
        self._rank_by_pid: dict[int, int] = {}
        self._running: set[int] = set()
        self._pumps: list[threading.Thread] = []
        self._childless = threading.Event()
        self._own_stacks = os.path.join(job.folder, "stacks")
        self._stacks = job.env.get(sitecustomize.STACKS_VARIABLE, self._own_stacks)
        self._lease: Lease | None = None
        self.output_is_announced = False

    def lease_ports(self, first: int = 0) -> int:
        """Any free range, or the one that begins at `first`. Returns its first port, or 0 if that one is taken."""
        if self._lease:
            self._lease.close()
        self._lease = Lease(self._job.num_port + self._job.ranks // self._job.nodes, first)
        return self._lease.first

    def start(self) -> None:
        self.start_ranks(range(self._job.processes), endpoints(self._job, "127.0.0.1", self.lease_ports()))

    def start_ranks(self, ranks: range, endpoints: list[str]) -> None:
        job = self._job
        os.makedirs(self._stacks, exist_ok=True)
        shared = {events.FOLDER_VARIABLE: job.folder, sitecustomize.STACKS_VARIABLE: self._stacks}
        if self._lease:
            shared["PADDLE_DIST_UT_PORT"] = str(self._lease.first)
        envs = {rank: job.env | shared | environment.for_rank(job, rank, endpoints) for rank in ranks}
        # All forks come before the first thread.
        pipes = self._start_on_posix(envs) if os.name == "posix" else self._start_on_windows(envs)
        self._pumps = [in_background(self._pump, rank, pipe) for rank, pipe in pipes.items()]
        if os.name == "posix":
            in_background(self._reap)

    def stacks(self) -> list[dict[str, Any]]:
        from gen_tests.run import stacks

        return stacks.collect(self._stacks, self._rank_by_pid if self._job.ranks else {})

    def stop(self) -> list[str]:
        """End whatever still runs, and name what had outlived the rank that started it."""
        leaks = []
        if self._running or (self._rank_by_pid and not self._childless.wait(_SECONDS_FOR_STRAGGLERS)):
            leaks = self._end_everything()
        if os.name == "posix" and sys.platform != "linux":
            # No subreaper here, so orphans can be found only by their process group.
            for pid in self._rank_by_pid:
                with contextlib.suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
        for pump in self._pumps:
            pump.join(1)
        if self._lease:
            self._lease.close()
        with contextlib.suppress(OSError):
            for name in os.listdir(self._own_stacks):
                os.unlink(os.path.join(self._own_stacks, name))
            os.rmdir(self._own_stacks)
        return leaks

    def _end_everything(self) -> list[str]:
        import psutil

        from gen_tests.run.stacks import SERVER_MARK

        names, leaked = {}, []
        for process in processes.descendants():
            names[process] = f"{processes.command_line(process)[:200]} (pid {process.pid})"
            with contextlib.suppress(psutil.Error):
                has_owner = not self._running.isdisjoint(each.pid for each in (process, *process.parents()))
                if not has_owner and SERVER_MARK not in " ".join(process.cmdline()):
                    leaked.append(process)
        survivors = processes.end_descendants()
        return [f"{names[process]} leaked and was ended" for process in leaked if process not in survivors] + [
            f"{names.get(process, process.pid)} leaked and outlasted SIGKILL" for process in survivors
        ]

    def _start_on_posix(self, envs: dict[int, dict[str, str]]) -> dict[int, int]:
        if self._job.ranks > 1:
            signal.signal(signal.SIGUSR1, lambda *_: self._inbox.put((BELL,)))
        # Rank 0 writes to this pipe once its store listens.
        gate_out, gate_in = os.pipe()
        pipes: dict[int, int] = {}
        for rank, env in envs.items():
            gate = -1
            if self._job.ranks > 1:
                env[events.BELL_VARIABLE] = str(os.getpid())
                if 0 in envs:
                    gate = gate_in if rank == 0 else gate_out
                    env[paddle_rank.GATE_VARIABLE] = str(gate)
            drop = [*self._private, *pipes.values(), *({gate_in, gate_out} - {gate})]
            pid, pipes[rank] = spawn.start(self._job, env, self._forked, gate, drop)
            self._started(pid, rank)
        os.close(gate_in)
        os.close(gate_out)
        return pipes

    def _start_on_windows(self, envs: dict[int, dict[str, str]]) -> dict[int, int]:
        import subprocess

        pipes = {}
        for rank, env in envs.items():
            pipes[rank], child_end = os.pipe()
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": child_end, "stderr": child_end}
            process = subprocess.Popen(spawn.command_line(self._job), env=env, cwd=self._job.cwd, **streams)
            os.close(child_end)
            self._started(process.pid, rank)
            in_background(lambda started: self._exited(started.pid, started.wait()), process)
        return pipes

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid in self._running:
                    self._exited(pid, os.waitstatus_to_exitcode(status))
        self._childless.set()

    def _started(self, pid: int, rank: int) -> None:
        self._rank_by_pid[pid] = rank
        self._running.add(pid)

    def _exited(self, pid: int, status: int) -> None:
        self._running.discard(pid)
        self._inbox.put((EXITED, self._rank_by_pid[pid], status, time.time()))

    def _pump(self, rank: int, pipe: int) -> None:
        with open(log_path(self._job.folder, rank), "wb", buffering=0) as log:
            while chunk := os.read(pipe, 2**16):
                try:
                    log.write(chunk)
                except OSError as error:
                    self._inbox.put((BROKEN, FAILED, f"cannot write {log.name}: {error.strerror}"))
                    break
                if not self.output_is_announced:
                    self.output_is_announced = True
                    self._inbox.put((OUTPUT,))
        os.close(pipe)


def in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
