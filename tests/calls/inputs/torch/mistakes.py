"""One mistake for each row. What is slow to import is imported where it is needed."""

import datetime
import time

import torch
import torch.distributed as dist
from torch.nn.parallel import DistributedDataParallel


def mesh():
    return dist.init_device_mesh(torch.ones(1).device.type, (2,))


def train(model, steps):
    for _ in range(steps):
        model(torch.ones(2, 4)).sum().backward()


def functional_reduction(rank):
    from torch.distributed import _functional_collectives as functional

    functional.all_reduce(torch.ones(4), "max" if rank else "sum", dist.group.WORLD).wait()


def functional_crossed(rank):
    from torch.distributed import _functional_collectives as functional

    groups = [dist.new_group(), dist.new_group()]
    for group in groups if rank else reversed(groups):
        functional.all_reduce(torch.ones(4), "sum", group).sum()


def compiled(rank):
    from torch.distributed import _functional_collectives as functional

    @torch.compile(backend="aot_eager", fullgraph=True)
    def total(data):
        return functional.all_reduce(data * 2, "max" if rank else "sum", dist.group.WORLD) + 1

    total(torch.ones(4))


def coalesced(rank):
    with dist._coalescing_manager():
        for size in (2, 4) if rank else (4, 2):
            dist.all_reduce(torch.ones(size))


def dtensor_on_one_rank(rank):
    from torch.distributed.tensor import Shard, distribute_tensor

    weight = distribute_tensor(torch.ones(4, 4), mesh(), [Shard(0)])
    if rank == 0:
        weight.full_tensor()
    dist.barrier()


def ddp_one_more_batch(rank):
    train(DistributedDataParallel(torch.nn.Linear(4, 4)), 3 + rank)
    dist.destroy_process_group()


def ddp_in_its_own_group(rank):
    train(DistributedDataParallel(torch.nn.Linear(4, 4), process_group=dist.new_group()), 3 + rank)
    dist.barrier()


def fsdp_one_more_batch(rank):
    from torch.distributed.fsdp import fully_shard

    train(fully_shard(torch.nn.Linear(4, 4), mesh=mesh()), 1 + rank)
    dist.barrier()


def after_monitored_barrier(rank):
    dist.monitored_barrier()
    dist.all_reduce(torch.ones(1), dist.ReduceOp.MAX if rank else dist.ReduceOp.SUM)


def own_group_only(rank):
    dist.new_group([0, 1] if rank else [0])


def barriers_crossed(rank):
    groups = [dist.new_group(), dist.new_group()]
    for group in groups if rank else reversed(groups):
        dist.barrier(group)


def batch_nobody_sends(rank):
    dist.barrier()
    if rank:
        for work in dist.batch_isend_irecv([dist.P2POp(dist.irecv, torch.zeros(2), 0)]):
            work.wait()


def timeout_not_expected(rank):
    group = dist.new_group()
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=2), group)
    dist.barrier(group if rank else None)


def gives_up(rank):
    def wait_for_a_file():
        time.sleep(600)

    dist.barrier()
    if rank:
        wait_for_a_file()
    dist.distributed_c10d._set_pg_timeout(datetime.timedelta(seconds=1))
    dist.all_reduce(torch.ones(2))


def make(mistake):
    dist.init_process_group("gloo")
    mistake(dist.get_rank())
