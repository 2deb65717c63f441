"""DDP, FSDP2, DTensor's tensor parallelism and a pipeline, each on two ranks against the model in one process."""

import unittest

from transformer import transformer

from gen_tests import checks


class TestEachAlone(unittest.TestCase):
    def test_ddp(self):
        checks.check_training(transformer(dp=2), dp=2)

    def test_fsdp(self):
        checks.check_clip_grad(transformer(sharding=2), sharding=2)

    def test_fsdp_checkpoint(self):
        checks.check_checkpoint(transformer(sharding=2), sharding=2)

    def test_tensor_parallel_in_bfloat16(self):
        checks.check_amp(transformer(mp=2), dtype="bfloat16", mp=2)

    def test_sequence_parallel(self):
        checks.check_sequence_parallel(transformer(mp=2, splits_sequence=True), mp=2)

    def test_pipeline(self):
        checks.check_training(transformer(pp=2), pp=2)
