"""The supervisor of one host's ranks. It tells the head all that happens, and stops when the head is gone."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import gc
import os
import queue
import socket
import sys
import time
from typing import NoReturn

from gen_tests.base import processes, temporary
from gen_tests.base.errors import EXIT_FAILED, EXIT_OK, InputError, as_our_fault, cause_of
from gen_tests.base.removing import remove_folder
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.calls import collector
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.events import EventLog
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Exited, Inbox, Message, Nudge
from gen_tests.protocol.placement import Placement, Refusal
from gen_tests.resources.ports import Lease
from gen_tests.resources.vendors import is_visibility_variable
from gen_tests.supervisor import watchdog
from gen_tests.supervisor.groups import local
from gen_tests.supervisor.groups.hosts import messages, starting
from gen_tests.supervisor.groups.hosts.link import Link

_SECONDS_TO_CONNECT = 2
_SECONDS_BETWEEN_NEWS = 0.1  # Ranks that wait in a call print nothing, and wake nobody.
_CHUNK = 2**18
_TOLD_TO_STOP = CutShort(Outcome.INTERRUPTED, "the head has said so, or is gone")


def main(addresses: str, port: str) -> NoReturn:
    gc.freeze()  # it has been off during the imports, which make no garbage
    gc.enable()
    processes.end_as(_serve(addresses, port))


def _serve(addresses: str, port: str) -> int:
    head = _connect(addresses.split(","), int(port), os.environ.pop(variables.KEY))
    if not head:
        where = f"{socket.gethostname()} cannot reach the test's supervisor at {addresses}, port {port}"
        print(f"gen_tests: {where}; set GEN_TESTS_HEAD_ADDRESS to an address that every host reaches", file=sys.stderr)
        return EXIT_FAILED
    index = starting.index_of_this_agent(os.environ)
    head.send(messages.Hello(index, socket.gethostname(), time.time()))
    order = head.receive()
    if isinstance(order, messages.Prepare):
        # Logs are written here and sent, since appending from several hosts is not safe on a shared file system.
        folder = temporary.create("agent")
        try:
            job = _on_this_host(order, folder)
            ended = watchdog.run(lambda inbox, private: _Agent(head, job, order, inbox).run(order.address, private))
        finally:
            remove_folder(folder)
        if job.is_drop_in and ended and ended.exit_status:
            return ended.exit_status  # the starter is to make of it what it would without us
    # The head judges the test. A status other than 0 would make mpirun kill the agents that are still cleaning up.
    return EXIT_OK


def _connect(addresses: list[str], port: int, key: str) -> Link | None:
    for address in addresses:
        stream = socket.socket()
        stream.settimeout(_SECONDS_TO_CONNECT)
        try:
            stream.connect((address, port))
            return Link(stream, key, is_head=False)
        except OSError:
            stream.close()
    return None


def _on_this_host(order: messages.Prepare, folder: str) -> Job:
    job = order.job
    if job.is_drop_in:  # the starter had the job's variables, and its options may have changed them
        env = processes.environment_at_start(os.getpid())
        del env[variables.KEY]
        job = dataclasses.replace(job, env=env)
    elif order.answers_to_its_starter:
        job = dataclasses.replace(job, env=dict(os.environ) | job.env)  # with all that it has told this rank
    if job.nodes == 1:
        return dataclasses.replace(job, folder=folder)
    # Which devices are visible is this host's own affair: Slurm sets that for each one.
    env = {name: value for name, value in job.env.items() if not is_visibility_variable(name)}
    env |= {name: value for name, value in os.environ.items() if is_visibility_variable(name)}
    os.mkdir(own_temporary := os.path.join(folder, "t"))
    env |= dict.fromkeys(temporary.VARIABLES, own_temporary)
    return dataclasses.replace(job, env=env, folder=folder)


class _Agent:
    def __init__(self, head: Link, job: Job, order: messages.Prepare, inbox: Inbox) -> None:
        self._head, self._job, self._inbox = head, job, inbox
        self._ranks, self._answers_to_its_starter = order.ranks, order.answers_to_its_starter
        self._events = EventLog(job.folder)
        self._bytes_sent: collections.Counter[int] = collections.Counter()
        self._lease: Lease | None = None
        self._group: local.LocalGroup | None = None
        self._exit_status: int | None = None

    def run(self, address: str, private: list[int]) -> Result:
        """Of the result, only the exit status counts."""
        try:
            self._start(address, private)
            if self._group:
                processes.in_background(self._pass_on_orders)
                self._watch(self._group)
        except (InputError, OSError) as error:
            self._head.send(CutShort(Outcome.FAILED, cause_of(error)))
        finally:
            leaks = self._group.stop() if self._group else []
            self._send_news()
            remove_folder(self._job.folder)  # also when the watchdog has been killed
        self._head.send(messages.AgentStopped(leaks))
        self._head.close()
        return Result(name=self._job.name, status=Outcome.PASSED, exit_status=self._exit_status)

    def _start(self, address: str, private: list[int]) -> None:
        job = self._job
        if not os.path.isdir(job.cwd):
            raise InputError(f"{job.cwd} does not exist; every host needs the build tree and sources at the same paths")
        env = job.env
        placement: Placement | Refusal = job.placement
        if job.nodes > 1:
            from gen_tests.resources import devices
            from gen_tests.supervisor.prepare.placement import machine_for, of_job

            if "GLOO_SOCKET_IFNAME" not in env:
                env = env | {"GLOO_SOCKET_IFNAME": _interface_with(address)}
            machine = machine_for(job)
            placement = of_job(job, machine)
        self._head.send(messages.Prepared(placement))
        while isinstance(order := self._head.receive(), messages.LeasePorts):
            if self._lease:
                self._lease.close()
            self._lease = local.lease_ports(job, order.first)
            self._head.send(messages.Leased(self._lease.first))
        if not isinstance(order, messages.Start) or isinstance(placement, Refusal):
            return
        if job.nodes > 1 and order.on_cpu and not placement.is_on_cpu:
            placement = devices.on_cpu(machine)
        job = dataclasses.replace(job, env=env, placement=placement)
        self._group = local.LocalGroup(job, self._inbox, private)
        self._group.start_ranks(self._ranks, order.first_port, order.endpoints)

    def _pass_on_orders(self) -> None:
        while self._head.receive() is Nudge.STACKS:
            self._inbox.put(Nudge.STACKS)
        self._inbox.put(_TOLD_TO_STOP)

    def _watch(self, group: local.LocalGroup) -> None:
        while (message := self._next_message()) is not _TOLD_TO_STOP:
            group.announce_more_output()
            if self._answers_to_its_starter:
                group.note_shared_memory()  # an MPI removes its own only when all goes well
            if isinstance(message, CutShort) and message.outcome is Outcome.INTERRUPTED:
                if self._answers_to_its_starter:
                    self._send_news()
                    self._head.send(messages.Dismissed())
                else:
                    self._head.send(CutShort(Outcome.FAILED, f"its supervisor was {message.cause}"))
                return
            self._send_news()
            if isinstance(message, Exited) and self._events.has_bad_line:
                self._head.send(CutShort(Outcome.FAILED, as_our_fault("a line of events.jsonl is torn")))
            if message is Nudge.STACKS:
                self._head.send(messages.Stacks(group.stacks()))
            elif message is not Nudge.OUTPUT:
                self._head.send(message)
            # Only our own end tells the starter of the rank's. After a failure it would only kill the others.
            if isinstance(message, Exited) and self._answers_to_its_starter:
                self._exit_status = message.status
                if message.status == 0 or self._job.is_drop_in:
                    return

    def _next_message(self) -> Message:
        try:
            return self._inbox.get(timeout=_SECONDS_BETWEEN_NEWS)
        except queue.Empty:
            return Nudge.OUTPUT

    def _send_news(self) -> None:
        # The calls are read after the events and sent before them: the end of a case must not overtake its calls.
        recorded = self._events.read_new()
        if self._group and (updates := self._group.new_calls()):
            self._head.send(messages.Calls(collector.pack(updates)))
        if recorded:
            self._head.send(messages.Events(recorded))
        for rank in self._ranks:
            with contextlib.suppress(FileNotFoundError), open(paths.log_file(self._job.folder, rank), "rb") as file:
                size = os.fstat(file.fileno()).st_size
                file.seek(self._bytes_sent[rank])
                while file.tell() < size:
                    self._head.send(messages.Log(rank, file.read(_CHUNK).decode("latin-1")))
                self._bytes_sent[rank] = file.tell()


def _interface_with(address: str) -> str:
    """gloo would otherwise go by the host's name, which often leads to loopback."""
    import psutil

    for name, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            return str(name)
    raise InputError(f"the other hosts see this one as {address}, which it does not have; ranks cannot cross NAT")
