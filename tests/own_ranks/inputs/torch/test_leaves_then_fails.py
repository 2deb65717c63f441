"""Rank 1 leaves its world in good order and then fails, as the test expects. Rank 0 is ended with a call open."""

import sys
import time

import pytest
import torch.distributed as dist
import worlds
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException


@pytest.mark.parametrize("how", ["raises", "exits"])
def test_the_test_goes_on(how):
    def work(rank):
        if rank == 0:
            dist.barrier(async_op=True)
            time.sleep(60)
        time.sleep(1)  # so its peer has made its call by then
        dist.destroy_process_group()
        if how == "exits":
            sys.exit(3)
        raise ValueError("the batch is empty")

    with pytest.raises(ProcessExitedException if how == "exits" else ProcessRaisedException):
        worlds.spawn(work)
    time.sleep(1.5)  # for a disagreement to be confirmed
