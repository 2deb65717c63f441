import unittest

import numpy as np
import paddle
import paddle.distributed as dist
from numpy.testing import assert_array_equal
from paddle.distributed import fleet

# One row for each rank. Whole numbers, so that sums are exact.
DATA = np.random.default_rng(7).integers(-99, 99, size=(2, 4, 5)).astype("float32")


class TestCollectives(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        strategy = fleet.DistributedStrategy()
        strategy.hybrid_configs = {"mp_degree": 2}
        fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
        cls.group = fleet.get_hybrid_communicate_group().get_model_parallel_group()
        cls.rank = dist.get_rank()

    def setUp(self):
        self.mine = paddle.to_tensor(DATA[self.rank])

    def test_all_reduce(self):
        dist.all_reduce(self.mine, group=self.group)
        assert_array_equal(self.mine.numpy(), DATA.sum(axis=0))

    def test_all_gather(self):
        everyone = []
        dist.all_gather(everyone, self.mine, group=self.group)
        assert_array_equal([tensor.numpy() for tensor in everyone], DATA)

    def test_broadcast(self):
        dist.broadcast(self.mine, src=1, group=self.group)
        assert_array_equal(self.mine.numpy(), DATA[1])

    def test_reduce(self):
        for target in range(2):
            tensor = self.mine.clone()
            dist.reduce(tensor, dst=target, op=dist.ReduceOp.MAX, group=self.group)
            if self.rank == target:
                assert_array_equal(tensor.numpy(), DATA.max(axis=0))

    def test_scatter(self):
        share = paddle.zeros([2, 5])
        pieces = [paddle.to_tensor(piece) for piece in np.split(DATA[self.rank], 2)]
        dist.scatter(share, pieces, src=1, group=self.group)
        assert_array_equal(share.numpy(), np.split(DATA[1], 2)[self.rank])

    def test_send_and_recv(self):
        theirs = paddle.zeros_like(self.mine)
        for sender in range(2):
            if self.rank == sender:
                dist.send(self.mine, dst=1 - sender, group=self.group)
            else:
                dist.recv(theirs, src=sender, group=self.group)
        assert_array_equal(theirs.numpy(), DATA[1 - self.rank])

    def test_object_broadcast(self):
        objects = [{"from": self.rank, "values": DATA[self.rank].tolist()}]
        dist.broadcast_object_list(objects, src=1, group=self.group)
        self.assertEqual(objects, [{"from": 1, "values": DATA[1].tolist()}])
