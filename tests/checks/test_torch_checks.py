"""The checks serve DDP, FSDP2, DTensor and pipelines, without Paddle."""

import importlib.util
import re
import sys

import pytest

from scenario_runs import PASSED, results_of, wrong
from support import ROOT, run

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")

MIXES = ["dp", "sharding", "mp", "pp", "sharding x mp", "dp x pp"]
SOUND = ["a stage", "an interleaved schedule", "FSDP with PyTorch's clipping", "FSDP in half precision"]
SOUND += [
    "Paddle is not imported",
    "a distributed checkpoint",
    "frozen statistics, and shards that are uneven or empty",
]
SOUND += ["a schedule that ends on the first rank", "an expert, and the model's own loss"]
VERDICTS = {
    **dict.fromkeys(MIXES + SOUND, PASSED),
    **{f"{mix}: 3% in bfloat16": wrong("backward", "block_1.up", "1.03 times") for mix in MIXES},
    "a schedule of other micro-batches": "ValueError: the schedule has 4 micro-batches, and the check 2",
    "a norm of one stage": wrong("clipping", "head.bias"),
    "a factor under FSDP": wrong("backward", "block_1.up", "2.00 times.*\n  that factor is the degree sharding=2"),
    "a reader of a shared input": wrong("backward", "block_1.query, block_1.key or block_1.value"),
    "statistics of one replica": wrong("forward", "2"),
    "a fault in that expert": wrong("backward", "expert", "1.10 times"),
    "a loss that is no tensor": "TypeError: the loss is a float; return a tensor",
    "no wrapper": wrong("backward", "head.bias", "each replica's own"),
    "an overflow is swallowed": "rank 1 overflowed, but the step was not skipped",
    "nothing split": "ValueError: .*no parameter is split",
    "O2": "ValueError: O2 is not for PyTorch models",
    "no model": r"TypeError: parallel\(\) returned a NoneType",
    "mesh in another order": r"ValueError: .*order the mesh as \(pp, dp, sharding, mp\)",
}


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    on_two, on_four = results_of("ranks/in_torch.py", "torch", [2, 4], tmp_path_factory)
    assert (on_two | on_four).keys() == VERDICTS.keys()
    return on_two | on_four


@pytest.mark.parametrize("scenario", VERDICTS)
def test_verdict(verdicts, scenario):
    assert re.search(VERDICTS[scenario], verdicts[scenario]), verdicts[scenario]


def test_the_manuals_example_passes(tmp_path):
    example = re.search(r"(?s)## PyTorch.*?```python\n(.*?)```", (ROOT / "docs/checks.md").read_text())[1]
    (tmp_path / "example.py").write_text(example + "unittest.main()")
    output = run(sys.executable, "-m", "gen_tests", "launch", "--framework", "torch", tmp_path / "example.py")
    assert "passed: 2 run, 0 skipped" in output


def test_the_import_needs_no_framework():
    program = "import sys; import gen_tests.checks; print({'paddle', 'torch'} & {*sys.modules})"
    assert run(sys.executable, "-c", program) == "set()\n"


def test_a_star_import_needs_no_paddle():
    program = "import sys; sys.modules['paddle'] = None; from gen_tests.checks import *; print(check_training.__name__)"
    assert run(sys.executable, "-c", program) == "check_training\n"
