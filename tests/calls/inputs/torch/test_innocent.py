"""Correct programs that look most like wrong ones. The pauses outlast the time that a finding needs."""

import os
import threading
import time

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import Partial, Shard, distribute_tensor

RANK = int(os.environ["RANK"])
NEXT, PREVIOUS = (RANK + 1) % 3, (RANK - 1) % 3
PAUSE = 1.0
only_on_gloo = pytest.mark.skipif(os.environ["BACKEND"] != "gloo", reason="NCCL cannot")


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


def test_objects_of_any_size():
    gathered, shared, mine = [None] * 3, ["x" * 100 * RANK], [None]
    dist.all_gather_object(gathered, "x" * 1000 * RANK)
    dist.gather_object("x" * 1000 * RANK, gathered if RANK == 1 else None, dst=1)
    dist.broadcast_object_list(shared, src=2)
    dist.scatter_object_list(mine, ["", "x", "xx" * 99], src=0)
    assert (len(gathered[2]), len(shared[0])) == (2000, 200)


def test_uneven_all_to_all():
    received = torch.empty(6)
    dist.all_to_all_single(received, torch.ones(3 * (RANK + 1)), [1, 2, 3], [RANK + 1] * 3)
    assert received.sum() == 6


def test_rooted_calls_in_a_subgroup():
    group = dist.new_group([1, 2])
    if RANK:
        data = torch.ones(2)
        dist.scatter(data, [data * 2, data * 3] if RANK == 2 else None, src=2, group=group)
        dist.reduce(data, dst=1, group=group)
        dist.barrier(group)


@only_on_gloo
def test_tags_in_another_order():
    tasks = [dist.isend(torch.ones(tag), NEXT, tag=tag) for tag in np.arange(1, 3)]
    tasks += [dist.irecv(torch.ones(tag), PREVIOUS, tag=tag) for tag in (2, 1)]
    for task in tasks:
        task.wait()


@pytest.mark.skipif(os.environ["BACKEND"] == "nccl", reason="NCCL is not for two threads")
def test_a_thread_that_sends_late():
    sender = threading.Timer(PAUSE, dist.send, (torch.ones(2), NEXT))
    sender.start()
    dist.recv(torch.empty(2), PREVIOUS)
    sender.join()


@only_on_gloo
def test_two_groups_crossed_without_waiting():
    groups = [dist.new_group(), dist.new_group()]
    tasks = []
    for group in groups if RANK else reversed(groups):
        tasks.append(dist.all_reduce(torch.ones(2), group=group, async_op=True))
        time.sleep(PAUSE / 2)
    for task in tasks:
        task.wait()


@only_on_gloo
def test_receiving_from_any_rank():
    if RANK == 0:
        assert {dist.recv(torch.empty(2)), dist.recv(torch.empty(2))} == {1, 2}
    else:
        dist.send(torch.ones(2), 0)


def test_uneven_batches_with_join():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    model = torch.nn.parallel.DistributedDataParallel(
        network, process_group=dist.new_group(), find_unused_parameters=True
    )
    with model.join():
        for _ in range(1 + RANK):
            model(torch.rand(4, 2)).sum().backward()


def test_python_on_one_rank_and_native_code_on_the_others():
    if RANK == 0:
        dist.all_reduce(torch.ones(2))
    else:
        functional.all_reduce(torch.ones(2), "sum", dist.group.WORLD).wait()
    dist.broadcast(torch.ones(5), src=0)


def test_a_ring_in_one_batch():
    received = torch.empty(2)
    ring = [dist.P2POp(dist.irecv, received, PREVIOUS), dist.P2POp(dist.isend, torch.full([2], 1.0 * RANK), NEXT)]
    time.sleep(PAUSE * (RANK == 0))
    for task in dist.batch_isend_irecv(ring):
        task.wait()
    assert received[0] == PREVIOUS


def test_a_group_of_each_rank_alone():
    assert dist.new_group([RANK]).size() == 1


def test_a_group_whose_members_name_it_differently():
    """As split_group does when they have been in different numbers of groups."""
    group = dist.new_group()
    name = group.group_name
    group._set_group_name(f"{name} on rank {RANK}")
    dist.barrier(group)
    group._set_group_name(name)


def test_a_group_that_one_rank_destroys_unused():
    unused = dist.new_group()
    if RANK == 0:
        dist.destroy_process_group(unused)
    dist.all_reduce(torch.ones(2), group=dist.new_group())


def test_uneven_shards():
    mesh = dist.init_device_mesh(torch.ones(1).device.type, (3,))
    weight = distribute_tensor(torch.ones(4, 5), mesh, [Shard(0)])
    product = weight.T @ weight
    assert product.placements == (Partial(),)
    assert product.redistribute(mesh, [Shard(1)]).redistribute(mesh, [Shard(0)]).full_tensor().sum() == 100
    fully_shard(torch.nn.Linear(2, 4), mesh=mesh)(torch.ones(1 + RANK, 2)).sum().backward()


def test_a_mode_sees_only_the_tests_own_operations():
    class Watching(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function.__name__)
            return function(*args, **(kwargs or {}))

    seen, data = [], torch.ones(2)
    with Watching():
        dist.group.WORLD.allreduce([data]).wait()
    assert seen == []


def test_the_compiler_traces_on_one_rank_only():
    with torch._subclasses.FakeTensorMode():
        for _ in range(RANK):
            dist.all_reduce(torch.ones(2))
    dist.barrier()


def test_a_hook_of_ddps():
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    model.register_comm_hook(None, default_hooks.fp16_compress_hook)
    model(torch.ones(1, 2)).sum().backward()
    assert model.module.bias.grad[0] == 1


@only_on_gloo
def test_other_threads_run_while_a_call_blocks_in_its_operator():
    group = dist.new_group()
    sender = threading.Timer(PAUSE / 4, dist.send, (torch.ones(2), 1))
    if RANK == 0:
        sender.start()
    elif RANK == 1:
        dist.recv(torch.empty(2), 0)
    dist.monitored_barrier(group)


@only_on_gloo
def test_a_model_that_outlives_its_group():
    for _ in range(30):
        model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2), process_group=dist.new_group())
        dist.destroy_process_group(model.process_group)
        del model
