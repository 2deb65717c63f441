"""Makes this rank's calls of the programs in a file."""

import json
from pathlib import Path

import torch
import torch.distributed as dist


def start(step, group, is_async):
    (operation, dtype, shape, reduction, peer, *_), _, members, _ = step
    data = torch.ones(shape or len(members), dtype=getattr(torch, dtype))
    pieces = [data.clone() for _ in members]
    at_root = pieces if dist.get_rank() == peer else None
    op = getattr(dist.ReduceOp, reduction or "SUM")
    if operation in ("send", "recv"):
        work = getattr(dist, f"i{operation}")(data, peer, group)
        return work if is_async else work.wait() and None
    function, *arguments = {
        "all_reduce": (dist.all_reduce, data, op),
        "all_gather": (dist.all_gather, pieces, data),
        "all_to_all": (dist.all_to_all_single, pieces[0], data),
        "reduce_scatter": (dist.reduce_scatter, data, pieces, op),
        "broadcast": (dist.broadcast, data, peer),
        "scatter": (dist.scatter, data, at_root, peer),
        "reduce": (dist.reduce, data, peer, op),
        "gather": (dist.gather, data, at_root, peer),
    }[operation]
    return function(*arguments, group=group, async_op=is_async)


def replay(file):
    dist.init_process_group("gloo")
    groups = {}
    for program in json.loads(Path(file).read_text()):
        for name in sorted({(number, *members) for steps in program for _, number, members, _ in steps}):
            groups[name] = groups.get(name) or dist.new_group(name[1:])
        pending = []
        for position, step in enumerate(program[dist.get_rank()]):
            _, number, members, delay = step
            if work := start(step, groups[(number, *members)], is_async=bool(delay)):
                pending.append((position + delay, work))
            for due in [each for each in pending if each[0] <= position]:
                pending.remove(due)
                due[1].wait()
        for _, work in pending:
            work.wait()
