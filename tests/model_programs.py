"""Programs of calls, made at random: correct ones, and ones with one mistake."""

from typing import NamedTuple

from gen_tests.calls.entries import Signature
from model_ranks import recv, send

ROOTED = ("broadcast", "scatter", "reduce", "gather")


class Step(NamedTuple):
    signature: Signature
    group: int
    members: tuple
    delay: int = 0  # It is waited for after this many more of the rank's steps have started.


def correct_program(random, size):
    """One order for all, of which each rank makes its own part. That cannot deadlock."""
    everyone = tuple(range(size))
    groups = {1: everyone, 2: everyone, 3: tuple(sorted(random.sample(everyone, random.randint(2, size))))}
    programs = [[] for _ in everyone]
    for _ in range(random.randint(1, 12)):
        group, members = random.choice(list(groups.items()))
        operation = random.choice(["all_reduce", "all_gather", "all_to_all", "message", "message", *ROOTED])
        dtype, shape = random.choice(["float32", "int64"]), (random.randint(1, 3), 2)
        if operation == "message":
            source, target = random.sample(members, 2)
            alike = {"dtype": dtype, "shape": shape, "tag": random.randint(0, 1)}
            sides = {source: send(target, **alike), target: recv(source, **alike)}
        else:
            root = random.choice(members) if operation in ROOTED else None
            reduction = random.choice(["SUM", "MAX"]) if "reduce" in operation else ""
            signature = Signature(operation, dtype, None if operation == "all_to_all" else shape, reduction, root)
            sides = dict.fromkeys(members, signature)
        for rank, signature in sides.items():
            programs[rank].append(Step(signature, group, members, random.choice([0, 0, 1, 5])))
    return programs


def mutate(random, programs):
    rank = random.choice([rank for rank, steps in enumerate(programs) if steps])
    steps = programs[rank]
    position = random.randrange(len(steps))
    step, signature = steps[position], steps[position].signature
    changes = [{"dtype": "float16"}]
    if signature.shape:
        changes.append({"shape": (7,)})
    if signature.reduction:
        changes.append({"reduction": "MIN"})
    if signature.operation in ROOTED:
        changes.append({"peer": random.choice([other for other in step.members if other != signature.peer])})
    if signature.operation not in ("send", "recv"):
        changes.append({"operation": "reduce_scatter", "peer": None})
    # Who would be left waiting for a missing broadcast depends on the backend's tree, which the model does not have.
    if signature.operation != "broadcast" or len(step.members) == 2:
        changes += ["drop", "repeat", "other group"]
    mutation = random.choice(changes)
    if mutation == "drop":
        del steps[position]
    elif mutation == "repeat":
        steps.insert(position, step)
    elif mutation == "other group":
        steps[position] = step._replace(group=4)
    else:
        steps[position] = step._replace(signature=signature._replace(**mutation))
