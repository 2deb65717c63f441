"""Each case passes outside strict mode. Its docstring is a pattern for what strict mode says of it."""

import os

import pytest
import torch
import torch.distributed as dist
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks
from training import RANK, replica, step


@pytest.fixture(scope="module", autouse=True)
def world():
    dist.init_process_group("gloo")
    yield
    dist.barrier()
    dist.destroy_process_group()


def test_a_future_that_nobody_uses():
    "on ranks 0, 1, nobody waited for all_reduce"
    dist.all_reduce(torch.ones(2), async_op=True).get_future()


def test_a_wait_for_the_wrong_call():
    "on rank 1, nobody waited for broadcast"
    first = dist.broadcast(torch.ones(2), 0, async_op=True)
    second = dist.all_reduce(torch.ones(2), async_op=True)
    (second if RANK else first).wait()
    second.wait()


def test_a_buffer_in_two_groups():
    "broadcast.* used a buffer of all_reduce.* before the wait"
    data, group = torch.ones(4), dist.new_group()
    work = dist.all_reduce(data, async_op=True)
    dist.broadcast(data[2:], 0, group)
    work.wait()


def test_an_input_is_freed():
    "a buffer of all_gather.* was written"
    data = torch.ones(2)
    work = dist.all_gather([torch.ones(2), torch.ones(2)], data, async_op=True)
    if os.environ.get("GEN_TESTS_STRICT"):  # or else gloo might crash
        data.untyped_storage().resize_(0)
    work.wait()


def test_clipping_on_one_rank():
    r"DistributedDataParallel at training.py:9 have drifted apart: bias differs .*\(1 of its 2 parameters differs"
    model, optimizer = replica()
    with model.no_sync():
        model(torch.rand(2, 2)).sum().backward()
    model(torch.rand(2, 2)).sum().backward()
    if RANK:
        model.module.bias.grad.clamp_(max=0.01)
    optimizer.step()


def test_an_update_by_hand():
    "weight differs"
    model, _ = replica()
    model(torch.ones(1, 2)).sum().backward()
    model.module.weight.data -= 0.1 * (RANK + 1) * model.module.weight.grad


def test_a_parameter_is_replaced():
    "weight differs"
    model, _ = replica()
    model.module.weight = torch.nn.Parameter(torch.ones(2, 2))
    step(model, torch.optim.SGD(model.parameters(), lr=0.1))


def test_another_rate_under_a_hook():
    "weight differs"
    model, optimizer = replica()
    model.register_comm_hook(None, default_hooks.allreduce_hook)
    optimizer.param_groups[0]["lr"] *= RANK + 1
    step(model, optimizer)


def test_drift_before_one_rank_loads_and_all_freeze():
    "weight differs"
    model, optimizer = replica()
    optimizer.param_groups[0]["lr"] *= RANK + 1
    step(model, optimizer)
    if RANK:
        model.module.load_state_dict(torch.nn.Linear(2, 2).state_dict())
    model.requires_grad_(False)


def test_one_rank_resumes_from_a_checkpoint():
    "weight differs"
    model, optimizer = replica()
    if RANK:
        model.module.load_state_dict(torch.nn.Linear(2, 2).state_dict())
    step(model, optimizer)


def test_each_rank_loads_another_checkpoint():
    "bias differs"
    model, optimizer = replica()
    step(model, optimizer)
    model.module.load_state_dict({"bias": torch.full([2], RANK)}, strict=False)
