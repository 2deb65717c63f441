"""CustomAllreduce gives, bit for bit, the float32 sum in rank order, rounded once."""

import unittest

import numpy as np
import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce import CustomAllreduce

dist.init_parallel_env()
RANK, RANKS = dist.get_rank(), dist.get_world_size()
DTYPES = ("bfloat16", "float16", "float32")


def values(rank, count, dtype):
    random = np.random.default_rng([rank, count])
    return paddle.to_tensor(random.normal(size=count) * 10.0 ** random.integers(-3, 3, count)).astype(dtype)


def expected(parts):
    total = parts[0].astype("float32")
    for part in parts[1:]:
        total = total + part.astype("float32")
    return total.astype(parts[0].dtype)


class TestSums(unittest.TestCase):
    def tearDown(self):
        dist.barrier()  # Rank 0 holds the store, which the others need for their groups.

    def assert_sums(self, reducer, ranks, counts):
        for dtype in DTYPES:
            for count in counts:
                tensor = values(RANK, count, dtype)
                self.assertTrue(reducer.should_custom_ar(tensor))
                self.assertIs(reducer.custom_all_reduce(tensor), tensor)
                wanted = expected([values(rank, count, dtype) for rank in ranks])
                np.testing.assert_array_equal(tensor.numpy(), wanted.numpy(), f"{count} {dtype} on {ranks}")

    def test_one_shot_scattered_and_several_pieces(self):
        self.assert_sums(CustomAllreduce(), range(RANKS), (1, 33, 2048, 20_001, 131_073))

    def test_subgroups_work_side_by_side(self):
        if RANKS < 8:
            self.skipTest(f"needs 8 ranks, has {RANKS}")
        for split in ([0, 2, 4], [1, 3, 5, 6, 7]), ([0, 7], [1, 2, 3, 4, 5, 6]), ([0], [1, 2, 3, 4, 5, 6, 7]):
            for group in [dist.new_group(ranks) for ranks in split]:
                reducer = CustomAllreduce(group)
                if group.is_member() and group.nranks > 1:
                    self.assert_sums(reducer, group.ranks, (7, 20_001))
                else:
                    self.assertFalse(reducer.should_custom_ar(paddle.ones([8])))

    def test_a_long_run_of_calls_and_sizes(self):
        reducer = CustomAllreduce()
        for call in range(1, 400):
            tensor = paddle.full([call * 17], RANK + call, "float32")
            reducer.custom_all_reduce(tensor)
            np.testing.assert_array_equal(tensor.numpy(), sum(range(RANKS)) + RANKS * call)


if __name__ == "__main__":
    unittest.main()
