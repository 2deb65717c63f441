"""Running a job under a watchdog and a supervisor, with the rank group that it needs."""

from __future__ import annotations

import os
from collections.abc import Callable

from gen_tests.base.errors import InputError, as_our_fault, cause_of
from gen_tests.buildtree.result import Result
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Inbox
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor import loop, output, watchdog
from gen_tests.supervisor.group import RankGroup
from gen_tests.supervisor.groups.local import LocalGroup
from gen_tests.supervisor.kinds.table import kind_of


def run(job: Job, then: Callable[[Result], None], client: int | None = None) -> Result:
    """`then` runs in the supervisor, so that it also happens when the watchdog has been killed."""
    try:
        ready = kind_of(job).ready(_run_quietly)
    except InputError as error:
        ready = Refusal(Outcome.FAILED, cause_of(error))
    if isinstance(ready, Refusal):
        refused = _refused(job, ready.outcome, ready.reason)
        then(refused)
        return refused
    job = ready

    def supervise(inbox: Inbox, private: list[int]) -> Result:
        try:
            result = _supervise(job, inbox, private)
        except Exception as error:
            result = _our_fault(job, error)
        then(result)
        return result

    cause = "the supervisor was killed; the test's processes were ended"
    try:
        result = watchdog.run(supervise, client)
    except InputError as error:
        result, cause = None, cause_of(error)
    if result is None:
        result = _refused(job, Outcome.FAILED, cause)
        then(result)
    return result


def without_running(name: str, ranks: int, folder: str, outcome: Outcome, cause: str) -> Result:
    """Prints and returns a result that no rank had a say in."""
    return _refused(Job(name=name, kind=JobKind.COMMAND, words=[], ranks=ranks, folder=folder), outcome, cause)


def _refused(job: Job, outcome: Outcome, cause: str, detail: str = "") -> Result:
    report = f"{outcome}: {cause}\n{detail}".rstrip()
    result = Result(
        name=job.name,
        status=outcome,
        cause=cause,
        report=report,
        ranks=job.processes,
        folder=job.folder,
        is_untested=True,
    )
    if not job.is_drop_in:
        output.print_refusal(result)
    return result


def _supervise(job: Job, inbox: Inbox, private: list[int]) -> Result:
    if job.is_drop_in and (starter := adapter_for(job.framework).starter):
        from gen_tests.supervisor.groups.mpi.drop_in import DropInGroup

        group = DropInGroup(job, inbox, starter)
        return group.with_exit_status(loop.supervise(job, group, inbox))
    return loop.supervise(job, _group_for(job, inbox, private), inbox)


def _run_quietly(job: Job) -> Result | None:
    streams = {standard: os.dup(standard) for standard in ((0, 1, 2) if job.is_drop_in else (1,))}
    with open(os.devnull, "r+b") as nowhere:
        for standard in streams:
            os.dup2(nowhere.fileno(), standard)
    try:
        return watchdog.run(lambda inbox, private: _supervise(job, inbox, private))
    finally:
        for standard, kept in streams.items():
            os.dup2(kept, standard)
            os.close(kept)


def _group_for(job: Job, inbox: Inbox, private: list[int]) -> RankGroup:
    if job.ranks and (starter := adapter_for(job.framework).starter):
        from gen_tests.supervisor.groups.mpi.group import MpiGroup

        return MpiGroup(job, inbox, starter)
    if job.nodes > 1:
        from gen_tests.supervisor.groups.hosts.head import HostsGroup

        return HostsGroup(job, inbox)
    return LocalGroup(job, inbox, private)


def _our_fault(job: Job, error: Exception) -> Result:
    import traceback

    cause = as_our_fault(f"{type(error).__name__}: {error}")
    detail = "".join(traceback.format_exception(error))
    return _refused(job, Outcome.FAILED, cause, detail)
