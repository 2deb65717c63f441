import importlib.util
import unittest

import paddle
import paddle.distributed as dist
from paddle.distributed import fleet

from gen_tests.checks import check_custom_allreduce


@unittest.skipUnless(importlib.util.find_spec("fastdeploy"), "FastDeploy is not installed")
class TestFastDeploy(unittest.TestCase):
    def test_custom_allreduce(self):
        if not paddle.get_device().startswith("gpu"):
            self.skipTest("FastDeploy's all-reduce needs GPUs")
        from fastdeploy.distributed.custom_all_reduce import CustomAllreduce

        strategy = fleet.DistributedStrategy()
        strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": dist.get_world_size()}
        fleet.init(is_collective=True, strategy=strategy)
        check_custom_allreduce(CustomAllreduce, fleet.get_hybrid_communicate_group().get_model_parallel_group())
