"""One mistake for each row, which the variable MISTAKE names."""

import os
import sys
import unittest

import paddle
import paddle.distributed as dist


def unreceived():
    if dist.get_rank() == 0:
        dist.isend(paddle.ones([2]), 1)


def both_send():
    peer = 1 - dist.get_rank()
    dist.send(paddle.ones([2]), peer)
    dist.recv(paddle.ones([2]), peer)


def after_training():
    model = paddle.DataParallel(paddle.nn.Linear(2, 2))
    model(paddle.ones([1, 2])).sum().backward()
    dist.all_reduce(paddle.ones([2]), op=dist.ReduceOp.MAX if dist.get_rank() else dist.ReduceOp.SUM)


def after_a_forward():
    model = paddle.DataParallel(paddle.nn.Linear(2, 2))
    if dist.get_rank() == 0:
        model(paddle.ones([1, 2]))
    dist.all_reduce(paddle.ones([2]), op=dist.ReduceOp.MAX if dist.get_rank() else dist.ReduceOp.SUM)


def one_more_batch():
    model = paddle.DataParallel(paddle.nn.Linear(2, 2), group=dist.new_group([0, 1]))
    for _ in range(2 + dist.get_rank()):
        model(paddle.ones([1, 2])).sum().backward()
    dist.barrier()


def own_group_only():
    dist.new_group([0, 1] if dist.get_rank() else [0])


def one_more_micro_batch():
    import pipeline

    pipeline.train(micro_batches=2 + dist.get_rank())


def skips():
    if dist.get_rank() == 1:
        raise unittest.SkipTest("no fast link")
    dist.barrier()


def fails_first():
    assert dist.get_rank() == 0, "the loss is wrong"
    dist.all_reduce(paddle.ones([2]))


class TestMistake(unittest.TestCase):
    def test_it(self):
        mistake = os.environ["MISTAKE"]
        if mistake == "never_meets" and os.environ["GEN_TESTS_RANK"] == "1":
            self.skipTest("not here")
        dist.init_parallel_env()
        getattr(sys.modules[__name__], mistake)()

    def test_next(self):
        if os.environ["MISTAKE"] in ("fails_first", "skips"):
            dist.barrier()


if __name__ == "__main__":
    unittest.main()
