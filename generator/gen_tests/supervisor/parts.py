"""Whether the ranks of one part have divided the same cases. The report compares the parts with one another."""

from __future__ import annotations

import dataclasses

from gen_tests.base.wording import grouped
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import Divided, Recorded


def worked_in(result: Result, recorded: list[Recorded]) -> Result:
    found = grouped((each.rank, each.event.cases) for each in recorded if isinstance(each.event, Divided))
    first, *others = sorted(found)
    for rank in others:
        # A rank that was stopped may not have come to its later modules.
        for ours, theirs in zip(found[first], found[rank], strict=False):
            if ours != theirs:
                cause = (
                    f"rank {first} found {ours} and rank {rank} found {theirs}, so they would run different parts; "
                    "define the same cases on every rank, or clear the parts cell"
                )
                report = f"{cause}\n{result.report}".rstrip()
                return dataclasses.replace(result, status=Outcome.FAILED, cause=cause, report=report, is_untested=True)
    return dataclasses.replace(result, divided=found[first][0])
