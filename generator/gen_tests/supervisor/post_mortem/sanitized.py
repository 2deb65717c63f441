"""A sanitizer's report fails the test and is its cause. Pure, as the judge is."""

from __future__ import annotations

import dataclasses

from gen_tests.buildtree.result import Case, Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import is_failure
from gen_tests.supervisor.evidence import Evidence, SanitizerFinding

_MOST_OTHERS = 10


def worked_in(result: Result, evidence: Evidence) -> Result:
    if result.status is Outcome.INTERRUPTED:
        return result
    result = dataclasses.replace(result, has_sanitizer_report=True)
    findings = sorted(evidence.sanitizer_findings, key=lambda finding: finding.is_leak)
    first, *later = findings
    others = [f"also, {_in_one_line(each)}" for each in later[:_MOST_OTHERS]]
    if first.is_leak and result.status.is_failure and _has_another_cause(evidence):
        # What fails seldom frees its memory.
        return dataclasses.replace(result, report="\n".join([result.report, f"also, {_in_one_line(first)}", *others]))
    lines = [_in_one_line(first), first.reported.text]
    if first.reported.file:
        lines.append(f"the report is in {first.reported.file}")
    if result.status.is_failure:
        others.append(f"also, {result.report if _has_another_cause(evidence) else _how_it_ended(result)}")
    return dataclasses.replace(
        result,
        status=Outcome.FAILED,
        cause=_in_one_line(first),
        report="\n".join([*lines, *others]),
        first_rank=first.reported.rank,
        cause_names_the_rank=first.reported.rank is not None,
        cases=[_with_its_report(case, findings) for case in result.cases],
        is_untested=False,
        has_no_cases=False,
    )


def _in_one_line(finding: SanitizerFinding) -> str:
    rank, case = finding.reported.rank, finding.reported.case
    where = f"{'' if rank is None else f' on rank {rank}'}{f' in {case}' if case else ''}"
    return f"{finding.tool} reported{where}: {finding.cause}"


def _has_another_cause(evidence: Evidence) -> bool:
    """Than the status with which a sanitizer ends a process."""
    reporters = {finding.reported.rank or 0 for finding in evidence.sanitizer_findings}
    return bool(
        evidence.cut_short
        or (evidence.calls and evidence.calls.disagreement)
        or any(is_failure(each.event) for each in evidence.recorded)
        or any(ended.status and ended.rank not in reporters for ended in evidence.exits)
    )


def _how_it_ended(result: Result) -> str:
    """Without its last output, which is the report again."""
    return result.cause.partition(": ")[0]


def _with_its_report(case: Case, findings: list[SanitizerFinding]) -> Case:
    own = next((finding for finding in findings if finding.reported.case == case.id), None)
    if not own:
        return case
    earlier = case.text if case.status is Outcome.FAILED else ""
    return dataclasses.replace(case, status=Outcome.FAILED, text=f"{own.reported.text}\n{earlier}".rstrip())
