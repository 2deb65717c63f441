"""The supervisor of one host's ranks. It tells the head all that happens, and stops when the head is gone."""

from __future__ import annotations

import collections
import contextlib
import json
import os
import shutil
import socket
import sys
import tempfile
import time
from typing import TYPE_CHECKING

import psutil

from gen_tests.errors import EXIT_FAILED, EXIT_OK, InputError
from gen_tests.run import crew, devices, environment, events, guard
from gen_tests.run.hosts import link, starter
from gen_tests.run.job import FAILED, Job, Result

if TYPE_CHECKING:
    from gen_tests.run.crew import Inbox

_SECONDS_TO_CONNECT = 2
_CHUNK = 2**18


def main(addresses: str, port: str) -> int:
    head = _connect(addresses.split(","), int(port), os.environ.pop(starter.KEY_VARIABLE))
    if not head:
        where = f"{socket.gethostname()} cannot reach the test's supervisor at {addresses}, port {port}"
        print(f"gen_tests: {where}; set GEN_TESTS_HEAD_ADDRESS to an address that every host reaches", file=sys.stderr)
        return EXIT_FAILED
    index = starter.index_of_this_host(os.environ)
    head.send(link.HELLO, index, socket.gethostname(), time.time())
    order = head.receive()
    if order[:1] == [link.JOB]:
        # Logs are written here and sent, since appending from several hosts is not safe on a shared file system.
        with tempfile.TemporaryDirectory(prefix="gen_tests-") as folder:
            job = Job(**order[1] | {"folder": folder})
            guard.guarded(lambda inbox, private: _Agent(head, job, index, order[2], inbox, private).run())
    # The head has the verdict. A status other than 0 would make mpirun kill the agents that are still cleaning up.
    return EXIT_OK


def _connect(addresses: list[str], port: int, key: str) -> link.Link | None:
    for address in addresses:
        with contextlib.suppress(OSError):
            return link.Link(socket.create_connection((address, port), _SECONDS_TO_CONNECT), key, is_head=False)
    return None


class _Agent:
    def __init__(self, head: link.Link, job: Job, index: int, address: str, inbox: Inbox, private: list[int]) -> None:
        self._head, self._job, self._address, self._inbox = head, job, address, inbox
        per_host = job.ranks // job.nodes
        self._ranks = range(index * per_host, (index + 1) * per_host)
        self._crew = crew.Crew(job, inbox, False, private)
        self._sent: collections.Counter[str] = collections.Counter()

    def run(self) -> Result:
        try:
            if self._start():
                crew.in_background(self._pass_on_orders)
                self._watch()
        except (InputError, OSError) as error:
            self._head.send(crew.BROKEN, FAILED, str(error).removeprefix("gen_tests: error: "))
        finally:
            leaks = self._crew.stop()
            self._send_news()
            shutil.rmtree(self._job.folder, ignore_errors=True)  # also when the guard has been killed
        self._head.send(crew.STOP, leaks)
        self._head.close()
        return Result()

    def _start(self) -> bool:
        job = self._job
        if not os.path.isdir(job.cwd):
            raise InputError(f"{job.cwd} does not exist; every host needs the build tree and sources at the same paths")
        # Which devices are visible is this host's own affair: Slurm sets that for each one.
        own = {name: os.environ[name] for name in devices.VISIBILITY_VARIABLES if name in os.environ}
        job.env = {name: value for name, value in job.env.items() if name not in devices.VISIBILITY_VARIABLES} | own
        job.env.setdefault("GLOO_SOCKET_IFNAME", _interface_with(self._address))
        machine = devices.discover(job.env)
        placement = devices.place(devices.Need(**job.need), machine, None, job.env)
        self._head.send(link.JOB, vars(placement))
        while (order := self._head.receive())[:1] == [link.LEASE]:
            self._head.send(link.LEASE, self._crew.lease_ports(order[1]))
        if order[:1] != [link.START]:
            return False
        endpoints, on_cpu = order[1:]
        environment.place(job, devices.place(devices.Need(), machine, None, job.env) if on_cpu else placement)
        self._crew.start_ranks(self._ranks, endpoints)
        return True

    def _pass_on_orders(self) -> None:
        while self._head.receive() == [link.STACKS]:
            self._inbox.put((link.STACKS,))
        self._inbox.put((crew.STOP, ""))

    def _watch(self) -> None:
        while True:
            kind, *details = self._inbox.get()
            self._crew.output_is_announced = False
            if kind == crew.STOP:
                if details[0]:
                    self._head.send(crew.BROKEN, FAILED, f"its supervisor was {details[0]}")
                return
            self._send_news()
            if kind == link.STACKS:
                self._head.send(kind, self._crew.stacks())
            elif kind != crew.OUTPUT:
                self._head.send(kind, *details)

    def _send_news(self) -> None:
        path = os.path.join(self._job.folder, events.FILE_NAME)
        with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
            file.seek(self._sent[path])
            lines = [line for line in file if line.endswith(b"\n")]
            self._sent[path] += sum(map(len, lines))
            if lines:
                self._head.send(link.EVENTS, list(map(json.loads, lines)))
        for rank in self._ranks:
            path = crew.log_path(self._job.folder, rank)
            with contextlib.suppress(FileNotFoundError), open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                file.seek(self._sent[path])
                while file.tell() < size:
                    self._head.send(link.LOG, rank, file.read(_CHUNK).decode("latin-1"))
                self._sent[path] = file.tell()


def _interface_with(address: str) -> str:
    """gloo would otherwise go by the host's name, which often leads to loopback."""
    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            return str(name)
    raise InputError(f"the other hosts see this one as {address}, which it does not have; ranks cannot cross NAT")
