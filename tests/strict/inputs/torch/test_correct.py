"""Correct programs, which wait in each of the ways that PyTorch documents, or whose replicas may differ."""

import copy
import gc
import os
import time
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, post_localSGD_hook, powerSGD_hook
from torch.distributed.optim import ZeroRedundancyOptimizer
from training import RANK, replica, step

only_on_gloo = pytest.mark.skipif(os.environ["BACKEND"] != "gloo", reason="NCCL cannot")


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.destroy_process_group()


def poll(is_done):
    while not is_done():
        time.sleep(0.001)


WAYS = {
    "wait": lambda work: work.wait(),
    "twice": lambda work: (work.wait(), work.wait()),
    "timeout": lambda work: work.wait(timedelta(seconds=60)),
    "is_completed": lambda work: poll(work.is_completed),
    "future": lambda work: work.get_future().wait(),
    "done": lambda work: poll(work.get_future().done),
    "then": lambda work: work.get_future().then(lambda future: None).wait(),
    "wait_all": lambda work: torch.futures.wait_all([work.get_future()]),
    "collect_all": lambda work: torch.futures.collect_all([work.get_future()]).wait(),
}


@pytest.mark.parametrize("way", WAYS)
def test_a_way_to_wait(way):
    data = torch.ones(2)
    WAYS[way](dist.all_reduce(data, async_op=True))
    assert data.tolist() == [2, 2]


def test_a_futures_value_is_the_tensor():
    data = torch.ones(2)
    dist.all_reduce(data, async_op=True).get_future().then(lambda future: future.value()[0].div_(4)).wait()
    assert data.tolist() == [0.5, 0.5]


def test_waits_in_another_order():
    whole = torch.ones(3, 2)
    works = [dist.all_reduce(row, async_op=True) for row in whole]
    for work in works if RANK else reversed(works):
        work.wait()
    assert whole.sum() == 12


def test_gathering_in_place():
    whole = torch.full([4], RANK + 1.0)
    own = whole.chunk(2)[RANK]
    work = dist.all_gather_into_tensor(whole, own, async_op=True)
    assert own.tolist() == [RANK + 1] * 2
    work.wait()
    assert whole.tolist() == [1, 1, 2, 2]


def test_an_input_may_be_read_and_sent_twice():
    data, results = torch.ones(2), torch.empty(2, 4)
    works = [dist.all_gather_into_tensor(result, data, async_op=True) for result in results]
    assert data.sum() == 2
    assert all(work.wait() for work in works) and results.sum() == 8


@only_on_gloo
@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.bfloat16, torch.float16, torch.complex64], ids=str)
def test_any_dtype(dtype):
    data = torch.full([2], RANK).to(dtype)
    dist.broadcast(data, 0, async_op=True).wait()
    assert not data.any()


@only_on_gloo
def test_tensors_of_other_sorts():
    with torch.inference_mode():
        made_for_inference = torch.ones(2)
    dense = [made_for_inference, torch.ones(2, 3).T, torch.ones(()), torch.ones(0), torch.nn.Parameter(torch.ones(2))]
    for data in dense:
        dist.all_reduce(data, async_op=True).wait()
        assert (data == 2).all()
    sparse = torch.ones(2).to_sparse()
    dist.all_reduce(sparse, async_op=True).wait()
    assert sparse.sum() == 4


def test_autograd_sees_no_write():
    weight = torch.ones(2, requires_grad=True)
    loss = (weight * weight).sum()
    dist.broadcast(weight.detach(), 0, async_op=True).wait()
    loss.backward()


def test_a_functional_collective_waits_when_it_is_used():
    results = [functional.all_reduce(torch.ones(2), "sum", dist.group.WORLD) for _ in range(2)]
    assert (results[1] + results[0]).tolist() == [4, 4]


@pytest.fixture(scope="module")
def started_in_an_earlier_case():
    data = torch.ones(2)
    work = dist.all_reduce(data, async_op=True)
    yield
    work.wait()
    assert data.tolist() == [2, 2]


def test_a_fixture_waits_later(started_in_an_earlier_case):
    dist.barrier()


def test_an_overflow_fails_nothing():
    dist.all_reduce(torch.tensor([float("inf"), float("nan")]))


def test_accumulating_under_no_sync():
    model, optimizer = replica()
    for _ in range(2):
        with model.no_sync():
            model(torch.rand(2, 2)).sum().backward()
        step(model, optimizer)


def test_a_step_under_no_sync():
    model, optimizer = replica()
    with model.no_sync():
        step(model, optimizer)
    step(model, optimizer)


def test_a_model_that_never_took_a_step():
    model, _ = replica()
    torch.nn.init.constant_(model.module.weight, RANK)
    model(torch.ones(1, 2)).sum().backward()


def test_local_sgd():
    model, optimizer = replica()
    own, _ = dist.new_subgroups(1)
    state = post_localSGD_hook.PostLocalSGDState(None, own, start_localSGD_iter=1)
    model.register_comm_hook(state, post_localSGD_hook.post_localSGD_hook)
    for _ in range(3):
        step(model, optimizer)


@pytest.mark.parametrize("name", ["fp16", "power_sgd"])
def test_a_hook_that_shares(name):
    model, optimizer = replica()
    power_sgd = powerSGD_hook.PowerSGDState(None, start_powerSGD_iter=2, min_compression_rate=0.1)
    hooks = {"fp16": (None, default_hooks.fp16_compress_hook), "power_sgd": (power_sgd, powerSGD_hook.powerSGD_hook)}
    model.register_comm_hook(*hooks[name])
    for _ in range(3):
        step(model, optimizer)


def test_uneven_batches_and_a_sharded_optimizer():
    model, _ = replica()
    optimizer = ZeroRedundancyOptimizer(model.parameters(), torch.optim.SGD, lr=0.1)
    with dist.algorithms.Join([model, optimizer]):
        for _ in range(1 + RANK):
            step(model, optimizer)


def test_an_ignored_parameter_and_a_buffer():
    network = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    torch.nn.parallel.DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(network, ["0.weight"])
    step(*replica(network))


def test_one_rank_converts_its_model():
    model, optimizer = replica()
    step(model, optimizer)
    if RANK == 0:
        model.half()


def test_one_rank_loads_its_checkpoints_after_training():
    model, optimizer = replica()
    step(model, optimizer)
    for _ in range(2 * RANK):
        model.module.load_state_dict(torch.nn.Linear(2, 2).state_dict())


def test_one_rank_spoils_its_weights_and_loads_them_again():
    model, optimizer = replica()
    step(model, optimizer)
    saved = copy.deepcopy(model.state_dict())
    model.module.weight.data += RANK
    model.load_state_dict(saved)


def test_a_model_is_freed():
    model, optimizer = replica()
    step(model, optimizer)
    weight = weakref.ref(model.module.weight)
    del model, optimizer
    gc.collect()
    assert weight() is None
