import json
import re
from pathlib import Path

import pytest

pytest.importorskip("paddle")

from gen_tests.testing import launch

RANKS = Path(__file__).parent / "ranks"


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    launch(RANKS / "planted_faults.py", ranks=2, args=[str(folder)], timeout=200)
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("NoBarrier", r"rank \d differs from the float64 sum"),
        ("NoBarrierBeforeGather", r"rank \d differs from the float64 sum"),
        ("NoBarrierBeforeReuse", r"call \d+ of 240 with ranks out of step:\n  rank \d differs"),
        ("WrongLastChunk", r"1x4099:\n  rank 0 differs .* 3 of 4099 values, from \[0, 4096\] to \[0, 4098\]"),
        ("RankZeroOnly", r"bfloat16 1x1:\n  rank 1 differs from the float64 sum"),
        ("DoublesItsOwnInput", r"rank 0 differs .*\n  rank 1 differs"),
        ("Truncates", r"bfloat16 .*\n  rank 0 differs from the float64 sum"),
        ("LastBitDiffers", r"float32 .* ranks \[1\] do not agree bit for bit with rank 0"),
        ("GivesNaN", r"the first is nan"),
        ("ReturnsFloat32", r"bfloat16 1x1:\n  rank 0 returned a tensor of float32 1x1"),
        ("ReturnsTrue", r"returned True, which is neither a tensor nor None"),
        ("DeclinesOnOneRank", r"should_custom_ar differs between the ranks: \{0: True, 1: False\}"),
        ("library does nothing", r"matches the float64 sum, but differs from paddle.distributed.all_reduce"),
    ],
)
def test_a_planted_fault_is_red(verdicts, fault, message):
    assert re.match(f"failed: (?s:.*){message}", verdicts[0][fault]), verdicts[0][fault]


@pytest.mark.parametrize("variant", ["OutOfPlace", "ReturnsNone", "OnlyLarge"])
def test_a_right_class_passes(verdicts, variant):
    assert verdicts[0][variant] == "passed"


def test_declining_everything_is_a_skip(verdicts):
    assert verdicts[0]["DeclinesEverything"] == "skipped: DeclinesEverything declined all 45 tensors on 2 ranks"


def test_every_rank_gets_the_same_verdict(verdicts):
    assert verdicts[0] == verdicts[1]
