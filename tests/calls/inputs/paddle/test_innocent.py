"""Correct programs that look most like wrong ones. The pauses outlast the time that a finding needs."""

import threading
import time

import numpy as np
import paddle
import paddle.distributed as dist
import pytest

RANK = dist.get_rank()
NEXT, PREVIOUS = (RANK + 1) % 3, (RANK - 1) % 3
PAUSE = 1.0


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_parallel_env()
    dist.barrier()


@pytest.mark.skipif(RANK == 1, reason="its module's fixture runs in the next case")
def test_skipped_on_one_rank():
    assert dist.get_world_size() == 3


def test_objects_of_any_size():
    gathered, shared, mine = [], ["x" * 100 * RANK], []
    dist.all_gather_object(gathered, "x" * 1000 * RANK)
    dist.broadcast_object_list(shared, src=2)
    dist.scatter_object_list(mine, ["", "x", "xx" * 99], src=0)
    assert (len(gathered[2]), len(shared[0]), len(mine)) == (2000, 200, 1)


def test_uneven_all_to_all():
    received = paddle.empty([6])
    dist.alltoall_single(received, paddle.ones([3 * (RANK + 1)]), [RANK + 1] * 3, [1, 2, 3])
    pieces = [paddle.empty([rank + 1]) for rank in range(3)]
    dist.alltoall(pieces, [paddle.ones([RANK + 1])] * 3)
    assert received.sum().item() == paddle.concat(pieces).sum().item() == 6


def test_rooted_calls_in_a_subgroup():
    group = dist.new_group(list(np.arange(1, 3)))
    if RANK:
        data = paddle.ones([2])
        dist.scatter(data, [data * 2, data * 3] if RANK == 2 else None, src=2, group=group)
        dist.reduce(data, dst=1, group=group)
        dist.gather(data, [] if RANK == 1 else None, dst=1, group=group)
        dist.reduce_scatter(data, [data, data], group=group)


def test_a_ring_in_one_batch():
    received = paddle.empty([2])
    ring = [dist.P2POp(dist.irecv, received, PREVIOUS), dist.P2POp(dist.isend, paddle.full([2], RANK), NEXT)]
    for task in dist.batch_isend_irecv(ring):
        task.wait()


def test_everyone_receives_first_without_waiting():
    task = dist.irecv(paddle.empty([2, 3]), PREVIOUS)
    time.sleep(PAUSE)
    dist.send(paddle.ones([6]), NEXT)
    task.wait()


def test_a_thread_that_sends_late():
    sender = threading.Timer(PAUSE, dist.send, (paddle.ones([2]), NEXT))
    sender.start()
    dist.recv(paddle.empty([2]), PREVIOUS)
    sender.join()


def test_a_refused_call_on_one_rank():
    group = dist.new_group([0, 1, 2])
    if RANK == 0:
        with pytest.raises((AttributeError, TypeError, ValueError)):
            dist.all_reduce("no tensor", group=group)
    dist.all_reduce(paddle.ones([2]), group=group)


def test_gradients_from_native_code():
    model = paddle.DataParallel(paddle.nn.Linear(2, 2))
    model(paddle.ones([1 + RANK, 2])).sum().backward()
    dist.all_reduce(paddle.ones([1]), sync_op=False).wait()


def test_python_on_one_rank_and_native_code_on_the_others():
    model = paddle.DataParallel(paddle.nn.Linear(2, 2))
    if RANK == 0:
        dist.all_reduce(paddle.zeros([6]))
    else:
        model(paddle.ones([1, 2])).sum().backward()
    dist.broadcast(paddle.ones([5]), src=0)


class Branches(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.layers = paddle.nn.LayerList(paddle.nn.Linear(2, size) for size in (1, 2, 3))

    def forward(self, data, used):
        return sum(self.layers[number](data).sum() for number in used)


def test_the_buckets_are_those_that_the_reducer_makes():
    """Rank 0 makes by hand the calls that the others' reducers make, and gloo aborts unless they are right."""
    sizes = {"comm_buffer_size": 1e-5, "last_comm_buffer_size": 1e-5}
    model = paddle.DataParallel(Branches(), find_unused_parameters=True, **sizes)
    for step in range(3):
        with model.no_sync():
            model(paddle.ones([1, 2]), [0, 1, 2]).backward()
        if RANK:
            model(paddle.ones([1, 2]), [(RANK + step) % 3]).backward()
            continue
        parameters = model.parameters()
        for bucket in reversed(model.group_indices):
            dist.all_reduce(paddle.zeros([sum(parameters[index].size for index in bucket)]))
        dist.all_reduce(paddle.zeros([len(parameters)], "int32"))
    assert len(model.group_indices) > 2
    dist.barrier()


def test_a_group_of_each_rank_alone():
    assert dist.new_group([RANK]).nranks == 1
