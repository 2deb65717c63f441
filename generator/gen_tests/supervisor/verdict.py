"""The steps from all of a job's evidence to its result. Pure, as each of them is."""

from __future__ import annotations

import dataclasses
import functools
import re
import signal

from gen_tests.buildtree.result import Result
from gen_tests.frameworks.adapter import Adapter
from gen_tests.outcome import Outcome
from gen_tests.protocol import strictness
from gen_tests.protocol.events import CaseOutcome, Divided, OwnRanksEnded, Unwitnessed, WorkerLeft
from gen_tests.protocol.job import Job
from gen_tests.resources import simulated
from gen_tests.supervisor import judge
from gen_tests.supervisor.evidence import Evidence

_CRASHES = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL)


def reach(job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    """Most jobs start nothing themselves, and do not pay for the imports."""
    kinds = {type(each.event) for each in evidence.recorded}
    if WorkerLeft in kinds:
        from gen_tests.supervisor import worker_guards

        evidence = dataclasses.replace(evidence, recorded=worker_guards.worked_in(evidence.recorded))
    if evidence.own_worlds or OwnRanksEnded in kinds:
        from gen_tests.supervisor import own_cases

        evidence = own_cases.worked_in(job, evidence, functools.partial(_judged, adapter=adapter))
    result = _with_a_hint(_judged(job, evidence, adapter), job, evidence, adapter)
    if Divided in kinds:
        from gen_tests.supervisor import parts

        result = parts.worked_in(result, evidence.recorded)
    if (seed := strictness.seed_in(job.env)) is not None:
        from gen_tests.supervisor import strict

        result = dataclasses.replace(strict.worked_in(result, evidence), strict_seed=seed)
    if Unwitnessed in kinds:
        result = _saying_why_no_line(result, evidence)
    if evidence.sanitizer_findings:
        from gen_tests.supervisor.post_mortem import sanitized

        result = sanitized.worked_in(result, evidence)
    return result


def _judged(job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    if job.placement.is_simulated:
        from gen_tests.supervisor.lacks import judge_simulated

        return judge_simulated(job, evidence, adapter)
    return judge.judge(job, evidence, adapter.is_lost_peer)


def _saying_why_no_line(result: Result, evidence: Evidence) -> Result:
    if not any(-ended.status in _CRASHES for ended in evidence.exits):
        return result
    why = next(each.event.why for each in evidence.recorded if isinstance(each.event, Unwitnessed))
    return dataclasses.replace(result, report=f"{result.report}\nno source line: {why}")


def _with_a_hint(result: Result, job: Job, evidence: Evidence, adapter: Adapter) -> Result:
    could_be_simulated = adapter.can_simulate and job.placement.is_on_cpu and not job.placement.is_simulated
    if result.status is Outcome.SKIPPED and could_be_simulated and job.need.count:
        has_guard = any(isinstance(each.event, CaseOutcome) and each.event.guard for each in evidence.recorded)
        if has_guard or re.search("gpu|cuda", result.cause, re.IGNORECASE):  # in the test's own words
            return dataclasses.replace(result, report=f"{result.report}\nIf it needs GPUs, {simulated.HINT}.")
    return result
