"""Running only some of a GoogleTest binary's cases. Its own filter cannot say `and`, so it is given their names."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable

from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal
from gen_tests.rank.cases.selection import BadSelection, Selection
from gen_tests.supervisor.kinds.googletest import binary

_SUITE = re.compile(r"([\w/]+)\.(?:  # .*)?")
_CASE = re.compile(r"  ([\w/]+)(?:  # .*)?")


def applied(job: Job, run_quietly: Callable[[Job], Result | None]) -> Job | Refusal:
    wanted = Selection(job.env)
    if not wanted:
        return job
    try:
        wanted.prepare()
    except BadSelection as error:
        return Refusal(Outcome.FAILED, str(error))
    program = os.path.basename(job.words[0])
    cases = _cases_of(job, run_quietly) if binary.has_googletest(job.words[0]) else []
    if isinstance(cases, Refusal):
        return cases
    chosen = [case for case in cases if wanted.has_id(case) and wanted.matches([program, case])]
    if not chosen:
        outcome = Outcome.SKIPPED if variables.SELECT_AMONG in job.env else Outcome.FAILED
        return Refusal(outcome, wanted.nothing_in(program))
    # In a file, since one argument may not be long enough. The last filter on the command line is the one that counts.
    flags = os.path.join(job.folder, "selected.flags")
    with open(flags, "w") as file:
        file.write(f"--gtest_filter={':'.join(chosen)}\n")
    return dataclasses.replace(job, words=[*job.words, f"--gtest_flagfile={flags}"])


def _cases_of(job: Job, run_quietly: Callable[[Job], Result | None]) -> list[str] | Refusal:
    """It is asked with all of its ranks, since its main() may insist on them."""
    folder = os.path.join(job.folder, "listing")
    os.mkdir(folder)
    result = run_quietly(dataclasses.replace(job, words=[*job.words, "--gtest_list_tests"], folder=folder))
    if not result:
        return Refusal(Outcome.FAILED, "the supervisor was killed while it listed the cases")
    cases = _parse(text_or_blank(paths.log_file(folder, 0)))
    if result.status is Outcome.INTERRUPTED or not (cases or result.has_no_cases):
        return Refusal(result.status, f"cannot list the cases to select from: {result.report}")
    return cases


def _parse(listing: str) -> list[str]:
    cases, suite = [], ""
    for line in listing.splitlines():
        if heading := _SUITE.fullmatch(line):
            suite = heading[1]
        elif suite and (case := _CASE.fullmatch(line)):
            cases.append(f"{suite}.{case[1]}")
    return cases
