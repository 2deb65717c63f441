"""Rank 1 goes on to the next case, whose sum pairs up with the one that rank 0 is still in."""

import unittest

import half
import paddle
import paddle.distributed as dist


class Steps(unittest.TestCase):
    def test_a_meet(self):
        dist.init_parallel_env()
        self.assertEqual(dist.get_world_size(), 2)

    def test_b_half(self):
        if dist.get_rank() == 1:
            half.multiply()
        dist.all_reduce(total := paddle.ones([1]))
        self.assertEqual(total.item(), 2)

    def test_c_sum(self):
        dist.all_reduce(total := paddle.full([1], 5.0))
        self.assertEqual(total.item(), 10)


if __name__ == "__main__":
    unittest.main()
