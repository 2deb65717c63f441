"""The ranks of such a job, as its supervisor sees them."""

from __future__ import annotations

import dataclasses
import os

from gen_tests.frameworks.starter import StartCommand, Starter
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited, Inbox
from gen_tests.supervisor.groups.hosts import messages, starting
from gen_tests.supervisor.groups.hosts.head import HostsGroup
from gen_tests.supervisor.groups.mpi.starter_watch import StarterWatch


class MpiGroup(HostsGroup):
    has_an_agent_for_each_rank = True
    watch_class = StarterWatch

    def __init__(self, job: Job, inbox: Inbox, starter: Starter) -> None:
        super().__init__(job, inbox)
        self._own_starter = starter

    def start_command(self, key: str) -> StartCommand:
        job = self._job
        env = job.env | {variables.KEY: key} if job.nodes == 1 else starting.environment(job, key)
        hosts = starting.named_hosts(job) if job.nodes > 1 else []
        command = self._own_starter.command(dataclasses.replace(job, env=env), hosts, variables.KEY)
        name = os.path.basename(command.words[0])
        self._watch = self.watch_class(job, self._own_starter, name, self._starter_log, self._inbox)
        return command

    def on_message(self, message: object) -> None:
        if isinstance(message, Exited):
            self._watch.rank_exited(message)
        elif isinstance(message, messages.Dismissed):
            self._watch.starter_objects()
        else:
            super().on_message(message)

    def on_end_of_agent(self) -> None:
        self._watch.agent_ended()

    def on_end_of_starter(self, status: int) -> None:
        self._watch.starter_exited(status)
