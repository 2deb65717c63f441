"""A row's command, which may be a GoogleTest binary."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from gen_tests.base import processes
from gen_tests.frameworks.registry import BUILT_IN, adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Inbox
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor.kinds.command import CommandKind, RunQuietly

if TYPE_CHECKING:
    from gen_tests.supervisor.kinds.googletest.listener import Listener

_MOST_SECONDS_FOR_STACKS = 4.0


class ProgramKind(CommandKind):
    has_cases_on_every_rank = False  # its own main() may run them on one, and have the others serve it

    def ready(self, run_quietly: RunQuietly) -> Job | Refusal:
        from gen_tests.native import witness
        from gen_tests.supervisor.kinds.googletest import selection

        if problem := self._problem():
            return Refusal(Outcome.FAILED, problem)
        job = adapter_for(self.job.framework).prepare(self.job, program=self.job.words[0])
        if not isinstance(job, Refusal):
            job = selection.applied(job, run_quietly)
        return job if isinstance(job, Refusal) else witness.added_to(job)

    def _problem(self) -> str:
        job, program = self.job, self.job.words[0]
        if not os.path.exists(program):
            return f"{program} does not exist; build it first"
        # A compiled program cannot tell us of its world. A row that names a framework is taken at its word.
        for adapter in BUILT_IN if job.ranks > 1 and not job.framework else ():
            if adapter.is_used_by(program, job):
                return (
                    f"each of the {job.ranks} ranks would be a world of one to {adapter.name}, which the program "
                    f"is linked to; {self.how_to_choose(adapter.name)}"
                )
        return ""

    def start(self, env: dict[str, str], own_names: Iterable[str], lifeline: int) -> NoReturn:
        processes.allow_parent_to_trace()
        super().start(env, own_names, lifeline)

    def listener(self, rank: int, inbox: Inbox) -> Listener | None:
        from gen_tests.supervisor.kinds.googletest.listener import Listener

        return Listener(self.job, rank, inbox) if os.name == "posix" else None

    def seconds_for_native_stacks(self) -> float:
        """Part of what the supervisor has left before CTest kills the test."""
        return min(_MOST_SECONDS_FOR_STACKS, self.job.timeout / 6)
