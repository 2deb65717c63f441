"""Tensor and sequence parallelism on two ranks."""

import unittest

from transformer import SEQUENCE, prompted_transformer, transformer

from gen_tests import checks


class TestModelParallel(unittest.TestCase):
    def test_random(self):
        checks.check_random(transformer(dropout=0.3), mp=2)

    def test_random_with_sequence_parallel(self):
        checks.check_random(transformer(SEQUENCE, dropout=0.3), mp=2)

    def test_tensor_parallel(self):
        checks.check_training(transformer(), mp=2)

    def test_sequence_parallel(self):
        checks.check_sequence_parallel(transformer(SEQUENCE), mp=2)

    def test_clip_grad(self):
        checks.check_clip_grad(transformer(), mp=2)

    def test_checkpoint(self):
        checks.check_checkpoint(transformer(), mp=2)

    def test_broadcast_object(self):
        checks.check_broadcast(prompted_transformer(), mp=2)
