"""Watching a job from its start to its closing line."""

from __future__ import annotations

import os
import queue
import time

from gen_tests.errors import InputError
from gen_tests.run import crew, events, verdict
from gen_tests.run.forking import IMPORT_LOG
from gen_tests.run.job import COMMAND, FAILED, INTERRUPTED, TIMED_OUT, Job, Result
from gen_tests.run.relay import Relay, say
from gen_tests.run.verdict import Ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from gen_tests.run.crew import Crew, Inbox
    from gen_tests.run.hosts.head import RemoteCrew

# After the first failure, how long the others get to show theirs: the first seen may not be the cause.
_SECONDS_TO_SETTLE = 0.25
_SECONDS_OF_OUTPUT_DELAY = 0.1
_NEVER = float("inf")


def supervise(job: Job, team: Crew | RemoteCrew, inbox: Inbox) -> Result:
    """Run the job, leave nothing of it alive, and print the report, the output and the closing line."""
    relays = [_relay(job, os.path.join(job.folder, IMPORT_LOG), "[import] ")]
    for rank in range(job.processes):
        relays.append(_relay(job, crew.log_path(job.folder, rank), f"[rank {rank}] " if job.ranks else ""))
    try:
        team.start()
        ending = _watch(job, team, inbox, relays)
        if ending.status == TIMED_OUT:
            ending.stacks = team.stacks()
        # Read before the stop, which makes ranks fail in ways that say nothing about the test.
        recorded = events.read(job.folder)
    except (InputError, OSError) as error:
        ending, recorded = Ending(status=FAILED, cause=str(error).removeprefix("gen_tests: error: ")), []
    finally:
        leaks = team.stop()
    result = verdict.judge(job, ending, recorded)
    result.leaks = leaks
    result.report = result.report.replace(*_renaming(job))
    for part in (*result.stacks, *result.cases):
        part["text"] = part["text"].replace(*_renaming(job))
    relays += _launchers_logs(job)
    # With ranks, the cause comes before their noise. One process has told its story in order.
    if job.ranks:
        _print_report(result)
    for relay in relays:
        relay.print_rest()
    if not job.ranks:
        _print_report(result)
    for leak in leaks:
        say(f"gen_tests: {leak}")
    if result.status in (FAILED, TIMED_OUT):
        say(f"gen_tests: the logs are in {job.folder}")
    say(result.closing_line())
    return result


def refuse(job: Job, status: str, reason: str) -> Result:
    """The result of a job that does not start."""
    result = Result(name=job.name, status=status, cause=reason, ranks=job.processes, device="none", folder=job.folder)
    result.report = f"{status}: {reason}"
    _print_report(result)
    say(result.closing_line())
    return result


def _watch(job: Job, team: Crew | RemoteCrew, inbox: Inbox, relays: list[Relay]) -> Ending:
    exits: dict[int, tuple[int, float]] = {}
    deadline, settled, print_at = job.deadline or _NEVER, _NEVER, _NEVER
    while len(exits) < job.processes:
        wake = min(deadline, print_at) if settled == _NEVER else settled
        try:
            kind, *details = inbox.get(timeout=None if wake == _NEVER else max(wake - time.monotonic(), 0))
        except queue.Empty:
            if wake == settled:
                break
            if wake == deadline:
                return Ending(exits=exits, status=TIMED_OUT, cause=f"timed out (the limit is {job.timeout:g} s)")
            team.output_is_announced = False
            has_more = [relay.print_seen() for relay in relays]
            print_at = time.monotonic() + _SECONDS_OF_OUTPUT_DELAY if any(has_more) else _NEVER
            continue
        if kind == crew.STOP:
            return Ending(exits=exits, status=INTERRUPTED, cause=details[0])
        if kind == crew.BROKEN:
            return Ending(exits=exits, **dict(zip(("status", "cause", "first_rank"), details, strict=False)))
        if kind == crew.OUTPUT and job.live:
            print_at = min(print_at, time.monotonic() + _SECONDS_OF_OUTPUT_DELAY)
        if kind == crew.EXITED:
            rank, status, when = details
            exits[rank] = (status, when)
        if kind == crew.BELL or (kind == crew.EXITED and job.ranks > 1 and verdict.exit_is_trouble(job, rank, status)):
            settled = min(settled, time.monotonic() + _SECONDS_TO_SETTLE)
    return Ending(exits=exits)


def _renaming(job: Job) -> tuple[str, str]:
    """Tracebacks should name the sources, not their links in a working directory that is about to go."""
    return f'File "{job.cwd}{os.sep}', f'File "{job.source or job.cwd}{os.sep}'


def _relay(job: Job, path: str, prefix: str) -> Relay:
    return Relay(path, prefix, job.most_output, _renaming(job))


def _launchers_logs(job: Job) -> list[Relay]:
    """Paddle's dist_test.sh sends all that a test prints to a file, and shows it on some failures only."""
    if job.kind != COMMAND or not job.source or not os.path.isdir(job.cwd):
        return []
    names = [name for name in sorted(os.listdir(job.cwd)) if name.endswith(".log")]
    written = [name for name in names if not os.path.exists(os.path.join(job.source, name))]
    paths = {name: os.path.join(job.cwd, name) for name in written}
    return [_relay(job, path, f"[{name}] ") for name, path in paths.items() if os.path.isfile(path)]


def _print_report(result: Result) -> None:
    if result.report:
        say(f"gen_tests: {result.report}")
