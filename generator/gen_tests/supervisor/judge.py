"""From the evidence to a result that says why. A pure function: it reads no file and no clock."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

from gen_tests.base.errors import EXIT_SKIPPED
from gen_tests.base.tracebacks import last_error
from gen_tests.base.wording import some
from gen_tests.buildtree.result import COLD, WARM, Case, Result
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.events import CaseOutcome, Crashed, DeviceWanted, Launched, Note, RankStarted, Unjudged
from gen_tests.protocol.findings import CallsReport, Disagreement, DisagreementKind
from gen_tests.protocol.job import Job
from gen_tests.protocol.messages import CutShort
from gen_tests.supervisor import failures, late_ranks, timeouts, wording, worlds
from gen_tests.supervisor.evidence import Evidence, open_cases, why_none_ran
from gen_tests.supervisor.failures import Failure
from gen_tests.supervisor.kinds.table import kind_of

_WORST_FIRST = (Outcome.FAILED, Outcome.PASSED, Outcome.SKIPPED)


def judge(job: Job, evidence: Evidence, is_lost_peer: Callable[[str], bool]) -> Result:
    found = failures.find(job, evidence, is_lost_peer)
    result = _facts(job, evidence, found)
    if evidence.calls and evidence.calls.disagreement:
        return _disagreed(result, evidence, evidence.calls, evidence.calls.disagreement, found)
    if evidence.cut_short:
        return _cut_short(result, job, evidence, evidence.cut_short, found)
    if alone := worlds.complaint(job, evidence.recorded):
        report = "\n".join([alone, *map(_in_full, found[:1])])
        return dataclasses.replace(result, cause=alone, report=report, is_untested=True)
    if found and any(isinstance(each.event, DeviceWanted) for each in evidence.recorded):
        from gen_tests.supervisor import shortage

        if skipped := shortage.skipped(result, evidence, found, is_lost_peer):
            return skipped
    if found:
        return _failed(result, job, evidence, found, is_lost_peer)
    if unfinished := failures.unfinished_business(job, evidence):
        return dataclasses.replace(result, cause=unfinished, report=unfinished, is_untested=True)
    return _without_failures(result, job, evidence)


def _facts(job: Job, evidence: Evidence, found: list[Failure]) -> Result:
    """All of the result but its outcome."""
    events = [each.event for each in evidence.recorded]
    launches = [event for event in events if isinstance(event, Launched)]
    device = evidence.device
    if not job.ranks and not job.placement.is_on_cpu:
        # A launch() that found too few of the test's devices has used the CPU.
        device = next((launch.device for launch in reversed(launches) if launch.ranks), device)
    start, why_cold = _start_of(evidence)
    return Result(
        name=job.name,
        status=Outcome.FAILED,
        cases=_cases(evidence, found),
        ranks=max([job.processes, *(launch.ranks for launch in launches)]),
        device=device,
        notes=list(dict.fromkeys(event.text for event in events if isinstance(event, Note))),
        leaks=[leak for launch in launches for leak in launch.leaks],
        stacks=evidence.stacks,
        folder=job.folder,
        calls=evidence.calls or (launches[-1].calls if launches and found else None),
        judged_calls=evidence.judged_calls + sum(launch.judged_calls for launch in launches),
        unjudged=list(dict.fromkeys([*evidence.unjudged, *(e.text for e in events if isinstance(e, Unjudged))])),
        start=start,
        why_cold=why_cold,
        is_simulated=job.placement.is_simulated,
    )


def _start_of(evidence: Evidence) -> tuple[str, str]:
    reasons = {each.rank: each.event.why_cold for each in evidence.recorded if isinstance(each.event, RankStarted)}
    cold = sorted(rank for rank, why in reasons.items() if why)
    if not cold:
        return WARM if reasons else "", ""
    return COLD, reasons[cold[0]] if len(cold) == len(reasons) else f"rank {cold[0]}: {reasons[cold[0]]}"


def _cases(evidence: Evidence, found: list[Failure]) -> list[Case]:
    """One entry for each case, with its worst outcome on any rank."""
    seen = [_as_a_case(each.event) for each in evidence.recorded if isinstance(each.event, CaseOutcome)]
    seen += [Case(each.case, Outcome.FAILED, text=each.headline) for each in found if each.is_unfinished]
    if evidence.cut_short and evidence.cut_short.outcome is Outcome.TIMED_OUT and not timeouts.sum_of_cases(evidence):
        cause = evidence.cut_short.cause
        seen += [Case(case, Outcome.FAILED, text=cause) for case in open_cases(evidence.recorded).values()]
    worst: dict[str, Case] = {}
    for case in seen:
        if case.id not in worst or _WORST_FIRST.index(case.status) < _WORST_FIRST.index(worst[case.id].status):
            worst[case.id] = case
    return list(worst.values())


def _as_a_case(event: CaseOutcome) -> Case:
    if event.guard:
        reason = f"checked nothing: it left through the guard at {event.guard}"
        return Case(event.case, Outcome.SKIPPED, round(event.seconds, 4), reason)
    return Case(event.case, event.outcome, round(event.seconds, 4), event.text)


def _cut_short(result: Result, job: Job, evidence: Evidence, cut: CutShort, found: list[Failure]) -> Result:
    ended = {each.rank for each in evidence.exits}
    running = dict.fromkeys(case for (rank, _), case in open_cases(evidence.recorded).items() if rank not in ended)
    cause = f"{cut.cause}, in {', '.join(running)}" if running else cut.cause
    if healthy := timeouts.sum_of_cases(evidence):
        cause = f"{cut.cause}: {healthy}"
    elif cut.outcome is Outcome.TIMED_OUT and (late := late_ranks.find(evidence, job.ranks)):
        cause, result = f"{cause}; {late.text}", dataclasses.replace(result, late_ranks=late.ranks)
    if earlier := next((failure.cause for failure in found if failure.cause and failure.case in running), ""):
        cause = f"{cause}; before that, {earlier}"
    report = "\n".join([cause, *_where_the_ranks_are(evidence), *map(_in_full, found)])
    first_line = cause.partition("\n")[0]
    return dataclasses.replace(
        result, status=cut.outcome, cause=first_line, report=report, first_rank=cut.first_rank, is_untested=True
    )


def _disagreed(
    result: Result, evidence: Evidence, calls: CallsReport, disagreement: Disagreement, found: list[Failure]
) -> Result:
    """It comes before the other failures, which are most likely its effects."""
    from gen_tests.calls.wording import in_one_line

    struck = {call.case for rank in calls.ranks for call in rank.calls if call.marked and call.case}
    if not struck and not _have_gone_on(calls, disagreement):
        struck = set(open_cases(evidence.recorded).values())
    cases = [case for case in result.cases if case.id not in struck]
    cases += [Case(case, Outcome.FAILED, text=disagreement.text) for case in sorted(struck)]
    others = [f"also, {_in_one_line(failure)}" for failure in found]
    return dataclasses.replace(
        result,
        status=evidence.cut_short.outcome if evidence.cut_short else Outcome.FAILED,
        cause=in_one_line(disagreement),
        report="\n".join([disagreement.text, *_where_the_ranks_are(evidence), *others]),
        first_rank=disagreement.ranks[0],
        cases=cases,
    )


def _have_gone_on(calls: CallsReport, disagreement: Disagreement) -> bool:
    """MPI lets ranks go on to later cases, and a compiled program's calls do not say of which case they are."""
    involved = [rank.calls for rank in calls.ranks if any(call.marked for call in rank.calls)]
    may_go_on = disagreement.kind in (DisagreementKind.MISMATCH, DisagreementKind.UNRECEIVED)
    return may_go_on and not any(own[-1].marked for own in involved)


def _where_the_ranks_are(evidence: Evidence) -> list[str]:
    parts = []
    if evidence.calls and evidence.calls.ranks:
        from gen_tests.calls.wording import last_calls_text

        parts.append(last_calls_text(evidence.calls.ranks))
    return parts + [f"--- {stack.title}\n{stack.text}".rstrip() for stack in evidence.stacks]


def _failed(
    result: Result, job: Job, evidence: Evidence, found: list[Failure], is_lost_peer: Callable[[str], bool]
) -> Result:
    first = found[0]
    if job.ranks < 2:
        lines = [_in_full(failure) for failure in found]
    else:
        lines = _report_of_ranks(job, evidence, found, is_lost_peer(last_error(first.detail)))
    is_a_rank = bool(job.ranks or first.rank)
    has_crashed = any(isinstance(each.event, Crashed) for each in evidence.recorded)
    had_to_have_cases = kind_of(job).says_when_finished or has_crashed or bool(why_none_ran(evidence.recorded))
    return dataclasses.replace(
        result,
        cause=_in_one_line(first),
        report="\n".join(lines),
        first_rank=first.rank if is_a_rank else first.inner_rank,
        cause_names_the_rank=is_a_rank or bool(first.cause),
        is_untested=had_to_have_cases and not result.ran,
    )


def _report_of_ranks(job: Job, evidence: Evidence, found: list[Failure], first_lost_a_peer: bool) -> list[str]:
    first, *later = found
    lines = [_in_full(first)]
    left = [each.rank for each in evidence.exits if each.time < first.time and each.rank != first.rank]
    if first_lost_a_peer and left:
        lines.append(f"before that, rank {left[0]} had ended without an error: the ranks disagree on what to do")
    lines += [f"after that, {_in_one_line(failure)}" for failure in later]
    if first_lost_a_peer:
        lines += _where_the_ranks_are(evidence)
    accounted_for = {each.rank for each in evidence.exits} | {failure.rank for failure in found}
    stopped = [rank for rank in range(job.ranks) if rank not in accounted_for]
    if stopped:
        lines.append(f"stopped: rank {', '.join(map(str, stopped))}")
    if not first_lost_a_peer:
        lines += _calls_waited_in(evidence, but_by=first.rank)
    return lines


def _calls_waited_in(evidence: Evidence, but_by: int) -> list[str]:
    if not evidence.calls:
        return []
    from gen_tests.calls.wording import place_of

    return [
        f"rank {each.rank} waited in {call.text}, at {place_of(call)}"
        for each in evidence.calls.ranks
        for call in each.calls
        if call.marked and each.rank != but_by
    ]


def _in_full(failure: Failure) -> str:
    separator = ":\n" if "\n" in failure.detail else ": "
    text = f"{failure.headline}{separator}{failure.detail}" if failure.detail else failure.headline
    return f"{text}\n{failure.stack}" if failure.stack else text


def _in_one_line(failure: Failure) -> str:
    cause = failure.cause or wording.cause_in(failure.detail)
    return f"{failure.headline}: {cause}" if cause else failure.headline


def _without_failures(result: Result, job: Job, evidence: Evidence) -> Result:
    skippers = [ended.rank for ended in evidence.exits if ended.status == EXIT_SKIPPED]
    unrun = why_none_ran(evidence.recorded)
    if result.ran:
        status, cause = Outcome.PASSED, ""
    elif result.skipped:
        status, cause = (
            Outcome.SKIPPED,
            "; ".join(dict.fromkeys(each.text or "no reason given" for each in result.cases)),
        )
    elif len(skippers) == job.processes:
        last_line = evidence.last_output.get(0, "").rpartition("\n")[2]
        status, cause = Outcome.SKIPPED, last_line[-300:] or f"it exited with status {EXIT_SKIPPED}"
    elif unrun and variables.SELECT_AMONG in job.env:
        status, cause = Outcome.SKIPPED, unrun
    else:
        status, cause = kind_of(job).without_cases(unrun)
    notes = result.notes
    if status is Outcome.PASSED and skippers and job.ranks > 1:
        notes = [*notes, f"rank {some(list(map(str, sorted(skippers))))} exited with status {EXIT_SKIPPED}, as a skip"]
    return dataclasses.replace(
        result,
        status=status,
        cause=cause,
        report=f"skipped: {cause}" if status is Outcome.SKIPPED else cause,
        notes=notes,
        has_no_cases=bool(unrun) and not result.cases,
        is_untested=status is Outcome.FAILED,
    )
