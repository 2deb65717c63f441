import unittest

from gen_tests.testing import TestMultipleWithGloo


class TestSumOverRanks(TestMultipleWithGloo):
    def test_on_gloo(self):
        self.run_mnist_2cpu("sum_ranks.py")


if __name__ == "__main__":
    unittest.main()
