"""An asynchronous call of each kind, on two ranks of either framework."""

import functools
import os
from collections.abc import Callable
from typing import Any, NamedTuple

IS_PADDLE = "PADDLE_TRAINER_ID" in os.environ
RANK = int(os.environ["GEN_TESTS_RANK"])
PEER = 1 - RANK
if IS_PADDLE:
    import paddle as framework
    import paddle.distributed as dist

    LATER, tensor = {"sync_op": False}, framework.to_tensor
else:
    import torch as framework
    import torch.distributed as dist

    LATER, tensor = {"async_op": True}, framework.tensor


class Started(NamedTuple):
    wait: Callable[[], object]
    source: Any = None  # that the call reads on this rank
    target: Any = None  # that it writes
    expected: list | None = None


@functools.cache
def meet():
    dist.init_parallel_env() if IS_PADDLE else dist.init_process_group("gloo")


def mine(size=2):
    return tensor([RANK + 1.0] * size)


def blank(size=2):
    return tensor([0.0] * size)


def all_reduce():
    data = mine()
    return Started(dist.all_reduce(data, **LATER).wait, None, data, [3, 3])


def broadcast():
    data = mine()
    task = dist.broadcast(data, 1, **LATER)
    return Started(task.wait, data) if RANK else Started(task.wait, None, data, [2, 2])


def reduce():
    data = mine()
    task = dist.reduce(data, 0, **LATER)
    return Started(task.wait, data) if RANK else Started(task.wait, None, data, [3, 3])


def all_gather():
    data, pieces = mine(), [blank(), blank()]
    return Started(dist.all_gather(pieces, data, **LATER).wait, data, pieces[1], [2, 2])


def all_gather_into_tensor():
    data, whole = mine(), blank(4)
    task = (dist.stream.all_gather if IS_PADDLE else dist.all_gather_into_tensor)(whole, data, **LATER)
    return Started(task.wait, data, whole, [1, 1, 2, 2])


def gather():
    data, pieces = mine(), [blank(), blank()]
    task = dist.gather(data, None if RANK else pieces, 0, **LATER)
    return Started(task.wait, data) if RANK else Started(task.wait, data, pieces[1], [2, 2])


def scatter():
    data, pieces = blank(), [mine(), mine()]
    task = dist.scatter(data, pieces if RANK else None, 1, **LATER)
    return Started(task.wait, pieces[0] if RANK else None, data, [2, 2])


def reduce_scatter():
    data, pieces = blank(), [mine(), mine()]
    return Started(dist.reduce_scatter(data, pieces, **LATER).wait, pieces[0], data, [3, 3])


def reduce_scatter_tensor():
    data, whole = blank(), mine(4)
    task = (dist.stream.reduce_scatter if IS_PADDLE else dist.reduce_scatter_tensor)(data, whole, **LATER)
    return Started(task.wait, whole, data, [3, 3])


def all_to_all():
    data, result = mine(), blank()
    task = (dist.stream.alltoall_single if IS_PADDLE else dist.all_to_all_single)(result, data, **LATER)
    return Started(task.wait, data, result, [1, 2])


def message():
    data = mine()
    if RANK:
        return Started(dist.isend(data, 0).wait, data)
    return Started(dist.irecv(data, 1).wait, None, data, [2, 2])


def batch_of_messages():
    data, result = mine(), blank()
    tasks = dist.batch_isend_irecv([dist.P2POp(dist.isend, data, PEER), dist.P2POp(dist.irecv, result, PEER)])
    return Started(lambda: [task.wait() for task in tasks], data, result, [PEER + 1] * 2)


def coalesced():
    data = [mine(), mine()]
    with dist._coalescing_manager(async_ops=True) as manager:
        for each in data:
            dist.all_reduce(each)
    return Started(manager.wait, None, data[1], [3, 3])


def functional():
    data, operators = mine(), framework.ops._c10d_functional
    result = operators.all_gather_into_tensor(data, 2, dist.group.WORLD.group_name)
    return Started(lambda: operators.wait_tensor(result), data, result, [1, 1, 2, 2])


def barrier():
    return Started(dist.barrier(**LATER).wait)


def write(buffer):
    """Of a NaN, this changes one bit."""
    buffer.scale_(2) if IS_PADDLE else buffer.mul_(2)
