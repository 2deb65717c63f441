import pytest
import torch
import torch.distributed as dist
import worlds


@pytest.fixture(scope="module")
def pool():
    with worlds.pool() as made:
        yield made


def reduce(name):
    dist.all_reduce(torch.ones(1), getattr(dist.ReduceOp, name))


def test_first(pool):
    pool.map(reduce, ["SUM", "SUM"], chunksize=1)


def test_second(pool):
    pool.map(reduce, ["SUM", "MAX"], chunksize=1)


def test_third(pool):
    pool.map(reduce, ["MIN", "MIN"], chunksize=1)
