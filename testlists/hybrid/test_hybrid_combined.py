"""Two kinds of parallelism at once, on four ranks."""

import unittest

from transformer import transformer

from gen_tests import checks


class TestCombined(unittest.TestCase):
    def test_dp_mp(self):
        checks.check_training(transformer(), dp=2, mp=2)

    def test_mp_pp(self):
        checks.check_training(transformer(), mp=2, pp=2)

    def test_mp_pp_clip_grad(self):
        checks.check_clip_grad(transformer(), mp=2, pp=2)

    def test_mp_pp_amp(self):
        checks.check_amp(transformer(), mp=2, pp=2)
