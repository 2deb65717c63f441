import os
from pathlib import Path

import pytest

pytest.importorskip("paddle")

from gen_tests.testing import launch

RANKS = Path(__file__).parent / "ranks"


@pytest.mark.parametrize(("ranks", "skipped"), [(2, 1), (8, 0)])
def test_sums_are_exact(ranks, skipped):
    assert launch(RANKS / "sums.py", ranks=ranks, timeout=200).skipped == skipped


def test_edges():
    assert launch(RANKS / "edges.py", ranks=2, timeout=100).ran == 13


def test_a_killed_rank_is_an_error_and_leaves_no_file(tmp_path):
    with pytest.raises(AssertionError, match="SIGKILL"):
        launch(RANKS / "killed.py", ranks=3, args=[str(tmp_path)], timeout=50)
    for survivor in (0, 1):
        assert (tmp_path / f"{survivor}.txt").read_text().startswith("rank 2 left the all-reduce")
    mappings = (tmp_path / "maps.txt").read_text()
    assert "/memfd:gen_tests-allreduce (deleted)" in mappings
    assert [name for name in os.listdir("/dev/shm") if f"/dev/shm/{name}" in mappings] == []
