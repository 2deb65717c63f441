import unittest

from gen_tests.testing import launch


class TestManySums(unittest.TestCase):
    def test_many_rounds(self):
        self.assertEqual(launch("sum_ranks.py").ran, 1)


if __name__ == "__main__":
    unittest.main()
