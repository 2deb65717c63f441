"""No test passes unless every rank has exited and every planned case has ended, whatever else is in the evidence."""

import random

import pytest

from gen_tests.frameworks.registry import adapter_for
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import (
    CaseEnded,
    CaseOutcome,
    CaseStarted,
    Finished,
    Note,
    OwnRanksEnded,
    Planned,
    RankStarted,
    Recorded,
    Unrun,
)
from gen_tests.protocol.job import Job, JobKind
from gen_tests.protocol.messages import Exited
from gen_tests.supervisor.evidence import Evidence
from gen_tests.supervisor.judge import judge
from gen_tests.supervisor.lacks import judge_simulated

PADDLE = adapter_for("paddle")
NOISE = [Note("a note"), Unrun(""), Finished(), RankStarted(""), CaseOutcome("other", Outcome.PASSED)]
NOISE += [OwnRanksEnded("worker.py", 0, Outcome.PASSED, "", "", None)]


def healthy_story(chance):
    """The events of one rank, in one or two plans that may name the same cases."""
    events = []
    for _ in range(chance.randint(1, 2)):
        plan = chance.sample("abc", chance.randint(1, 3))
        events.append(Planned(plan))
        for case in plan:
            events += [CaseStarted(case), CaseOutcome(case, Outcome.PASSED), CaseEnded(case)]
    return [*events, Finished()]


def damaged(chance, events):
    """Cut off, with events lost, or with others among them."""
    if chance.random() < 0.2:
        events = events[: chance.randrange(len(events))]
    events = [event for event in events if chance.random() > 0.04]
    for _ in range(chance.randint(0, 3)):
        events.insert(chance.randint(0, len(events)), chance.choice(NOISE))
    return events


def is_whole(events):
    planned = [case for event in events if isinstance(event, Planned) for case in event.cases]
    return all(events.count(CaseEnded(case)) >= planned.count(case) for case in planned)


@pytest.mark.parametrize("is_simulated", [False, True])
def test_a_pass_means_that_all_has_ended(is_simulated):
    chance, passes, incomplete = random.Random(0), 0, 0
    for _ in range(4000):
        job = Job(name="test", kind=chance.choice(list(JobKind)), words=["test"], ranks=chance.randint(0, 3))
        stories = [damaged(chance, healthy_story(chance)) for _ in range(job.processes)]
        recorded = [
            Recorded(rank, 100 + rank, time, event)
            for rank, events in enumerate(stories)
            for time, event in enumerate(events)
        ]
        exits = [Exited(rank, chance.choice([0, 0, 77]), 99) for rank in range(job.processes) if chance.random() > 0.15]
        evidence = Evidence(
            recorded=sorted(recorded, key=lambda each: each.time), exits=exits, is_torn=chance.random() < 0.05
        )
        result = judge_simulated(job, evidence, PADDLE) if is_simulated else judge(job, evidence, PADDLE.is_lost_peer)
        if len(exits) < job.processes or evidence.is_torn or not all(map(is_whole, stories)):
            assert result.status is Outcome.FAILED and result.cause, (job, evidence)
            incomplete += 1
        passes += result.status is Outcome.PASSED
    assert passes > 500 and incomplete > 500


def test_a_whole_story_passes():
    chance = random.Random(1)
    for kind in [*JobKind] * 50:
        story, job = healthy_story(chance), Job(name="test", kind=kind, words=["test"], ranks=2)
        recorded = [Recorded(rank, rank, time, event) for time, event in enumerate(story) for rank in (0, 1)]
        evidence = Evidence(recorded=recorded, exits=[Exited(0, 0, 99), Exited(1, 0, 99)])
        assert judge(job, evidence, PADDLE.is_lost_peer).status is Outcome.PASSED
