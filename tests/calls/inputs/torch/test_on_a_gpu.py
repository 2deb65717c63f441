"""Correct programs that only NCCL can run."""

import torch
import torch.distributed as dist
from torch.distributed import _functional_collectives as functional


def setup_module():
    dist.init_process_group("nccl", device_id=torch.device("cuda", 0))


def teardown_module():
    dist.destroy_process_group()


def test_a_group_that_is_split_off():
    dist.new_group([0, 1])  # Rank 2 now knows one group fewer, and names the next one differently.
    total = torch.ones(1)
    dist.all_reduce(total, group=dist.split_group(split_ranks=[[0, 1, 2]]))
    assert total.item() == 3


def test_inductor_on_some_ranks():
    def total(data):
        return functional.all_reduce(data * 2, "sum", dist.group.WORLD) + 1

    assert (torch.compile(total) if dist.get_rank() else total)(torch.ones(2)).sum().item() == 14


def test_a_cuda_graph():
    total, graph = torch.ones(1), torch.cuda.CUDAGraph()
    dist.all_reduce(total)
    with torch.cuda.graph(graph):
        dist.all_reduce(total)
    for _ in range(2):
        graph.replay()
    assert total.item() == 27


def test_a_batch_of_collectives():
    first, second = torch.ones(1), torch.ones(2)
    with dist._coalescing_manager(device=first.device):
        dist.broadcast(first, 0)
        dist.broadcast(second, 1)
    assert second.sum().item() == 2
