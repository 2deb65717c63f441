"""Which of a program's cases the user has asked for."""

from __future__ import annotations

import os

from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal


def is_asked_for(job: Job) -> bool:
    return bool(job.env.get(variables.SELECT, "").strip() or job.env.get(variables.SELECT_IDS))


def among(cases: list[str], job: Job, why_unknown: str = "") -> list[str] | Refusal:
    from gen_tests.rank.cases.selection import BadSelection, Selection

    wanted = Selection(job.env)
    try:
        wanted.prepare()
    except BadSelection as error:
        return Refusal(Outcome.FAILED, str(error))
    program = os.path.basename(job.words[0])
    if chosen := [case for case in cases if wanted.has_id(case) and wanted.matches([program, case])]:
        return chosen
    outcome = Outcome.SKIPPED if variables.SELECT_AMONG in job.env else Outcome.FAILED
    return Refusal(outcome, "; ".join(filter(None, [wanted.nothing_in(program), why_unknown])))
