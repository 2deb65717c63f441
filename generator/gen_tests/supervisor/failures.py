"""Finding every failure in the evidence, and putting the cause first."""

from __future__ import annotations

import signal
from collections.abc import Callable

from gen_tests.base.errors import EXIT_FAILED, EXIT_SKIPPED, as_our_fault
from gen_tests.base.frozen import dataclass
from gen_tests.base.tracebacks import last_error
from gen_tests.base.wording import some
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseOutcome, Crashed, Finished, PeakMemory, Planned, Recorded, is_failure
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor import wording
from gen_tests.supervisor.evidence import Evidence, open_cases, unended_cases, why_none_ran
from gen_tests.supervisor.kinds.table import kind_of

_NO_TESTS_STATUS = 5  # of pytest, and of unittest since Python 3.12
_SIGKILL = 9


@dataclass(frozen=True, kw_only=True)
class Failure:
    rank: int
    time: float
    headline: str
    detail: str = ""
    cause: str = ""  # one line, if it is not the detail's last error
    stack: str = ""  # of a compiled program
    case: str = ""  # in which it happened
    is_unfinished: bool = False  # the case has no outcome of its own
    inner_rank: int | None = None  # of ranks that the test has started


def find(job: Job, evidence: Evidence, is_lost_peer: Callable[[str], bool]) -> list[Failure]:
    """The earliest first, except that losing a peer is never the cause while there is another."""
    found = [failure for each in evidence.recorded if (failure := _recorded_failure(job, each))]
    for ended in evidence.exits:
        if failure := _exit_failure(job, ended, evidence):
            found.append(failure)
    if not found:
        found = _ranks_without_cases(job, evidence)
    if job.ranks < 2:
        return sorted(found, key=lambda failure: failure.time)
    return sorted(found, key=lambda failure: (is_lost_peer(last_error(failure.detail)), failure.time))


def exit_is_trouble(job: Job, ended: Exited, evidence: Evidence) -> bool:
    """Whether the other ranks should be stopped because of it."""
    return ended.status == EXIT_FAILED or _exit_failure(job, ended, evidence) is not None


def unfinished_business(job: Job, evidence: Evidence) -> str:
    """Why a job without failures still cannot pass; blank if every rank has exited and every case has ended."""
    if evidence.is_torn:
        return as_our_fault("a line of events.jsonl is torn, so an outcome may be lost")
    exited = {ended.rank for ended in evidence.exits}
    if running := [_who(job, rank) for rank in range(job.processes) if rank not in exited]:
        return f"{some(running)} had not exited"
    if cases := [*open_cases(evidence.recorded).values(), *unended_cases(evidence.recorded)]:
        return f"{some(list(dict.fromkeys(cases)))} never ended"
    return ""


def _recorded_failure(job: Job, recorded: Recorded) -> Failure | None:
    event = recorded.event
    if isinstance(event, Crashed):
        where = event.during
    elif isinstance(event, CaseOutcome) and event.outcome is Outcome.FAILED:
        where = event.case
    else:
        return None
    headline = f"failed in {where}" if where else "failed"
    if job.ranks or recorded.rank:
        headline = f"rank {recorded.rank} {headline}"
    return Failure(
        rank=recorded.rank,
        time=recorded.time,
        headline=headline,
        detail=event.text.rstrip(),
        cause=event.cause,
        case=event.case if isinstance(event, CaseOutcome) else "",
        inner_rank=event.inner_rank,
    )


def _exit_failure(job: Job, ended: Exited, evidence: Evidence) -> Failure | None:
    last_output = evidence.last_output.get(ended.rank, "")
    # Without ranks of ours, all that was recorded lies below the one process.
    own = [each for each in evidence.recorded if each.rank == ended.rank or not job.ranks]
    case = next(iter(open_cases(own).values()), "")
    what = _wrong_with_exit(job, ended.status, own, case)
    if not what:
        return None
    # One process's output is printed anyway, and what SIGKILL cuts off says nothing about the kill.
    is_telling = job.ranks > 0 or wording.has_fatal_error(last_output)
    detail = last_output if is_telling and ended.status != -_SIGKILL else ""
    headline = f"{_who(job, ended.rank)} {what}{_of_memory(ended, own, evidence.memory_limit)}"
    place, stack = _of_a_crash(ended, evidence)
    return Failure(
        rank=ended.rank,
        time=ended.time,
        headline=headline + place,
        detail="" if place else detail,
        stack=stack,
        case=case,
        is_unfinished=bool(case),
    )


def _of_a_crash(ended: Exited, evidence: Evidence) -> tuple[str, str]:
    """Where a compiled program was: the end of a headline, and its stack."""
    crash = evidence.crashes.get(ended.rank)
    if crash and not crash.has_a_line and wording.has_fatal_error(evidence.last_output.get(ended.rank, "")):
        return "", ""  # Python's own line says more
    if crash and crash.signal == -ended.status:
        return crash.cause and f": {crash.cause}", crash.stack
    if crash and crash.has_a_line:
        return f", after it had caught {_signal_name(crash.signal)}: {crash.cause}", crash.stack
    return "", ""


def _wrong_with_exit(job: Job, status: int, own: list[Recorded], open_case: str) -> str:
    """Blank if nothing is."""
    how = f"was killed by {_signal_name(-status)}" if status < 0 else f"exited with status {status}"
    if open_case:
        return f"{how} during {open_case}"
    if status < 0:
        return how
    if any(is_failure(each.event) for each in own):
        return ""  # that failure says it all
    if never_ran := unended_cases(own):
        return f"{how}, and {some(never_ran)} never ran"
    if kind_of(job).says_when_finished and not any(isinstance(each.event, Finished) for each in own):
        return f"{how} before its tests had finished"
    if status in (0, EXIT_SKIPPED) or _only_found_no_tests(status, own):
        return ""
    return how


def _of_memory(ended: Exited, own: list[Recorded], limit: int) -> str:
    """SIGKILL is how the kernel ends a process when memory runs out. A shell turns it into a status."""
    peak = max([ended.peak_bytes, *(each.event.size for each in own if isinstance(each.event, PeakMemory))])
    if ended.status not in (-_SIGKILL, 128 + _SIGKILL) or not peak:
        return ""
    reached = f"; the cgroup's limit of {limit / 2**20:,.0f} MiB was reached" if limit else ""
    return f" (its peak memory was {peak / 2**20:,.0f} MiB{reached})"


def _only_found_no_tests(status: int, recorded: list[Recorded]) -> bool:
    had_a_runner = bool(why_none_ran(recorded)) or any(isinstance(each.event, Planned) for each in recorded)
    return status == _NO_TESTS_STATUS and had_a_runner and not _ranks_that_passed_a_case(recorded)


def _ranks_without_cases(job: Job, evidence: Evidence) -> list[Failure]:
    """A rank that leaves before its test runner starts has planned nothing, but its peers show what it has missed."""
    busy = _ranks_that_passed_a_case(evidence.recorded)
    if job.ranks < 2 or not busy or not kind_of(job).has_cases_on_every_rank:
        return []
    heard = {each.rank for each in evidence.recorded if isinstance(each.event, CaseOutcome)}
    failures = []
    for ended in evidence.exits:
        if ended.rank not in heard:
            headline = f"rank {ended.rank} exited with status {ended.status} and ran none of rank {min(busy)}'s cases"
            failures.append(Failure(rank=ended.rank, time=ended.time, headline=headline))
    return failures


def _ranks_that_passed_a_case(recorded: list[Recorded]) -> set[int]:
    return {
        each.rank for each in recorded if isinstance(each.event, CaseOutcome) and each.event.outcome is Outcome.PASSED
    }


def _who(job: Job, rank: int) -> str:
    return f"rank {rank}" if job.ranks else kind_of(job).who


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"
