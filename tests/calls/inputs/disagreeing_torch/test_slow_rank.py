import time
import unittest

import torch
import torch.distributed as dist


class TestCheckpoint(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        dist.init_process_group("gloo")

    def test_one_rank_saves(self):
        if dist.get_rank() == 0:
            time.sleep(3)
        total = torch.ones([2])
        dist.all_reduce(total)
        self.assertEqual(total.tolist(), [2, 2])
