"""A failure names the first wrong place, and says what the error looks like."""

import re

import pytest

from scenario_runs import PASSED, results_of, wrong
from support import ROOT

pytest.importorskip("paddle")

SOUND = ["sound", "partial sums", "fused", "strided and uneven", "buffers", "within an explicit tolerance"]
SOUND += ["a kink within rounding", "checkpoint", "no checkpoint is left", "PyTorch is not imported"]
VERDICTS = {
    **dict.fromkeys(SOUND, PASSED),
    "forward factor": wrong("forward", "block_2", "the input that it gives block_2.down is 1.05 times"),
    "backward factor": wrong("backward", "block_2.up", "the gradient of its output is 2.00 times"),
    "3% in bfloat16": wrong("backward", "block_2.up", "1.03 times"),
    "0.005% in float32": wrong("backward", "block_2.up", "1.00005 times"),
    "under dp": wrong("backward", "block_2.up", "0.50 times.*\n  that factor is 1 over the degree dp=2"),
    "zeros": wrong("forward", "block_2.down", "its output is all zeros"),
    "NaN": wrong("forward", "block_2.up", "its output is NaN"),
    "one replica": wrong("forward", "block_2.norm", "1.10 times.*\n  this replica alone", ranks="rank 1"),
    "loss by the wrong degree": wrong("forward", "the loss", "0.50 times.*\n  that factor is 1 over the degree mp=2"),
    "partial sums, then a fault": wrong("forward", "block_2", "its output differs"),
    "partial sum not taken": wrong("forward", "block_2", "the output of block_2.down is one rank's part of a sum"),
    "fused, then a fault": wrong("forward", "down", "its output is 1.10 times"),
    "fused, with a factor": wrong("forward", "up", "its output is 1.10 times"),
    "fused, not described": wrong("forward", "(the model|down)"),
    "uneven, not described": r"ValueError: rank 0: up.weight has the shape \[16, 4\].* describe its part with share",
    "share of another shape": r"ValueError: rank 0: up.weight has the shape \[16, 16\], but share returns \[1, 32\]",
    "split weight broadcast": "before step 1: up.weight is the first wrong parameter, on rank 1\n(?s:.*)not marked",
    "buffer not averaged": wrong("buffers", "mean", "each replica's own"),
    "a large count is off": wrong("buffers", "rows"),
    "replicas drift within the tolerance": wrong("replicas", "block_2.norm.bias", "replica of rank 0", ranks="rank 1"),
    "beyond an explicit tolerance": wrong("backward", "block_2.up", "1.05 times the twin's; the tolerance is 0.01"),
    "that kink under one tolerance": wrong("backward", "again"),
    "a random twin": "the twin does not repeat itself",
    "other dropout masks": wrong("forward", "1"),
    "checkpoint without the optimizer": wrong("update", r"\S+", "its update(?s:.*)after the checkpoint", step=4),
    "that checkpoint under a tolerance": wrong("update", r"\S+", "its update", step=4),
    "checkpoint of weights that stand still": "a checkpoint would have nothing to lose",
    "checkpoint of the first rank": "rank 1: after the checkpoint is loaded, block_0.up.weight is not what it was",
    "checkpoint without load": "TypeError: pass both save and load",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    (found,) = results_of("ranks/layers.py", "paddle", [2], tmp_path_factory)
    assert found.keys() == VERDICTS.keys()
    return found


@pytest.mark.parametrize("scenario", VERDICTS)
def test_verdict(verdicts, scenario):
    assert re.search(VERDICTS[scenario], verdicts[scenario]), verdicts[scenario]


def test_the_manual_opens_with_a_real_failure(verdicts):
    shown = re.search(r"(?s)```\n(.*?)\.\.\.\n```", (ROOT / "docs/checks.md").read_text())[1]
    assert verdicts["backward factor"].startswith(shown)
