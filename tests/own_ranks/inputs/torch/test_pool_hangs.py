"""The pool keeps rank 1's error until rank 0 has an answer too."""

import torch.distributed as dist
import worlds


def step(_):
    if dist.get_rank() == 1:
        raise KeyError("labels")
    dist.barrier()


def test_step():
    worlds.pool().map(step, range(2), chunksize=1)
