"""The docstrings are as in test_wrong.py."""

import contextlib
import importlib
import sys

import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from training import replica, step


def as_a_rank(rank, path, program):
    dist.init_process_group("gloo", f"file://{path}", rank=rank, world_size=2)
    program()
    dist.barrier()


def run(program, folder, start_method="fork"):
    mp.start_processes(as_a_rank, (folder / "store", program), 2, start_method=start_method)


def drop_a_handle():
    dist.all_reduce(torch.ones(2), async_op=True)


def train():
    step(*replica())


def go_round_the_wrapper():
    model, optimizer = replica()
    step(model.module, optimizer)


def break_off():
    work = dist.all_reduce(torch.ones(2), async_op=True)
    if dist.get_rank():
        sys.exit(3)
    work.wait()


def test_spawned(tmp_path):
    "on ranks 0, 1, nobody waited for all_reduce.* at test_own_ranks.py"
    run(drop_a_handle, tmp_path, "spawn")


def test_correct(tmp_path):
    importlib.import_module("torch._dynamo")  # once, for all the forks
    run(train, tmp_path)


def test_drift(tmp_path):
    "weight differs between rank 0 and rank 1"
    run(go_round_the_wrapper, tmp_path)


def test_a_rank_that_is_meant_to_break_off(tmp_path):
    with contextlib.suppress(mp.ProcessExitedException, mp.ProcessRaisedException):
        run(break_off, tmp_path)
