"""From what the ranks recorded and how they ended, to a result that says why."""

from __future__ import annotations

import os
import re
import signal

from gen_tests.errors import EXIT_SKIPPED
from gen_tests.run import events, source
from gen_tests.run.crew import log_path
from gen_tests.run.job import COMMAND, FAILED, MODULES, PASSED, SKIPPED, TIMED_OUT, Job, Record, Result
from gen_tests.run.relay import tail

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from gen_tests.run.events import Event

_NO_TESTS_STATUS = 5  # of pytest, and of unittest since Python 3.12
_LOST_PEER = (
    r"Connection (closed|reset|refused)|ConnectionResetError|Broken pipe|TCP (receive|send) error"
    r"|Socket (unexpectedly )?closed|gloo/transport/|remote process exited|ncclRemoteError"
)
_WORST_FIRST = (FAILED, PASSED, SKIPPED)


class Ending(Record):
    """How the run came to its end, as the supervisor saw it."""

    exits: dict[int, tuple[int, float]] = {}  # status and time of those that ended by themselves
    status: str = ""  # set when the supervisor cut the run short
    cause: str = ""
    first_rank: int | None = None
    stacks: list[dict[str, Any]] = []


class _Failure(Record):
    rank: int = 0
    time: float = 0
    headline: str = ""
    detail: str = ""
    case: str = ""
    inner_rank: int | None = None  # the rank of a launch() inside the test

    @property
    def is_consequence(self) -> bool:
        return "SIGKILL" not in self.headline and re.search(_LOST_PEER, self.detail) is not None


def exit_is_trouble(job: Job, rank: int, status: int) -> bool:
    """Whether the other ranks should be stopped because of it."""
    return bool(_exit_failure(job, rank, (status, 0), events.read(job.folder))) or status == 1


def judge(job: Job, ending: Ending, recorded: list[Event]) -> Result:
    launches = [event for event in recorded if event["kind"] == events.LAUNCHED]
    notes = [event["text"] for event in recorded if event["kind"] == events.NOTE]
    result = Result(name=job.name, folder=job.folder, stacks=ending.stacks, notes=list(dict.fromkeys(notes)))
    result.ranks = max([job.processes, *(launch["ranks"] for launch in launches)])
    # A launch() that found too few of the test's devices has fallen back to the CPU.
    result.device = launches[-1]["text"] if launches and job.selector and not job.ranks else job.device
    failures = _failures(job, ending, recorded)
    result.cases = _cases(recorded, failures, ending)
    if ending.status:
        result.status, result.cause = ending.status, ending.cause + _where_it_stood(job, ending, recorded)
        stacks = [f"--- {stack['title']}\n{stack['text']}".rstrip() for stack in ending.stacks]
        result.report = "\n".join([result.cause, *stacks, *map(_in_full, failures)])
        result.cause, result.first_rank = result.cause.partition("\n")[0], ending.first_rank
    elif failures:
        first = failures[0]
        last_words = _last_error_line(first.detail)
        result.cause = f"{first.headline}: {last_words}" if last_words else first.headline
        result.first_rank = first.rank if job.ranks or first.rank else first.inner_rank
        result.report = "\n".join(_report_of(job, failures, ending))
    else:
        result.status, result.cause = _without_failures(job, ending, recorded, result)
        result.report = f"skipped: {result.cause}" if result.status == SKIPPED else result.cause
    return result


def _who(job: Job, rank: int) -> str:
    return (
        f"rank {rank}" if job.ranks or rank else "the launcher" if job.kind == COMMAND and job.source else "the process"
    )


def _failures(job: Job, ending: Ending, recorded: list[Event]) -> list[_Failure]:
    """The earliest first, except that losing a peer is never the cause while there is another."""
    failures = []
    for event in recorded:
        if event["kind"] in (FAILED, events.CRASHED):
            rank, case = event["rank"], event["case"]
            who = f"rank {rank} " if job.ranks or rank else ""
            failure = _Failure(rank=rank, time=event["time"], detail=event["text"].rstrip())
            failure.headline = f"{who}failed in {case}" if case else f"{who}failed"
            failure.inner_rank = event.get("first_rank")
            failures.append(failure)
    failures += filter(None, (_exit_failure(job, rank, end, recorded) for rank, end in ending.exits.items()))
    return sorted(failures, key=lambda failure: (job.ranks > 1 and failure.is_consequence, failure.time))


def _exit_failure(job: Job, rank: int, end: tuple[int, float], recorded: list[Event]) -> _Failure | None:
    status, when = end
    own = [event for event in recorded if event["rank"] == rank or not job.ranks]
    kinds = {event["kind"] for event in own}
    case = next(iter(_open_cases(own).values()), "")
    if status < 0:
        what = f"was killed by {_signal_name(-status)}"
    elif kinds & {FAILED, events.CRASHED} and not case:
        return None  # that failure says it all
    else:
        what = f"exited with status {status}"
        if job.kind == MODULES and events.FINISHED not in kinds and not case:
            what += " before its tests had finished"
        elif not case and (status in (0, EXIT_SKIPPED) or _only_found_no_tests(status, kinds)):
            return None
    headline = f"{_who(job, rank)} {what}{f' during {case}' if case else ''}"
    detail = tail(log_path(job.folder, rank), 3000) if job.ranks and status != -9 else ""
    return _Failure(rank=rank, time=when, headline=headline, detail=detail, case=case)


def _only_found_no_tests(status: int, kinds: set[str]) -> bool:
    return status == _NO_TESTS_STATUS and events.RUNNER in kinds and PASSED not in kinds


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _open_cases(recorded: list[Event]) -> dict[tuple[int, int], str]:
    """The case that each process began and did not end, by rank and pid."""
    running = {}
    for event in recorded:
        if event["kind"] == events.STARTED:
            running[event["rank"], event["pid"]] = event["case"]
        elif event["kind"] in _WORST_FIRST:
            running.pop((event["rank"], event["pid"]), None)
    return running


def _cases(recorded: list[Event], failures: list[_Failure], ending: Ending) -> list[dict[str, Any]]:
    """One entry per case, with its worst outcome on any rank."""
    outcomes = [(e["case"], e["kind"], e.get("seconds", 0), e["text"]) for e in recorded if e["kind"] in _WORST_FIRST]
    outcomes += [(failure.case, FAILED, 0, failure.headline) for failure in failures if failure.case]
    if ending.status == TIMED_OUT:
        outcomes += [(case, FAILED, 0, ending.cause) for case in _open_cases(recorded).values()]
    cases: dict[str, dict[str, Any]] = {}
    for case, status, seconds, text in outcomes:
        if case not in cases or _WORST_FIRST.index(status) < _WORST_FIRST.index(cases[case]["status"]):
            cases[case] = {"id": case, "status": status, "seconds": round(seconds, 4), "text": text}
    return list(cases.values())


def _where_it_stood(job: Job, ending: Ending, recorded: list[Event]) -> str:
    running = {case: None for (rank, _), case in _open_cases(recorded).items() if rank not in ending.exits}
    return f", in {', '.join(running)}" if running else ""


def _in_full(failure: _Failure) -> str:
    separator = ":\n" if "\n" in failure.detail else ": "
    return f"{failure.headline}{separator}{failure.detail}" if failure.detail else failure.headline


def _report_of(job: Job, failures: list[_Failure], ending: Ending) -> list[str]:
    if job.ranks < 2:
        return list(map(_in_full, failures))
    first, *later = failures
    lines = [_in_full(first)]
    left = [rank for rank, (_, when) in ending.exits.items() if when < first.time and rank != first.rank]
    if first.is_consequence and left:
        lines.append(f"before that, rank {left[0]} had ended without an error: the ranks disagree on what to do")
    lines += [f"after that, {each.headline}: {_last_error_line(each.detail)}".removesuffix(": ") for each in later]
    stopped = sorted(set(range(job.ranks)) - ending.exits.keys() - {failure.rank for failure in failures})
    if stopped:
        lines.append(f"stopped: rank {', '.join(map(str, stopped))}")
    return lines


def _last_error_line(text: str) -> str:
    """The exception's own line in a traceback of Python's or pytest's, or else the last line."""
    named = re.findall(r"^(?:E +)?((?:[\w.]*(?:Error|Exception|Failed|Mismatch)\b|assert ).*)", text, re.MULTILINE)
    return str((named or text.strip().splitlines() or [""])[-1]).strip()[:300]


def _without_failures(job: Job, ending: Ending, recorded: list[Event], result: Result) -> tuple[str, str]:
    if result.ran:
        return PASSED, ""
    if result.skipped:
        return SKIPPED, "; ".join(dict.fromkeys(case["text"] or "no reason given" for case in result.cases))
    if all(status == EXIT_SKIPPED for status, _ in ending.exits.values()):
        return SKIPPED, tail(log_path(job.folder, 0), 300).rpartition("\n")[2] or "it exited with status 77"
    name = os.path.basename(job.test_file or job.words[0])
    if job.test_file and source.defines_tests(source.read(job.test_file)):
        cause = f"{name} defines tests, but none ran; does it end with unittest.main()?"
    elif job.kind == MODULES or any(event["kind"] == events.RUNNER for event in recorded):
        cause = f"no tests were found in {name}"
    else:
        return PASSED, ""
    # Launched scripts are often shared between suites, and leave out tests that the hardware cannot run.
    return FAILED if job.kind in (MODULES, COMMAND) else SKIPPED, cause
