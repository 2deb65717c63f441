"""The ranks of a job on several hosts, as its supervisor sees them."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import queue
import socket
import subprocess
import sys
import time
from typing import Any, TypeVar

from gen_tests.base import processes
from gen_tests.base.installation import python_command
from gen_tests.base.processes import in_background
from gen_tests.base.reading import tail
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Stack
from gen_tests.calls import collector
from gen_tests.frameworks.starter import StartCommand
from gen_tests.outcome import Outcome
from gen_tests.protocol import events, recorder
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Exited, Inbox, Nudge
from gen_tests.protocol.placement import Placement, Refusal
from gen_tests.supervisor.groups import local
from gen_tests.supervisor.groups.hosts import link, messages, starting
from gen_tests.supervisor.kinds.table import kind_of

_Answer = TypeVar("_Answer")
_ANSWERS = (messages.Prepared, messages.Leased, messages.Stacks, messages.AgentStopped)
_ADDRESS_VARIABLE = "GEN_TESTS_HEAD_ADDRESS"
_TRIES_TO_AGREE_ON_PORTS = 50
_SECONDS_FOR_STACKS = 1.5
_SECONDS_TO_STOP = 2.0


class _Host:
    """An agent. Where each rank has its own, a machine has several."""

    def __init__(self, connection: link.Link, job: Job, hello: messages.Hello, count: int) -> None:
        self.link, self.name = connection, hello.host
        self.ranks = range(hello.index * count, (hello.index + 1) * count)
        self.has_stopped = False
        # Which rank failed first is decided on the head's clock.
        self.clock_offset = time.time() - hello.clock if job.nodes > 1 else 0
        self.answers: dict[type, queue.SimpleQueue[Any]] = {kind: queue.SimpleQueue() for kind in _ANSWERS}

    def answer(self, kind: type[_Answer], seconds: float | None = None) -> _Answer | None:
        """None if the host is lost, or does not answer in time."""
        try:
            answer: _Answer | None = self.answers[kind].get(timeout=seconds)
        except queue.Empty:
            return None
        return answer


class HostsGroup:
    has_an_agent_for_each_rank = False  # which then answers to its starter

    def __init__(self, job: Job, inbox: Inbox) -> None:
        self._job, self._inbox = job, inbox
        self._key = os.urandom(16).hex()
        self._hosts: list[_Host] = []
        self._arrivals: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._starter: subprocess.Popen[bytes] | None = None
        self._starter_log = os.path.join(job.folder, "starter.log")
        self._calls: queue.SimpleQueue[list[collector.Update]] = queue.SimpleQueue()
        self._agent_count = job.ranks if self.has_an_agent_for_each_rank else job.nodes
        self._has_started = False
        self._output_is_announced = False
        self.device = "none"

    def start(self) -> None:
        job = self._job
        chosen = "127.0.0.1" if job.nodes == 1 else job.env.get(_ADDRESS_VARIABLE, "")
        listener = socket.create_server((chosen, 0), backlog=self._agent_count)
        addresses = [chosen] if chosen else _own_addresses()
        how = self.start_command(self._key)
        name = os.path.basename(how.words[0])
        command = [*how.words, *_agent_command(job), ",".join(addresses), str(listener.getsockname()[1])]
        self._starter = self.start_starter(command, how.env)
        in_background(self._accept, listener)
        in_background(self._start_ranks)
        in_background(self._watch_starter, self._starter, name)

    def start_command(self, key: str) -> StartCommand:
        return StartCommand(starting.command(self._job), starting.environment(self._job, key))

    def start_starter(self, command: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        with open(self._starter_log, "wb") as log:
            return subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def await_starter_log(self) -> None:
        """Returns once the log has all that the starter has written."""

    def on_message(self, message: object) -> None:
        """One that an agent has passed on from its ranks, with its time on our clock."""
        if isinstance(message, Exited | Nudge):
            self._inbox.put(message)

    def on_end_of_agent(self) -> None:
        """Its logs are whole by now."""

    def on_end_of_starter(self, status: int) -> None:
        """The agents have been linked, and have spoken for themselves."""

    def kill(self, pids: set[int]) -> None:
        """None of the test's processes is on this side of the agents."""

    def announce_more_output(self) -> None:
        self._output_is_announced = False

    def new_calls(self) -> list[collector.Update]:
        return [update for _ in range(self._calls.qsize()) for update in self._calls.get()]

    def stacks(self) -> list[Stack]:
        if not self._has_started:
            title = f"only {len(self._hosts)} of {self._agent_count} {self._kind_of_agent}s had answered"
            return [Stack(None, title, tail(self._starter_log, 3000))]
        found = []
        seconds = _SECONDS_FOR_STACKS + kind_of(self._job).seconds_for_native_stacks()
        for host, answer in self._ask_all(Nudge.STACKS, messages.Stacks, seconds).items():
            if host.has_stopped:
                continue
            silence = Stack(host.ranks[0], f"rank {host.ranks[0]}", "its host did not answer")
            for stack in answer.stacks if answer else [silence]:
                title = f"{stack.title}, on {host.name}" if self._job.nodes > 1 else stack.title
                found.append(dataclasses.replace(stack, title=title))
        return found

    def stop(self) -> list[str]:
        answers = self._ask_all(messages.Stop(), messages.AgentStopped, _SECONDS_TO_STOP)
        for host in self._hosts:
            host.link.close()
        if self._starter and self._has_started and all(answers.values()):
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._starter.wait(_SECONDS_TO_STOP)
        if not self._starter or self._starter.returncode is None or sys.platform != "linux" or processes.reap():
            processes.end_descendants()
        leaks = [(host, leak) for host, answer in answers.items() if answer for leak in answer.leaks]
        return [f"on {host.name}, {leak}" if self._job.nodes > 1 else leak for host, leak in leaks]

    @property
    def _kind_of_agent(self) -> str:
        return "rank" if self.has_an_agent_for_each_rank else "host"

    def _ask_all(self, question: object, kind: type[_Answer], seconds: float) -> dict[_Host, _Answer | None]:
        hosts, give_up = list(self._hosts), time.monotonic() + seconds
        for host in hosts:
            host.link.send(question)
        return {host: host.answer(kind, max(give_up - time.monotonic(), 0)) for host in hosts}

    def _accept(self, listener: socket.socket) -> None:
        while True:
            in_background(self._listen_to, listener.accept()[0])

    def _listen_to(self, stream: socket.socket) -> None:
        try:
            connection = link.Link(stream, self._key, is_head=True)
        except OSError:
            return
        hello = connection.receive()
        if not isinstance(hello, messages.Hello):
            return
        host = _Host(connection, self._job, hello, self._job.ranks // self._agent_count)
        self._hosts.append(host)
        self._arrivals.put(None)
        while (message := connection.receive()) is not None:
            self._take(host, message)
        self.on_end_of_agent()
        if not host.has_stopped:
            cause = f"the host {host.name} was lost, with rank {', '.join(map(str, host.ranks))}"
            if self._job.nodes == 1:
                cause = f"the supervisor of rank {host.ranks[0]} was killed"
            self._inbox.put(CutShort(Outcome.FAILED, cause, host.ranks[0]))
        for answers in host.answers.values():
            answers.put(None)

    def _take(self, host: _Host, message: object) -> None:
        if isinstance(message, _ANSWERS):
            host.has_stopped = isinstance(message, messages.AgentStopped)
            host.answers[type(message)].put(message)
        elif isinstance(message, messages.Log):
            with open(paths.log_file(self._job.folder, message.rank), "ab") as log:
                log.write(message.data.encode("latin-1"))
            if not self._output_is_announced:
                self._output_is_announced = True
                self._inbox.put(Nudge.OUTPUT)
        elif isinstance(message, messages.Events):
            for each in message.recorded:
                on_our_clock = dataclasses.replace(each, time=each.time + host.clock_offset)
                recorder.append(events.file_in(self._job.folder), on_our_clock)
        elif isinstance(message, messages.Calls):
            self._calls.put(collector.unpack(message.updates, str(host.ranks[0]), host.clock_offset))
        elif isinstance(message, Exited):
            self.on_message(dataclasses.replace(message, time=message.time + host.clock_offset))
        elif isinstance(message, CutShort):
            place = f"on {host.name}: " if self._job.nodes > 1 else ""
            self._inbox.put(dataclasses.replace(message, cause=place + message.cause))
        else:
            self.on_message(message)

    def _watch_starter(self, process: subprocess.Popen[bytes], name: str) -> None:
        status = process.wait()
        self.await_starter_log()
        if len(self._hosts) < self._agent_count:
            cause = f"{name} ended with status {status} before every {self._kind_of_agent} had answered"
            self._inbox.put(CutShort(Outcome.FAILED, f"{cause}\n{tail(self._starter_log, 3000)}"))
        else:
            self.on_end_of_starter(status)

    def _start_ranks(self) -> None:
        job = self._job
        for _ in range(self._agent_count):
            self._arrivals.get()
        self._hosts = hosts = sorted(self._hosts, key=lambda host: host.ranks[0])
        addresses = _addresses_of([host.link for host in hosts])
        placements = self._prepare(addresses)
        if not placements:
            return
        step = self._agent_count // job.nodes
        machines = hosts[::step]  # the first agent on each
        first_port = self._agree_on_ports(machines)
        if not first_port:
            self._inbox.put(CutShort(Outcome.FAILED, "found no ports that are free on every host; lower num_port"))
            return
        on_cpu = any(placement.is_on_cpu for placement in placements.values())
        if job.nodes == 1:
            self.device = job.placement.description
        elif on_cpu:
            self.device = _describe_cpus({host.name: placements[host] for host in machines})
        else:
            self.device = ", ".join(f"{placements[host].description} on {host.name}" for host in machines)
        endpoints = [
            endpoint for address in addresses[::step] for endpoint in local.endpoints(job, address, first_port)
        ]
        for host in hosts:
            host.link.send(messages.Start(first_port, endpoints, on_cpu))
        self._has_started = True

    def _prepare(self, addresses: list[str]) -> dict[_Host, Placement]:
        """Each host's placement; none if a host is lost or refuses, which the supervisor has then been told."""
        for host, address in zip(self._hosts, addresses, strict=True):
            host.link.send(messages.Prepare(self._job, address, list(host.ranks), self.has_an_agent_for_each_rank))
        placements = {}
        for host in self._hosts:
            answer = host.answer(messages.Prepared)
            if not answer:
                return {}
            if isinstance(answer.placement, Refusal):
                self._inbox.put(CutShort(answer.placement.outcome, f"on {host.name}: {answer.placement.reason}"))
                return {}
            placements[host] = answer.placement
        return placements

    def _agree_on_ports(self, machines: list[_Host]) -> int:
        """The first host picks a range, and the others lease the same one."""

        def lease(host: _Host, first: int) -> int:
            host.link.send(messages.LeasePorts(first))
            answer = host.answer(messages.Leased)
            return answer.first if answer else 0

        for _ in range(_TRIES_TO_AGREE_ON_PORTS):
            first = lease(machines[0], 0)
            if first and all(lease(host, first) for host in machines[1:]):
                return first
        return 0


def _agent_command(job: Job) -> list[str]:
    """Each rank under MPI waits for this start. On this host, our own path spares it `site` and the start-up hook."""
    python, flag, code = python_command("gen_tests.supervisor.groups.hosts.agent", "main(*sys.argv[1:])")
    code = f"import gc; gc.disable(); {code}"
    if job.nodes > 1:
        return [python, flag, code]
    return [python, "-S", flag, f"import sys; sys.path[:] = {list(map(os.path.abspath, sys.path))!a}; {code}"]


def _describe_cpus(placements: dict[str, Placement]) -> str:
    """With what each host says of why, such as its driver's error."""
    hosts_by_reason: dict[str, list[str]] = {}
    for host, placement in placements.items():
        if placement.is_on_cpu and placement.why_cpu:
            hosts_by_reason.setdefault(placement.why_cpu, []).append(host)
    reasons = "; ".join(f"{', '.join(hosts)}: {reason}" for reason, hosts in hosts_by_reason.items())
    return f"cpu on {', '.join(placements)}" + (f" ({reasons})" if reasons else "")


def _own_addresses() -> list[str]:
    import psutil

    up = {name for name, stats in psutil.net_if_stats().items() if stats.isup}
    every = [each for name, addresses in psutil.net_if_addrs().items() if name in up for each in addresses]
    ipv4 = [each.address for each in every if each.family == socket.AF_INET]
    return [address for address in ipv4 if not address.startswith("127.")] or ipv4


def _addresses_of(links: list[link.Link]) -> list[str]:
    """An agent on the head's own host may have come by any address. It gets the one that other hosts reached."""
    reached = [each.own_address for each in links if each.peer_address != each.own_address]
    return [reached[0] if reached and each.peer_address == each.own_address else each.peer_address for each in links]
