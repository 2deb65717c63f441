"""Data parallelism, sharding and a pipeline, each alone on two ranks."""

import unittest

from transformer import transformer

from gen_tests import checks


class TestEachAlone(unittest.TestCase):
    def test_data_parallel(self):
        checks.check_training(transformer(), dp=2)

    def test_sharding(self):
        checks.check_training(transformer(), sharding=2)

    def test_pipeline(self):
        checks.check_training(transformer(), pp=2)
