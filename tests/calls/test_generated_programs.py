"""Generated programs, run on a model of a backend in a random order, with a look at the records after each step."""

from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from model_programs import Step, correct_program, mutate
from model_ranks import SUM, Job


def needs(rank, step):
    """Whether `all` or `any` of which ranks must have come, at the least, for a call on the host to end."""
    operation, peer = step.signature.operation, step.signature.peer
    others = [other for other in step.members if other != rank]
    if peer is None or (rank == peer and operation != "broadcast"):
        return all, others
    return (any, others) if rank == peer or operation == "reduce" else (all, [peer])


def alarms(random, programs, on_host):
    """On the host a wait lasts until the peers have come. On a device it may end at once."""
    job, made = Job(len(programs), on_host), Counter()

    def process(rank, steps):
        pending = []
        for position, step in enumerate([*steps, None]):
            if step:
                serial = job.ranks[rank].issue(step.signature, step.group, step.members)
                operation, peer, tag = step.signature.operation, step.signature.peer, step.signature.tag
                ends = {"send": (rank, peer), "recv": (peer, rank)}.get(operation)
                channel = step.group, ends, tag
                made[rank, channel] += 1
                pending.append((position + step.delay, serial, channel, made[rank, channel], needs(rank, step)))
                yield True
            for call in [call for call in pending if call[0] <= position or not step]:
                pending.remove(call)
                _, serial, channel, number, (enough, peers) = call
                job.ranks[rank].wait(serial)
                yield True
                while on_host and not enough(made[peer, channel] >= number for peer in peers):
                    yield False
                job.ranks[rank].returns()
        job.ranks[rank].finish()

    running, blocked = [process(rank, steps) for rank, steps in enumerate(programs)], []
    while running:
        chosen = random.choice(running)
        has_moved = next(chosen, None)
        if not has_moved:
            running.remove(chosen)
        if has_moved is False:
            blocked.append(chosen)
            continue
        running, blocked = running + blocked, []
        if alarm := job.alarm():
            return alarm
    assert not blocked, "a deadlock went unnoticed"
    assert not any(channel.open for world in job.check._worlds for channel in world.channels.values())
    return None


RANDOM = st.randoms(use_true_random=True)  # Seeded by Hypothesis, and much quicker than one that it can shrink.


@given(RANDOM, st.integers(2, 5), st.booleans())
def test_a_correct_program_is_never_flagged(random, size, on_host):
    assert alarms(random, correct_program(random, size), on_host) is None


@given(RANDOM, st.integers(2, 5), st.booleans())
def test_a_program_with_one_mutation_is_flagged(random, size, on_host):
    for _ in range(3):
        programs = correct_program(random, size)
        mutate(random, programs)
        assert alarms(random, programs, on_host)


@given(RANDOM, st.integers(2, 5))
def test_two_groups_taken_in_another_order_are_flagged(random, size):
    programs, odd_one = correct_program(random, size), random.randrange(size)
    for rank, steps in enumerate(programs):
        steps += [Step(SUM, group, tuple(range(size))) for group in ((2, 1) if rank == odd_one else (1, 2))]
    assert alarms(random, programs, on_host=True).kind == "deadlock"
