"""Telling a hang from healthy cases that are too many for their timeout."""

from __future__ import annotations

from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseStarted
from gen_tests.supervisor.evidence import Evidence

# A case that has run for longer than this many times the slowest before it may well hang.
_TIMES_THE_SLOWEST = 1.5


def sum_of_cases(evidence: Evidence) -> str:
    """Words for a timeout in which no case stands out, and the finished ones took most of the time; else blank."""
    cut = evidence.cut_short
    if not cut or cut.outcome is not Outcome.TIMED_OUT:
        return ""
    began: dict[tuple[int, int], float] = {}
    seconds: dict[str, float] = {}
    for each in evidence.recorded:
        if isinstance(each.event, CaseStarted):
            began[each.rank, each.pid] = each.time
        elif isinstance(each.event, CaseEnded):
            took = each.time - began.pop((each.rank, each.pid), each.time)
            seconds[each.event.case] = max(took, seconds.get(each.event.case, 0))
    if not seconds or not began:
        return ""
    slowest, total, running_for = (
        max(seconds, key=seconds.__getitem__),
        sum(seconds.values()),
        cut.time - min(began.values()),
    )
    if running_for > _TIMES_THE_SLOWEST * seconds[slowest] or running_for > total:
        return ""
    return (
        f"the cases add up; {len(seconds)} had ended after {total:.1f} s, and the slowest was {slowest}, "
        f"with {seconds[slowest]:.1f} s; raise the timeout, or split the module"
    )
