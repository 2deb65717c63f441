import time
import unittest

import paddle
import paddle.distributed as dist


class Pipeline(unittest.TestCase):
    def test_a_stage_takes_longer_than_gloo_would_wait(self):
        dist.init_parallel_env()
        first, second = dist.ProcessMesh([0]), dist.ProcessMesh([1])
        for seconds in (0, 33):
            if dist.get_rank() == 0:
                time.sleep(seconds)
            given = dist.shard_tensor(paddle.full([2], seconds), first, [dist.Replicate()])
            moved = dist.reshard(given, second, [dist.Replicate()])
        if dist.get_rank() == 1:
            self.assertEqual(moved._local_value().tolist(), [33, 33])


unittest.main()
