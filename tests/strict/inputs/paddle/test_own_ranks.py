"""On simulated GPUs. The docstrings are as in test_wrong.py."""

import subprocess
import sys

import paddle
import paddle.distributed as dist
from training import replica, step


def train():
    dist.init_parallel_env()
    step(*replica())


def go_round_the_wrapper():
    dist.init_parallel_env()
    model, optimizer = replica()
    step(model._layers, optimizer)


def test_correct():
    dist.spawn(train, nprocs=2)


def test_spawned():
    "weight differs between rank 0 and rank 1"
    dist.spawn(go_round_the_wrapper, nprocs=2)


def test_launched():
    "nobody waited for all_reduce.* at drop_a_handle.py:5"
    assert paddle.device.cuda.device_count() == 2
    subprocess.run([sys.executable, "-m", "paddle.distributed.launch", "--devices=0,1", "drop_a_handle.py"], check=True)
