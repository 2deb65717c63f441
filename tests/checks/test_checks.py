"""Every check passes on a sound model, and a planted fault turns it red on every rank."""

import json
import re
from pathlib import Path
from unittest import mock

import pytest

pytest.importorskip("paddle")

from gen_tests.testing import launch

DIFFERS = r"AssertionError: step 1, rank \d: {} differs from the twin's: error \S+, tolerance \S+"
LOSS, GRADIENT, WEIGHT = (DIFFERS.format(tensor) for tensor in ("loss", r"gradient of \S+", r"weight \S+"))
SOUND = ["nothing started", "AdamW", "tied weights", "tied weights, clipped", "overlapped communication"]
VERDICTS = {
    **dict.fromkeys([*SOUND, "amp with dp", "amp with sharding", "amp with pp"], "^passed$"),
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
    "forward all-reduce dropped": LOSS,
    "backward all-reduce dropped": GRADIENT,
    "vocabulary offset forgotten": LOSS,
    "softmax over one rank's classes": LOSS,
    "0.1% off on one rank": r"step 1, rank 1: gradient of 3.logits.bias .* error 1.0e-03, tolerance 1.0e-04$",
    "NaN on one rank": "rank 1: .* error nan",
    "sequence hooks forgotten": GRADIENT,
    "sequence not split": "no activation is split",
    "dp all-reduce dropped": GRADIENT,
    "shards not reduced": GRADIENT,
    "shards not shared": WEIGHT,
    "tied gradients not summed": GRADIENT,
    "a stage is frozen": "rank 1: the twin updated 3.logits.bias",
    "norm counted twice": GRADIENT,
    "norm of one rank": GRADIENT,
    "clip too high": "nothing was clipped",
    "clip ignored": "nothing was clipped",
    **{f"{dtype}: overflow kept local": "the step was not skipped" for dtype in ("float16", "bfloat16")},
    **{f"{dtype}: not reduced": "precision was not reduced" for dtype in ("float16", "bfloat16")},
    **{f"{dtype}: all-reduce dropped": GRADIENT for dtype in ("float16", "bfloat16")},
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
    "dp x mp: no dp all-reduce": GRADIENT,
    "mp x pp: no backward all-reduce": GRADIENT,
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    found = {}
    for ranks in (2, 4):
        folder = tmp_path_factory.mktemp("verdicts")
        launch(Path(__file__).parent / "ranks/scenarios.py", ranks, [folder], {"GEN_TESTS_DEVICE": "cpu"}, timeout=200)
        first, *others = (json.loads((folder / f"{rank}.json").read_text()) for rank in range(ranks))
        assert others == [first] * (ranks - 1)
        found |= first
    assert found.keys() == VERDICTS.keys()
    return found


@pytest.mark.parametrize("scenario", VERDICTS)
def test_verdict(verdicts, scenario):
    assert re.search(VERDICTS[scenario], verdicts[scenario]), verdicts[scenario]


def test_bfloat16_is_skipped_where_it_cannot_work():
    from gen_tests.checks.amp import why_unsupported

    assert "XPU" in why_unsupported("bfloat16", "xpu:0")
    with mock.patch("paddle.device.cuda.get_device_capability", lambda: (7, 5)):
        assert why_unsupported("bfloat16", "gpu:0") == "bfloat16 needs compute capability 8.0, and this GPU has 7.5"
        assert why_unsupported("float16", "gpu:0") is None
