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
for line in range(int(sys.argv[2])):
    last = now
    delays.after(2 * line, line, 0)
    delays.before_touching(f"epoch {line}")
print(now - start, now - last)
"""
UNSHARED = """
import sys, tempfile
from gen_tests.strict.delays import delays
delays.before_touching, delays._owed_turn = print, 0
sys.addaudithook(delays._on_audit)
tempfile.mkdtemp()
import library
open("weights", "w")
"""


@pytest.mark.parametrize("size", [2, 3, 4, 8])
def test_each_rank_is_soon_slower_than_each_other(size):
    held = run(sys.executable, "-c", TURNS.format(size)).strip()
    turns = [held[start : start + size] for start in range(0, len(held), size)]
    for slow, quick in itertools.permutations(range(size), 2):
        hits = "".join(str(int(turn[slow] > turn[quick])) for turn in turns)
        assert "0" * (4 if size <= 4 else 6) not in hits


def seconds_slept(folder, start, epochs):
    """In all, and in the last epoch."""
    env = {variables.STRICT: 1, variables.SEED: 0, variables.LIVE_FOLDER: folder}
    return list(map(float, run(sys.executable, "-c", GREEDY, start, epochs, env=env).split()))


def test_all_the_processes_of_a_test_share_one_budget(tmp_path):
    assert [seconds_slept(tmp_path, start, 1000)[0] for start in (100, 200)] == pytest.approx([6, 0], abs=1e-6)


def test_the_budget_lasts_to_the_file_of_the_twentieth_epoch(tmp_path):
    assert seconds_slept(tmp_path, 100, 20)[1] >= 0.1


def test_no_time_is_spent_on_temporary_names_or_on_what_an_import_makes(tmp_path):
    (tmp_path / "library.py").write_text("import os; os.mkdir('cache')")
    assert run(sys.executable, "-c", UNSHARED, cwd=tmp_path, env={"TMPDIR": tmp_path}).split() == ["weights"]
