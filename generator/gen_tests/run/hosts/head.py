"""The crew of a job on several hosts, as its supervisor sees it."""

from __future__ import annotations

import contextlib
import os
import queue
import secrets
import socket
import subprocess
import time
from typing import TYPE_CHECKING, Any

import psutil

from gen_tests.run import crew, environment, events, processes
from gen_tests.run.devices import Placement
from gen_tests.run.hosts import link, starter
from gen_tests.run.job import FAILED, Job
from gen_tests.run.relay import tail

if TYPE_CHECKING:
    from gen_tests.run.crew import Inbox

_ADDRESS_VARIABLE = "GEN_TESTS_HEAD_ADDRESS"
_TRIES_TO_AGREE_ON_PORTS = 50
_SECONDS_FOR_STACKS = 1.5
_SECONDS_TO_STOP = 2.0


class _Host:
    def __init__(self, connection: link.Link, job: Job, index: int, name: str, clock: float) -> None:
        self.link, self.name = connection, name
        per_host = job.ranks // job.nodes
        self.ranks = range(index * per_host, (index + 1) * per_host)
        # Which rank failed first is decided on the head's clock.
        self.clock_offset = time.time() - clock
        self.answers: dict[str, queue.SimpleQueue[Any]] = {
            kind: queue.SimpleQueue() for kind in (link.JOB, link.LEASE, link.STACKS, crew.STOP)
        }


class RemoteCrew:
    def __init__(self, job: Job, inbox: Inbox) -> None:
        self._job, self._inbox = job, inbox
        self._key = secrets.token_hex(16)
        self._hosts: list[_Host] = []
        self._arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._starter: subprocess.Popen[bytes] | None = None
        self._starter_log = os.path.join(job.folder, "starter.log")
        self._has_started = False
        self.output_is_announced = False

    def start(self) -> None:
        chosen = self._job.env.get(_ADDRESS_VARIABLE, "")
        listener = socket.create_server((chosen, 0))
        addresses = [chosen] if chosen else _own_addresses()
        agent = environment.python_command("gen_tests.run.hosts.agent", "main(*sys.argv[1:])")
        command = [*starter.command(self._job), *agent, ",".join(addresses), str(listener.getsockname()[1])]
        with open(self._starter_log, "wb") as log:
            env = self._job.env | {starter.KEY_VARIABLE: self._key}
            self._starter = subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        crew.in_background(self._accept, listener)
        crew.in_background(self._start_ranks)
        crew.in_background(self._watch_starter, self._starter, os.path.basename(command[0]))

    def stacks(self) -> list[dict[str, Any]]:
        if not self._has_started:
            title = f"only {len(self._hosts)} of {self._job.nodes} hosts had answered"
            return [{"rank": None, "title": title, "text": tail(self._starter_log, 3000)}]
        found = []
        for host, stacks in self._ask_all(link.STACKS, _SECONDS_FOR_STACKS):
            silence = [{"rank": host.ranks[0], "title": f"rank {host.ranks[0]}", "text": "its host did not answer"}]
            for stack in silence if stacks is None else stacks:
                found.append(stack | {"title": f"{stack['title']}, on {host.name}"})
        return found

    def stop(self) -> list[str]:
        answers = self._ask_all(crew.STOP, _SECONDS_TO_STOP)
        for host in self._hosts:
            host.link.close()
        if self._starter and self._has_started and all(leaks is not None for _, leaks in answers):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._starter.wait(_SECONDS_TO_STOP)
        processes.end_descendants()
        return [f"on {host.name}, {leak}" for host, leaks in answers for leak in leaks or ()]

    def _ask_all(self, kind: str, seconds: float) -> list[tuple[_Host, Any]]:
        """None stands for a host that did not answer."""
        hosts, give_up = list(self._hosts), time.monotonic() + seconds
        for host in hosts:
            host.link.send(kind)
        answers = []
        for host in hosts:
            try:
                answers.append(host.answers[kind].get(timeout=max(give_up - time.monotonic(), 0)))
            except queue.Empty:
                answers.append(None)
        return list(zip(hosts, answers, strict=True))

    def _accept(self, listener: socket.socket) -> None:
        while True:
            crew.in_background(self._listen_to, listener.accept()[0])

    def _listen_to(self, stream: socket.socket) -> None:
        try:
            connection = link.Link(stream, self._key, is_head=True)
        except OSError:
            return
        if not (hello := connection.receive()):
            return
        host = _Host(connection, self._job, *hello[1:])
        self._hosts.append(host)
        self._arrivals.put(None)
        while message := connection.receive():
            self._take(host, *message)
        ranks = f"rank {', '.join(map(str, host.ranks))}"
        self._inbox.put((crew.BROKEN, FAILED, f"the host {host.name} was lost, with {ranks}", host.ranks[0]))
        for kind in (link.STACKS, crew.STOP):
            host.answers[kind].put(None)

    def _take(self, host: _Host, kind: str, *details: Any) -> None:
        if kind in host.answers:
            host.answers[kind].put(details[0])
        elif kind == link.LOG:
            with open(crew.log_path(self._job.folder, details[0]), "ab") as log:
                log.write(details[1].encode("latin-1"))
            if not self.output_is_announced:
                self.output_is_announced = True
                self._inbox.put((crew.OUTPUT,))
        elif kind == link.EVENTS:
            for event in details[0]:
                events.append(self._job.folder, event | {"time": event["time"] + host.clock_offset})
        elif kind == crew.EXITED:
            self._inbox.put((kind, *details[:2], details[2] + host.clock_offset))
        elif kind == crew.BROKEN:
            self._inbox.put((kind, details[0], f"on {host.name}: {details[1]}"))
        else:
            self._inbox.put((kind, *details))

    def _watch_starter(self, process: subprocess.Popen[bytes], name: str) -> None:
        """Its status says nothing about the test. Once the agents are linked, they speak for themselves."""
        status = process.wait()
        if len(self._hosts) < self._job.nodes:
            cause = f"{name} ended with status {status} before every host had answered"
            self._inbox.put((crew.BROKEN, FAILED, f"{cause}\n{tail(self._starter_log, 3000)}"))

    def _start_ranks(self) -> None:
        job = self._job
        for _ in range(job.nodes):
            self._arrivals.get()
        self._hosts = hosts = sorted(self._hosts, key=lambda host: host.ranks[0])
        addresses = _addresses_of([host.link for host in hosts])
        for host, address in zip(hosts, addresses, strict=True):
            host.link.send(link.JOB, vars(job), address)
        placements = [Placement(**host.answers[link.JOB].get()) for host in hosts]
        for host, placement in zip(hosts, placements, strict=True):
            if placement.refusal:
                return self._inbox.put((crew.BROKEN, placement.status, f"on {host.name}: {placement.refusal}"))
        if not (first := self._agree_on_ports()):
            return self._inbox.put((crew.BROKEN, FAILED, "found no ports that are free on every host; lower num_port"))
        on_cpu = not all(placement.selector for placement in placements)
        described = [f"{each.description} on {host.name}" for host, each in zip(hosts, placements, strict=True)]
        job.device = f"cpu on {', '.join(host.name for host in hosts)}" if on_cpu else ", ".join(described)
        endpoints = [endpoint for address in addresses for endpoint in crew.endpoints(job, address, first)]
        for host in hosts:
            host.link.send(link.START, endpoints, on_cpu)
        self._has_started = True

    def _agree_on_ports(self) -> int:
        """The first host picks a range, and the others lease the same one."""

        def lease(host: _Host, first: int) -> int:
            host.link.send(link.LEASE, first)
            return int(host.answers[link.LEASE].get())

        for _ in range(_TRIES_TO_AGREE_ON_PORTS):
            first = lease(self._hosts[0], 0)
            if first and all(lease(host, first) for host in self._hosts[1:]):
                return first
        return 0


def _own_addresses() -> list[str]:
    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    every = [each for name, addresses in psutil.net_if_addrs().items() if name in up for each in addresses]
    ipv4 = [each.address for each in every if each.family == socket.AF_INET]
    return [address for address in ipv4 if not address.startswith("127.")] or ipv4


def _addresses_of(links: list[link.Link]) -> list[str]:
    """An agent on the head's own host may have come by any address. It gets the one that other hosts reached."""
    reached = [each.own_address for each in links if each.peer_address != each.own_address]
    return [reached[0] if reached and each.peer_address == each.own_address else each.peer_address for each in links]
