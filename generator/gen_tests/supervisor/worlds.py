"""Ranks that were each a world of one have tested nothing together, however well their cases went."""

from __future__ import annotations

from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol.events import Recorded, WorldSeen
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.table import kind_of


def complaint(job: Job, recorded: list[Recorded]) -> str:
    """Blank if any framework has joined the ranks, or none was used."""
    if job.ranks < 2:
        return ""
    largest: dict[str, int] = {}
    for each in recorded:
        if isinstance(each.event, WorldSeen):
            largest[each.event.framework] = max(each.event.size, largest.get(each.event.framework, 0))
    own = adapter_for(job.framework)
    # The job's own framework has been told of all the ranks, even if it has not said that it has met them.
    if not largest or max(largest.values()) > 1 or largest.get(own.name) == 0:
        return ""
    name = max(largest, key=largest.__getitem__)
    problem = f"each of the {job.ranks} ranks is a world of one to {name}"
    if name == own.name:
        return f"{problem}: {own.why_alone}" if own.why_alone else problem
    return f"{problem}; {kind_of(job).how_to_choose(name)}"
