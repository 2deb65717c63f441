import os
import signal
import time

import pytest
import torch
import torch.distributed as dist
import worlds


def greet(rank):
    dist.all_reduce(total := torch.ones(1))
    print(f"{rank} counts {total.item():.0f}\n", end="")  # in one write, or the ranks' lines could mix


def test_four_ranks():
    worlds.spawn(greet, size=4)


def test_output_that_the_test_reads(capfd):
    worlds.spawn(greet)
    assert sorted(capfd.readouterr().out.splitlines()) == ["0 counts 2", "1 counts 2"]


def outlive_the_peer(rank):
    dist.barrier()
    if rank == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(2)


def test_a_kill_on_purpose():
    ranks = worlds.start(outlive_the_peer)
    for rank in ranks:
        rank.join()
    assert [rank.exitcode for rank in ranks] == [0, -signal.SIGKILL]


def refuse(rank):
    if rank == 1:
        raise ValueError("on purpose")


def test_an_error_on_purpose():
    with pytest.raises(Exception, match="on purpose"):
        worlds.spawn(refuse)
