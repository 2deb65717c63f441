"""Watching a job from its start to its closing line."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import queue
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from gen_tests.base import processes
from gen_tests.base.errors import InputError, as_our_fault, cause_of
from gen_tests.base.tracebacks import last_error
from gen_tests.buildtree.result import Result, Stack
from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.debugging import Pause
from gen_tests.protocol.events import (
    PROBE_IS_DONE,
    CaseOutcome,
    EventLog,
    Faulted,
    OwnRankStarted,
    SanitizerReported,
    Unrun,
    is_failure,
)
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort, Exited, Inbox, Message, Nudge
from gen_tests.supervisor import call_watch, failures, output, rerun, verdict
from gen_tests.supervisor.evidence import Evidence, last_output_of, open_cases, why_none_ran
from gen_tests.supervisor.group import RankGroup
from gen_tests.supervisor.kinds.table import kind_of
from gen_tests.supervisor.launcher_limit import LauncherLimit
from gen_tests.supervisor.memory import MemoryLimit
from gen_tests.supervisor.prepare import environment

if TYPE_CHECKING:
    from gen_tests.supervisor.own_worlds import OwnWorlds

# After the first failure, how long the others get to show theirs: the first seen may not be the cause.
_SECONDS_TO_SETTLE = 0.25
_SECONDS_FOR_A_LOST_PEER = 1.2  # to show its own failure, which may take it longer than closing its sockets
_SECONDS_OF_OUTPUT_DELAY = 0.1
_SECONDS_BETWEEN_LOOKS = 0.2  # at what wakes nobody: the records of calls, and ranks that the test starts
_NEVER = math.inf


def supervise(job: Job, group: RankGroup, inbox: Inbox) -> Result:
    """Run the job, leave nothing of it alive, and print the report, the output and the closing line."""
    printer = output.Printer(job)
    try:
        watch = _Watch(job, group, inbox, printer)
        evidence = watch.until_it_ends()
    finally:
        leaks = group.stop()
    evidence = watch.with_post_mortem(evidence)
    result = verdict.reach(job, evidence, adapter_for(job.framework))
    if job.binary and result.status.is_failure:
        from gen_tests.supervisor import hints

        result = hints.added_to(result, job, evidence.last_output)
    result = _naming_the_sources(job, dataclasses.replace(result, leaks=[*result.leaks, *leaks]))
    reruns = rerun.commands(job, result, evidence.recorded)
    printer.print_ending(result, reruns)
    return dataclasses.replace(result, rerun=reruns[0]) if reruns else result


class _Watch:
    """Sleeps until a message comes or one of its timers is due."""

    def __init__(self, job: Job, group: RankGroup, inbox: Inbox, printer: output.Printer) -> None:
        self._job, self._group, self._inbox, self._printer = job, group, inbox, printer
        self._events = EventLog(job.folder)
        self._exits: list[Exited] = []
        self._cut_short: CutShort | None = None
        self._stacks: list[Stack] = []
        self._paused_before = self._pause().seconds()
        self._settled_at = _NEVER
        self._print_at = _NEVER
        self._calls = call_watch.CallWatch(job, group)
        self._ranks_disagree = False
        self._launcher_limit = LauncherLimit(kind_of(job).own_limit(), group)
        self._memory_limit = MemoryLimit()
        self._own_worlds: OwnWorlds | None = None
        self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS

    def until_it_ends(self) -> Evidence:
        """The evidence is taken before the ranks are stopped, which makes them fail in ways that mean nothing."""
        try:
            self._group.start()
            while not self._is_over():
                self._take_one_step()
            self._ask_about_missing_cases()
        except (InputError, OSError) as error:
            self._cut_short = CutShort(Outcome.FAILED, cause_of(error))
        self._look_at_own_ranks()
        own_worlds = self._own_worlds.evidence() if self._own_worlds else []
        evidence = self._calls.add_coverage(self._with_calls(self._evidence()))
        return dataclasses.replace(evidence, own_worlds=own_worlds)

    def with_post_mortem(self, evidence: Evidence) -> Evidence:
        """Once the ranks have been stopped, which is when those that still ran are examined."""
        recorded = self._events.read_all()
        if not any(isinstance(each.event, Faulted | SanitizerReported) for each in recorded):
            return evidence
        from gen_tests.supervisor.post_mortem import findings

        return findings.added_to(evidence, self._job, recorded)

    def _is_over(self) -> bool:
        all_have_ended = len(self._exits) == self._job.processes
        return all_have_ended or bool(self._cut_short) or self._ranks_disagree or self._has_settled()

    def _has_settled(self) -> bool:
        return time.monotonic() >= self._settled_at and self._inbox.empty() and not self._pause().is_on()

    def _pause(self) -> Pause:
        return Pause.read(self._job.env.get(variables.DEBUGGER, ""))

    @property
    def _deadline(self) -> float:
        """Time in a debugger does not count."""
        return (self._job.deadline or _NEVER) + self._pause().seconds() - self._paused_before

    def _wait_for_the_debugger(self) -> None:
        """Nothing is concluded while the user looks around. Output is still printed."""
        with contextlib.suppress(queue.Empty):
            self._on_message(self._inbox.get(timeout=_SECONDS_OF_OUTPUT_DELAY))
        if time.monotonic() >= self._print_at:
            self._print_output()

    def _take_one_step(self) -> None:
        if self._pause().is_on():
            self._wait_for_the_debugger()
            return
        is_settling = self._settled_at != _NEVER
        timers = (self._deadline, self._launcher_limit.due_at, self._look_at, self._print_at)
        wake = self._settled_at if is_settling else min(timers)
        try:
            message = self._inbox.get(timeout=max(wake - time.monotonic(), 0))
        except queue.Empty:
            if not is_settling and not self._pause().is_on():
                self._on_timer()
        else:
            self._on_message(message)

    def _on_timer(self) -> None:
        now = time.monotonic()
        if now >= self._deadline:
            self._time_out(self._job.timeout, self._group.stacks)
            return
        if now >= self._launcher_limit.due_at and self._launcher_limit.look(self._events.read_all()):
            self._time_out(self._launcher_limit.seconds, lambda: self._launcher_limit.stacks)
        if now >= self._look_at:
            self._look_at_own_ranks()  # first, since a failure among them may explain a disagreement
            self._ranks_disagree = self._calls.is_certain(self._events.read_all(), self._exits, self._deadline)
            self._look_at = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        if now >= self._print_at:
            self._print_output()

    def _look_at_own_ranks(self) -> None:
        recorded = self._events.read_all()
        if not self._own_worlds and any(isinstance(each.event, OwnRankStarted) for each in recorded):
            from gen_tests.supervisor.own_worlds import OwnWorlds

            self._own_worlds = OwnWorlds(self._job, self._group, self._printer, self._calls)
        if self._own_worlds:
            self._own_worlds.look(recorded)
            self._on_message(Nudge.OUTPUT)  # they write to their logs themselves

    def _time_out(self, limit: float, stacks: Callable[[], list[Stack]]) -> None:
        self._cut_short = CutShort(Outcome.TIMED_OUT, f"timed out (the limit is {limit:g} s)", time=time.time())
        self._stacks = stacks()

    def _print_output(self) -> None:
        if kind_of(self._job).is_noisy and self._has_a_case_gone_wrong():
            self._print_at = _NEVER  # from here on, the printer chooses at the end what is worth showing
            return
        self._group.announce_more_output()
        has_more = self._printer.print_seen()
        self._print_at = time.monotonic() + _SECONDS_OF_OUTPUT_DELAY if has_more else _NEVER

    def _has_a_case_gone_wrong(self) -> bool:
        recorded = self._events.read_all()
        has_died = not all(processes.is_running(pid) for _, pid in open_cases(recorded)) and self._job.nodes == 1
        return has_died or any(is_failure(each.event) for each in recorded)

    def _on_message(self, message: Message) -> None:
        if isinstance(message, CutShort):
            self._cut_short = message
        elif isinstance(message, Exited) and self._launcher_limit.has_struck(self._events.read_all()):
            self._time_out(self._launcher_limit.seconds, lambda: self._launcher_limit.stacks)
        elif isinstance(message, Exited):
            self._exits.append(message)
            if self._job.ranks > 1 and failures.exit_is_trouble(self._job, message, self._evidence()):
                self._begin_to_settle()
        elif message is Nudge.FAILURE:
            # Anyone can send that signal, the test too.
            if self._job.ranks > 1 and any(is_failure(each.event) for each in self._events.read_all()):
                self._begin_to_settle()
        elif message is Nudge.OUTPUT and self._job.prints_live:
            self._print_at = min(self._print_at, time.monotonic() + _SECONDS_OF_OUTPUT_DELAY)

    def _begin_to_settle(self) -> None:
        is_lost_peer = adapter_for(self._job.framework).is_lost_peer
        found = failures.find(self._job, self._evidence(), is_lost_peer)
        lacks_a_cause = bool(found) and is_lost_peer(last_error(found[0].detail))
        seconds = _SECONDS_FOR_A_LOST_PEER if lacks_a_cause else _SECONDS_TO_SETTLE
        self._settled_at = min(self._settled_at, time.monotonic() + seconds)

    def _ask_about_missing_cases(self) -> None:
        job = self._job
        if self._cut_short or self._ranks_disagree or any(ended.status for ended in self._exits):
            return
        has_an_answer = any(isinstance(each.event, CaseOutcome | Unrun) for each in self._events.read_all())
        if has_an_answer or not (command := kind_of(job).probe_for_cases()):
            return
        import subprocess

        env = environment.for_all_ranks(job) | {variables.FOLDER: job.folder}
        env.pop(variables.OBSERVED, None)
        seconds = max(self._deadline - time.monotonic(), 0) if job.deadline else None
        try:
            done = subprocess.run(command, env=env, cwd=job.cwd, input=b"", capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            self._cut_short = CutShort(Outcome.TIMED_OUT, "no case ran, and the import of the module timed out")
            return
        recorded = self._events.read_all()
        has_broken_off = done.returncode or PROBE_IS_DONE not in done.stdout
        if has_broken_off and not why_none_ran(recorded) and not any(is_failure(each.event) for each in recorded):
            status = f" with status {done.returncode}" if done.returncode else ""
            what = f"no case ran, and the probe for missing cases broke off{status}"
            self._cut_short = CutShort(Outcome.FAILED, f"{as_our_fault(what)}\n{done.stderr.decode(errors='replace')}")

    def _with_calls(self, evidence: Evidence) -> Evidence:
        if self._cut_short and self._cut_short.outcome is not Outcome.TIMED_OUT:
            return evidence
        is_lost_peer = adapter_for(self._job.framework).is_lost_peer
        found = failures.find(self._job, evidence, is_lost_peer)
        calls = self._calls.conclude(evidence.recorded, self._exits, self._first_failure(evidence, found))
        if not calls or not (calls.disagreement or found or self._cut_short):
            return evidence
        stacks = evidence.stacks
        # A backend may give up on a peer long before the test's own timeout. That is a hang too.
        has_given_up = bool(found) and is_lost_peer(last_error(found[0].detail))
        if (calls.disagreement or has_given_up) and not stacks and len(self._exits) < self._job.processes:
            stacks = call_watch.still_of_interest(self._group.stacks(), calls)
        return dataclasses.replace(evidence, calls=call_watch.with_places(calls, stacks), stacks=stacks)

    def _first_failure(self, evidence: Evidence, found: list[failures.Failure]) -> float:
        """Of a rank. A case that fails says nothing about the ranks that another case has started."""
        if self._job.ranks > 1:
            return min((each.time for each in found), default=_NEVER)
        ranks = {each.event.pid for each in evidence.recorded if isinstance(each.event, OwnRankStarted)}
        return min((e.time for e in evidence.recorded if e.pid in ranks and is_failure(e.event)), default=_NEVER)

    def _evidence(self) -> Evidence:
        return Evidence(
            recorded=self._events.read_all(),
            exits=self._exits,
            last_output=last_output_of(self._job.folder, self._exits),
            cut_short=self._cut_short,
            stacks=self._stacks,
            device=self._group.device,
            is_torn=self._events.is_torn,
            memory_limit=self._memory_limit.if_reached() if any(ended.status for ended in self._exits) else 0,
        )


def _naming_the_sources(job: Job, result: Result) -> Result:
    old, new = output.renaming(job)
    return dataclasses.replace(
        result,
        cause=result.cause.replace(old, new),
        report=result.report.replace(old, new),
        cases=[dataclasses.replace(case, text=case.text.replace(old, new)) for case in result.cases],
        stacks=[dataclasses.replace(stack, text=stack.text.replace(old, new)) for stack in result.stacks],
        calls=result.calls and result.calls.with_paths_replaced(f"{job.env.get(variables.MIRROR, '')}/", "/"),
    )
