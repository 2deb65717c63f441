"""The commands that run a failed test again."""

from __future__ import annotations

import shlex

from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseStarted, Planned, Recorded
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.table import kind_of

_MOST_COMMANDS = 10


def commands(job: Job, result: Result, recorded: list[Recorded]) -> list[str]:
    """One for each failed case that can be selected, the earliest first, and one for the whole test if need be."""
    if not job.rerun or result.status not in (Outcome.FAILED, Outcome.TIMED_OUT):
        return []
    planned = {case for each in recorded if isinstance(each.event, Planned) for case in each.event.cases}
    started = list(dict.fromkeys(each.event.case for each in recorded if isinstance(each.event, CaseStarted)))
    selectable = set(started) if kind_of(job).selects_unplanned_cases else planned
    failed = {case.id for case in result.cases if case.status.is_failure} & selectable
    shown = [case for case in started if case in failed][:_MOST_COMMANDS]
    alone = [f"{job.rerun} --case {shlex.quote(kind_of(job).case_argument(case))}" for case in shown]
    if not shown:
        return [job.rerun]
    if shown == started[:1]:
        return alone
    return [*alone, f"{job.rerun}  # all of it, in case an earlier case is the cause"]
