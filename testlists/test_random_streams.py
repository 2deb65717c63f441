import unittest

import numpy as np
import paddle
from paddle.distributed import fleet


def draw():
    return paddle.randn([20, 15]).numpy()


class TestRandomStreams(unittest.TestCase):
    def test_tracker_keeps_two_streams_apart(self):
        strategy = fleet.DistributedStrategy()
        strategy.hybrid_configs = {"mp_degree": 2}
        fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
        paddle.seed(2021)
        outside = [draw(), draw()]
        paddle.seed(1024)
        inside = [draw(), draw()]
        self.assertEqual(len({each.tobytes() for each in outside + inside}), 4)

        paddle.seed(2021)
        tracker = fleet.meta_parallel.get_rng_state_tracker()
        tracker.reset()
        tracker.add("second", 1024)
        for expected_outside, expected_inside in zip(outside, inside, strict=True):
            np.testing.assert_array_equal(draw(), expected_outside)
            with tracker.rng_state("second"):
                np.testing.assert_array_equal(draw(), expected_inside)
