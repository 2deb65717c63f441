"""What CustomAllreduce declines, and how it fails, on two ranks."""

import time
import unittest
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce import CustomAllreduce, check_custom_allreduce, peers

dist.init_parallel_env()
RANK = dist.get_rank()


def shared_mappings():
    return Path("/proc/self/maps").read_text().count("gen_tests-allreduce")


class TestEdges(unittest.TestCase):
    def setUp(self):
        self.reducer = CustomAllreduce()
        self.addCleanup(self.reducer.close)
        self.addCleanup(dist.barrier)

    def test_declines_what_it_cannot_do(self):
        square = paddle.ones([4, 4])
        declined = square.T, square.astype("float64"), square.astype("int32"), square.to_sparse_coo(2), square.numpy()
        for tensor in (*declined, paddle.ones([0, 4]), paddle.Tensor()):
            self.assertFalse(self.reducer.should_custom_ar(tensor))
        with self.assertRaisesRegex(ValueError, "not contiguous"):
            self.reducer.custom_all_reduce(square.T)

    def test_declines_on_every_rank_when_hosts_differ(self):
        with mock.patch.object(peers, "_host_identity", return_value=f"host {RANK}"):
            apart = CustomAllreduce()
        self.assertFalse(apart.should_custom_ar(paddle.ones([4])))
        with self.assertRaisesRegex(ValueError, "one Linux host"):
            apart.custom_all_reduce(paddle.ones([4]))

    def test_a_view_changes_only_its_own_values(self):
        whole = paddle.ones([7], "bfloat16")
        self.reducer.custom_all_reduce(whole[1:4])
        self.assertEqual(whole.astype("float32").tolist(), [1, 2, 2, 2, 1, 1, 1])

    def test_a_scalar(self):
        self.assertEqual(self.reducer.custom_all_reduce(paddle.to_tensor(RANK + 1.0)).item(), 3)

    def test_infinity_and_nan_are_results_not_warnings(self):
        for dtype in ("bfloat16", "float16", "float32"):
            largest = paddle.finfo(getattr(paddle, dtype)).max
            tensor = paddle.to_tensor([largest, np.inf, np.nan, -0.0] if RANK else [largest, -np.inf, 1, -0.0])
            with warnings.catch_warnings():
                warnings.simplefilter("error", RuntimeWarning)
                result = self.reducer.custom_all_reduce(tensor.astype(dtype)).astype("float32")
            self.assertEqual(str(result.tolist()), "[inf, nan, nan, -0.0]")

    def test_different_tensors_are_an_error_on_both_ranks(self):
        with self.assertRaisesRegex(ValueError, f"{4 + RANK} float32 values, but rank {1 - RANK} reduces {5 - RANK} "):
            self.reducer.custom_all_reduce(paddle.ones([4 + RANK]))
        self.assertFalse(self.reducer.should_custom_ar(paddle.ones([4])))
        with self.assertRaisesRegex(RuntimeError, "closed"):
            self.reducer.custom_all_reduce(paddle.ones([4]))

    def test_one_ranks_error_reaches_the_other(self):
        error, message = [(ValueError, "not bfloat16"), (ConnectionError, "rank 0 left")][RANK]
        with self.assertRaisesRegex(error, message):
            self.reducer.custom_all_reduce(paddle.ones([4], ["int32", "float32"][RANK]))

    def test_a_peer_that_never_calls_is_a_timeout(self):
        impatient = CustomAllreduce(timeout=1)
        if RANK == 0:
            with self.assertRaisesRegex(TimeoutError, "rank 1 did not join the all-reduce within 1 s"):
                impatient.custom_all_reduce(paddle.ones([4]))
        dist.barrier()

    def test_waiting_leaves_the_core_to_others(self):
        time.sleep(0.5 * RANK)
        started = time.thread_time()
        self.reducer.custom_all_reduce(paddle.ones([4]))
        self.assertLess(time.thread_time() - started, 0.1)

    def test_a_peer_may_close_straight_after_its_last_call(self):
        time.sleep(0.05 * RANK)
        total = self.reducer.custom_all_reduce(paddle.ones([100_000]))
        self.reducer.close()
        np.testing.assert_array_equal(total.numpy(), 2)

    def test_close_unmaps_the_memory(self):
        self.reducer.custom_all_reduce(paddle.ones([100_000]))
        before = shared_mappings()
        self.reducer.close()
        self.assertLess(shared_mappings(), before)

    def test_bad_timeouts(self):
        for timeout in (0, -1, float("inf"), float("nan")):
            with self.assertRaisesRegex(ValueError, "positive number of seconds"):
                CustomAllreduce(timeout=timeout)

    def test_the_check_wants_a_group_of_two_that_it_is_in(self):
        error, message = [(unittest.SkipTest, "needs 2 ranks"), (ValueError, "rank 1 is not in the group")][RANK]
        with self.assertRaisesRegex(error, message):
            check_custom_allreduce(CustomAllreduce, dist.new_group([0]))


if __name__ == "__main__":
    unittest.main()
