"""A row's command, which may be a binary of GoogleTest, Catch2, doctest or Boost.Test."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, NoReturn

from gen_tests.base import processes
from gen_tests.forkserver import start as forkserver
from gen_tests.frameworks.registry import BUILT_IN, adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Inbox
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor.kinds.command import CommandKind, Listener, RunQuietly

if TYPE_CHECKING:
    from gen_tests.supervisor.kinds.reporters.framework import Framework

_MOST_SECONDS_FOR_STACKS = 4.0


class ProgramKind(CommandKind):
    has_cases_on_every_rank = False  # its own main() may run them on one, and have the others serve it
    selects_unplanned_cases = True

    def ready(self, run_quietly: RunQuietly) -> Job | Refusal:
        from gen_tests.native import witness

        if problem := self._problem():
            return Refusal(Outcome.FAILED, problem)
        job = adapter_for(self.job.framework).prepare(self.job, program=self.job.words[0])
        if not isinstance(job, Refusal):
            job = _with_cases(job, run_quietly)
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
        words = self.command_line()
        if self.job.listed_cases and (framework := _framework_of(self.job)):
            words, added = framework.reporting_to(framework.report_file(variables.rank_in(env) or 0))
            env = env | added
        forkserver.start_cold(words, env, self.why_cold)

    def listener(self, rank: int, inbox: Inbox) -> Listener | None:
        if os.name != "posix":
            return None
        if framework := _framework_of(self.job):
            from gen_tests.supervisor.kinds.reporters.follower import Follower

            return Follower(framework, rank, inbox)
        from gen_tests.supervisor.kinds.googletest.listener import StreamListener

        return StreamListener(self.job, rank, inbox)

    def seconds_for_native_stacks(self) -> float:
        """Part of what the supervisor has left before CTest kills the test."""
        return min(_MOST_SECONDS_FOR_STACKS, self.job.timeout / 6)


def _framework_of(job: Job) -> Framework | None:
    """If it is one that reports through a file."""
    from gen_tests.supervisor.kinds.reporters.table import framework_of

    return framework_of(job) if os.name == "posix" else None


def _with_cases(job: Job, run_quietly: RunQuietly) -> Job | Refusal:
    from gen_tests.supervisor.kinds import selection

    if framework := _framework_of(job):
        from gen_tests.supervisor.kinds.reporters import asking

        return asking.with_cases(framework, run_quietly)
    if not selection.is_asked_for(job):
        return job
    from gen_tests.supervisor.kinds.googletest.selection import applied

    return applied(job, run_quietly)
