"""Whose turn it is to be slow, and for how long."""

import itertools
import sys

import pytest

from gen_tests.protocol import variables
from support import run

TURNS = """
from gen_tests.strict.delays import is_held
print("".join(str(int(is_held(rank, {0}, turn))) for turn in range(12) for rank in range({0})))
"""
# Each process of a test asks for far more than there is, and sleeps on a clock of its own.
GREEDY = """
import sys
from gen_tests.calls.system import System
from gen_tests.protocol import current
current.env_at_start = dict(System.environ)
from gen_tests.strict.delays import delays
now = start = float(sys.argv[1])
def sleep(seconds):
    global now
    now += seconds
System.time, System.sleep = lambda: now, sleep
delays.join(0, 2)
for line in range(1000):
    delays.after(line, line, 0)
    delays.before_touching(f"file {line}")
print(now - start)
"""


@pytest.mark.parametrize("size", [2, 3, 4, 8])
def test_each_rank_is_soon_slower_than_each_other(size):
    held = run(sys.executable, "-c", TURNS.format(size)).strip()
    turns = [held[start : start + size] for start in range(0, len(held), size)]
    for slow, quick in itertools.permutations(range(size), 2):
        hits = "".join(str(int(turn[slow] > turn[quick])) for turn in turns)
        assert "0" * (4 if size <= 4 else 6) not in hits


def test_all_the_processes_of_a_test_share_one_budget(tmp_path):
    env = {variables.STRICT: 1, variables.SEED: 0, variables.LIVE_FOLDER: tmp_path}
    slept = [float(run(sys.executable, "-c", GREEDY, start, env=env)) for start in (100, 200)]
    assert slept == pytest.approx([6, 0], abs=1e-6)
