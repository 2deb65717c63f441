"""Asking a program for its cases before it runs.

A main() of its own may refuse, ignore or misread an argument of ours. Only a program that answers gets any in its run.
"""

from __future__ import annotations

import dataclasses
import os
import sys
import time

from gen_tests import native
from gen_tests.native.compiling import CannotCompile, library_from
from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor.kinds import listing, selection
from gen_tests.supervisor.kinds.command import RunQuietly
from gen_tests.supervisor.kinds.reporters.framework import Command, Framework

_SHARE_OF_THE_TIMEOUT = 1 / 3


def with_cases(framework: Framework, run_quietly: RunQuietly) -> Job | Refusal:
    output, has_ended_well = "", False
    if not _obstacle(framework):
        answer = listing.run(_listing_job(framework), run_quietly)
        if isinstance(answer, Refusal):
            return answer
        has_ended_well = answer[0].status is Outcome.PASSED
        # Some ranks may be silent, or have been stopped halfway: Catch2 v2 exits with the number of its cases.
        output = max(answer[1], key=lambda each: len(framework.listed_in(each)))
    job = dataclasses.replace(framework.job, listed_cases=framework.listed_in(output))
    job = dataclasses.replace(job, has_no_case_to_list=has_ended_well and not job.listed_cases)
    if job.listed_cases and framework.crashes_in_exit:
        job = _preloading("keep_status.c", job)
    if not selection.is_asked_for(job):
        return job
    chosen = selection.among(framework.selectable_in(output), job, "" if job.listed_cases else why_unknown(framework))
    if isinstance(chosen, Refusal):
        return chosen
    # A case may bring others along, whose failures must stay expected.
    listed = dict.fromkeys(chosen, 0) | {case: failures for case, failures in job.listed_cases.items() if failures}
    return _running(framework.running_only(chosen), dataclasses.replace(job, listed_cases=listed))


def why_unknown(framework: Framework) -> str:
    """For a program that has listed no case."""
    return _obstacle(framework) or "it listed none when asked"


def _obstacle(framework: Framework) -> str:
    if framework.job.output_is_judged and not framework.keeps_its_console:
        return "a pattern or a script reads its output, which its reporter would change"
    return framework.obstacle()


def _running(command: Command, job: Job) -> Job:
    words, added = command
    return dataclasses.replace(job, words=words, env=job.env | added)


def _listing_job(framework: Framework) -> Job:
    job = _running(framework.listing(), framework.job)
    if job.deadline:
        seconds = job.timeout * _SHARE_OF_THE_TIMEOUT
        job = dataclasses.replace(job, timeout=seconds, deadline=min(job.deadline, time.monotonic() + seconds))
    return _preloading("no_case.c", job) if framework.is_asked_by_arguments else job


def _preloading(name: str, job: Job) -> Job:
    """Few programs need either library, so the job goes without one that cannot be had."""
    if sys.platform != "linux":
        return job
    source, headers = os.path.join(os.path.dirname(__file__), name), os.path.dirname(native.__file__)
    try:
        library = library_from(source, job, [os.path.join(headers, "preloaded.h")], lambda: [f"-I{headers}"])
    except CannotCompile:
        return job
    return dataclasses.replace(job, preloads=[*job.preloads, library])
