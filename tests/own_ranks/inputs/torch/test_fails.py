"""Each case fails for a cause on rank 1."""

import os
import queue
import signal
import subprocess
import sys
import time

import torch.distributed as dist
import worlds


def raise_on_one(rank):
    if rank == 1:
        dist.destroy_process_group()  # so its peer fails sooner than it does
        raise ValueError("the batch is empty")
    dist.barrier()


def test_raises():
    worlds.spawn(raise_on_one)


def kill_one(rank):
    if rank == 1:
        time.sleep(1)  # so its peer is waiting by then
        os.kill(os.getpid(), signal.SIGKILL)
    dist.barrier()


def test_is_killed():
    for rank in worlds.start(kill_one):
        rank.join()
        assert rank.exitcode == 0 or rank.exitcode == 1


def wait_for_a_batch(rank):
    if rank == 1:
        queue.Queue().get()
    dist.barrier()


def test_the_backend_gives_up():
    worlds.spawn(wait_for_a_batch, seconds=5)


def test_in_an_environment_of_the_tests_making():
    env = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": os.environ["PADDLE_DIST_UT_PORT"]}
    env["GLOO_SOCKET_IFNAME"] = "lo"
    ranks = [subprocess.Popen([sys.executable, "abort.py"], env=env | {"RANK": rank}) for rank in "01"]
    assert [rank.wait() for rank in ranks] == [0, 0]


def test_for_a_reason_of_its_own():
    worlds.spawn(print)
    assert 1 == 2
