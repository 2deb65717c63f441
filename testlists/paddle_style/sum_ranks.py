"""What each rank runs."""

import os
import unittest

import paddle
import paddle.distributed as dist


class TestSum(unittest.TestCase):
    def test_every_rank_gets_the_sum(self):
        dist.init_parallel_env()
        self.assertEqual(dist.get_world_size(), 2)
        for offset in range(int(os.environ.get("ROUNDS", "1"))):
            value = paddle.to_tensor([dist.get_rank() + offset], "float32")
            dist.all_reduce(value)
            self.assertEqual(value.item(), 1 + 2 * offset)


if __name__ == "__main__":
    unittest.main()
