import unittest
from pathlib import Path

import pytest

pytest.importorskip("paddle")

from gen_tests.testing import launch

SCRIPT = Path(__file__).parent / "ranks/cuda_calls.py"


def test_each_call_answers_rightly_or_names_what_is_lacking():
    try:
        result = launch(SCRIPT, 2, env={"GEN_TESTS_DEVICE": "simulate"}, timeout=120)
    except unittest.SkipTest as skip:
        pytest.fail(f"a lack that no case expected: {skip}")
    assert (result.ran, result.skipped) == (SCRIPT.read_text().count("def test_"), 0)
    assert "GPU memory figures were those of all tensors on the CPU" in result.notes


def test_a_reshard_waits_as_long_as_nccl_would():
    assert launch(SCRIPT.with_name("slow_stage.py"), 2, env={"GEN_TESTS_DEVICE": "simulate"}, timeout=120).ran == 1
