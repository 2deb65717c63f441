import time
import unittest

import paddle.distributed as dist
from common import RANK, check, data, tensor


class Late(unittest.TestCase):
    def test_without_rank_0(self):
        mesh = dist.ProcessMesh([1, 2])
        if RANK:
            time.sleep(2)
            parts = dist.shard_tensor(tensor(data(0, 4, 8)), mesh, [dist.Shard(0)])
            check(dist.reshard(parts, mesh, [dist.Replicate()])._local_value(), data(0, 4, 8))


unittest.main()
