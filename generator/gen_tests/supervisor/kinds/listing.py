"""A run of a program that only lists its cases."""

from __future__ import annotations

import dataclasses
import os

from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor.kinds.command import RunQuietly


def run(job: Job, run_quietly: RunQuietly) -> tuple[Result, list[str]] | Refusal:
    """Also returns each rank's output. It is asked with all of its ranks, since its main() may insist on them."""
    folder = os.path.join(job.folder, "listing")
    os.mkdir(folder)
    result = run_quietly(dataclasses.replace(job, folder=folder))
    if not result:
        return Refusal(Outcome.FAILED, "the supervisor was killed while it listed the cases")
    if result.status is Outcome.INTERRUPTED:
        return Refusal(result.status, f"cannot list the cases: {result.report}")
    return result, [text_or_blank(paths.log_file(folder, rank)) for rank in range(job.processes)]
