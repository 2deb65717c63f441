"""Every check passes on a sound model, and a planted fault turns it red on every rank."""

import re
from unittest import mock

import pytest

from scenario_runs import PASSED, results_of, wrong

pytest.importorskip("paddle")

PART_OF_A_SUM, NOT_AVERAGED = "is one rank's part of a sum", "is each replica's own"
NO_BACKWARD_SUM = wrong("backward", "3.logits", f"its input, which is the output of 3.norm, {PART_OF_A_SUM}")
SOUND = ["nothing started", "AdamW", "tied weights", "tied weights, clipped", "overlapped communication"]
SOUND += ["sharding in slices", "a multi-tensor optimizer", "six blocks in float16", "a pipeline's checkpoint"]
VERDICTS = {
    **dict.fromkeys([*SOUND, "amp with dp", "amp with sharding", "amp with pp"], PASSED),
    "degrees: product": "dp=2 x mp=2 needs 4 ranks, but this test has 2",
    "degrees: serial": "nothing would run in parallel",
    "degrees: typo": "unknown keyword 'tp'",
    "degrees: zero": "mp=0 is not a degree",
    "degrees: no mp": "pass mp=2",
    "uneven batch": "a batch of 8 does not divide",
    "unknown name": "the twin has no parameter 1.wide.weight",
    "other shape": r"not the twin's \[16, 32\]",
    "nothing split": "no parameter is split",
    "nothing learned": "the step compared nothing",
    "forward all-reduce dropped": wrong("forward", "0.tokens", f"its output {PART_OF_A_SUM}"),
    "backward all-reduce dropped": NO_BACKWARD_SUM,
    "vocabulary offset forgotten": wrong("forward", "0.tokens"),
    "softmax over one rank's classes": wrong("forward", "the loss"),
    "0.1% off on one rank": wrong("backward", "3.logits.bias", "is 1.001 times", ranks="rank 1"),
    "NaN on one rank": wrong("backward", "3.logits.bias", "is NaN in 16 of 16", ranks="rank 1"),
    "sequence hooks forgotten": wrong("backward", "3.norm.bias", PART_OF_A_SUM),
    "sequence not split": "no activation is split",
    "dp all-reduce dropped": wrong("backward", "3.logits.bias", NOT_AVERAGED),
    "shards not reduced": wrong("backward", "3.logits.bias"),
    "shards not shared": wrong("update", "0.tokens.weight", "its update is all zeros"),
    "tied gradients not summed": wrong("backward", "0.weight", PART_OF_A_SUM),
    "a stage is frozen": wrong("update", "3.logits.bias", "the twin updated it", ranks="rank 1"),
    "norm counted twice": wrong("clipping", "3.logits.bias"),
    "norm of one rank": wrong("clipping", "3.logits.bias"),
    "clip too high": "nothing was clipped",
    "clip ignored": "nothing was clipped",
    **{f"{dtype}: overflow kept local": "the step was not skipped" for dtype in ("float16", "bfloat16")},
    **{f"{dtype}: not reduced": "precision was not reduced" for dtype in ("float16", "bfloat16")},
    **{f"{dtype}: all-reduce dropped": NO_BACKWARD_SUM for dtype in ("float16", "bfloat16")},
    "scale too large": "pass a lower one",
    "shared seed": "each mp rank needs a seed of its own",
    "global seed by rank": "must share the global seed",
    "one seed for both streams": "repeats the global stream",
    "seed ignored": "a seed is ignored",
    "no dropout": "no paddle.nn.Dropout layer dropped anything",
    "never in the tracker": "run it inside the tracker",
    "always in the tracker": "run it outside the tracker",
    "objects left to fleet": r"rank 1: the object inputs\['words'\]\[0\] did not arrive",
    "tensors not sent": r"rank 1: the tensor inputs\['tokens'\] did not arrive",
    "dp x mp: no dp all-reduce": wrong("backward", "3.logits.bias", NOT_AVERAGED),
    "mp x pp: no backward all-reduce": NO_BACKWARD_SUM,
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    on_two, on_four = results_of("ranks/scenarios.py", "paddle", [2, 4], tmp_path_factory)
    assert (on_two | on_four).keys() == VERDICTS.keys()
    return on_two | on_four


@pytest.mark.parametrize("scenario", VERDICTS)
def test_verdict(verdicts, scenario):
    assert re.search(VERDICTS[scenario], verdicts[scenario]), verdicts[scenario]


def test_bfloat16_is_skipped_where_it_cannot_work():
    from gen_tests.checks.frameworks.paddle.precision import why_unsupported

    assert "XPU" in why_unsupported("bfloat16", "xpu:0")
    with mock.patch("paddle.device.cuda.get_device_capability", lambda: (7, 5)):
        assert why_unsupported("bfloat16", "gpu:0") == "bfloat16 needs compute capability 8.0, and this GPU has 7.5"
        assert why_unsupported("float16", "gpu:0") is None
