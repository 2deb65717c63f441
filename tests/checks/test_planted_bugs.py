"""The benchmark's fourteen bugs are caught, and named where they were planted. Without them, its models pass."""

import importlib.util
import re

import pytest

from scenario_runs import results_of
from support import ROOT


@pytest.mark.parametrize("framework", ["paddle", "torch"])
def test_all_are_caught(framework, tmp_path_factory):
    if not importlib.util.find_spec(framework):
        pytest.skip(f"{framework} is not installed")
    on_two, on_four = results_of(ROOT / f"benchmarks/planted/in_{framework}.py", framework, [2, 4], tmp_path_factory)
    assert sorted(each["kind"] for each in on_two + on_four) == list(range(1, 15))
    for each in on_two + on_four:
        assert each["sound"] == ""
        assert re.match(rf"[^:]*: ({each['place'] or '.*'}) is the first wrong", each["buggy"]), each
