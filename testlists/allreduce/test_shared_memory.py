import unittest

from gen_tests.checks import CustomAllreduce, check_custom_allreduce


class TestSharedMemory(unittest.TestCase):
    def test_custom_allreduce(self):
        check_custom_allreduce(CustomAllreduce)
