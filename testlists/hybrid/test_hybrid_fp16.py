"""Mixed precision in float16, on two tensor-parallel ranks."""

import unittest

from transformer import transformer

from gen_tests import checks


class TestFloat16(unittest.TestCase):
    def test_o1(self):
        checks.check_amp(transformer(), level="O1", dtype="float16", mp=2)

    def test_o2(self):
        checks.check_amp(transformer(), level="O2", dtype="float16", mp=2)
