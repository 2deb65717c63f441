"""Correct programs in which a rank is late, or never comes. The pauses outlast the time that a finding needs."""

import datetime
import functools
import os
import time

import pytest
import torch
import torch.distributed as dist

RANK = int(os.environ["RANK"])
PAUSE = datetime.timedelta(seconds=1)


def setup_module():
    dist.init_process_group("gloo")


@functools.cache
def weights():
    tensor = torch.full((2,), float(RANK))
    dist.broadcast(tensor, 0)
    return tensor


@pytest.mark.skipif(RANK != 0, reason="only rank 0 saves")
def test_a_helper_with_a_cache():
    assert len(weights()) == 2


def test_the_other_rank_comes_to_it_later():
    time.sleep(PAUSE.seconds * RANK)
    assert weights().sum() == 0


@pytest.mark.skipif(RANK != 0, reason="rank 0 sends")
def test_send():
    dist.send(torch.ones(1), 1)


@pytest.mark.skipif(RANK != 1, reason="rank 1 receives")
def test_receive():
    time.sleep(PAUSE.seconds)
    message = torch.zeros(1)
    dist.recv(message, 0)
    assert message == 1


@pytest.mark.skipif(os.environ["BACKEND"] != "gloo", reason="NCCL ends the process")
def test_timeouts_that_are_expected():
    groups = [dist.new_group() for _ in range(3)]
    if RANK == 1:
        dist.barrier()  # It waits here for the first two of these, and then finishes.
        return
    with pytest.raises(RuntimeError):
        dist.monitored_barrier(groups[0], timeout=PAUSE)
    with pytest.raises(RuntimeError):
        dist.irecv(torch.ones(1), 1, groups[1]).wait(PAUSE)
    dist.barrier()
    dist.distributed_c10d._set_pg_timeout(PAUSE, groups[2])
    with pytest.raises(RuntimeError):
        dist.all_reduce(torch.ones(1), group=groups[2])
