"""Running only some of a GoogleTest binary's cases. Its own filter cannot say `and`, so it is given their names."""

from __future__ import annotations

import dataclasses
import os
import re

from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal
from gen_tests.supervisor.kinds import binary, listing, selection
from gen_tests.supervisor.kinds.command import RunQuietly

_SUITE = re.compile(r"([\w/]+)\.(?:  # .*)?")
_CASE = re.compile(r"  ([\w/]+)(?:  # .*)?")


def applied(job: Job, run_quietly: RunQuietly) -> Job | Refusal:
    cases = _cases_of(job, run_quietly) if binary.has_googletest(job.words[0]) else []
    chosen = cases if isinstance(cases, Refusal) else selection.among(cases, job)
    if isinstance(chosen, Refusal):
        return chosen
    # In a file, since one argument may not be long enough. The last filter on the command line is the one that counts.
    flags = os.path.join(job.folder, "selected.flags")
    with open(flags, "w") as file:
        file.write(f"--gtest_filter={':'.join(chosen)}\n")
    return dataclasses.replace(job, words=[*job.words, f"--gtest_flagfile={flags}"])


def _cases_of(job: Job, run_quietly: RunQuietly) -> list[str] | Refusal:
    answer = listing.run(dataclasses.replace(job, words=[*job.words, "--gtest_list_tests"]), run_quietly)
    if isinstance(answer, Refusal):
        return answer
    result, outputs = answer
    cases = _parse(outputs[0])
    if not (cases or result.has_no_cases):
        return Refusal(result.status, f"cannot list the cases to select from: {result.report}")
    return cases


def _parse(output: str) -> list[str]:
    cases, suite = [], ""
    for line in output.splitlines():
        if heading := _SUITE.fullmatch(line):
            suite = heading[1]
        elif suite and (case := _CASE.fullmatch(line)):
            cases.append(f"{suite}.{case[1]}")
    return cases
