"""How long passing checks take, beside the parallel model's same steps without a check: passing.py FOLDER ROUNDS"""

import functools
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "testlists" / "hybrid"))

import paddle
import transformer as example
from bugs import write_results

from gen_tests import checks
from gen_tests.checks.comparison import Comparison
from gen_tests.checks.frameworks.interface import Precision, Recipe

PAIR = example.transformer()
WITH_ADAM = replace(PAIR, optimizer=functools.partial(paddle.optimizer.AdamW, 1e-3))


def unchecked(pair, degrees, steps=PAIR.steps, **recipe):
    """Build the parallel model and train it. There is no twin, and nothing is traced or copied."""
    ranks = Comparison(pair, degrees)  # Until it is started, it only initialises fleet and cuts the batches.
    pair.seed(0)
    recipe = Recipe(optimizer=pair.optimizer, loss=pair.parallel_loss, **recipe)
    trainer = ranks.framework.parallel_trainer(pair.parallel(), recipe, ranks.degrees, {})
    for step in range(steps):
        trainer._train(*ranks.own_batch(step + 1))  # `step` would copy the gradients.


def training(pair, **degrees):
    return lambda: checks.check_training(pair, **degrees), lambda: unchecked(pair, degrees)


def clipping(**degrees):
    return lambda: checks.check_clip_grad(PAIR, **degrees), lambda: unchecked(PAIR, degrees, clip_norm=0.1)


def amp(dtype, level, **degrees):
    """This check takes one more step, in which a gradient overflows."""
    return (
        lambda: checks.check_amp(PAIR, dtype=dtype, level=level, **degrees),
        lambda: unchecked(PAIR, degrees, PAIR.steps + 1, precision=Precision(dtype, level, 1024)),
    )


SIDES = {
    "`check_training`, mp=2": training(PAIR, mp=2),
    "`check_training`, dp=2": training(PAIR, dp=2),
    "`check_training`, pp=2": training(PAIR, pp=2),
    "`check_training`, AdamW, mp=2": training(WITH_ADAM, mp=2),
    "`check_clip_grad`, mp=2": clipping(mp=2),
    "`check_amp`, bfloat16, mp=2": amp("bfloat16", "O1", mp=2),
    "`check_amp`, float16, O2, dp=2": amp("float16", "O2", dp=2),
}


def seconds(side):
    paddle.distributed.barrier()
    started = time.perf_counter()
    side()
    return time.perf_counter() - started


paddle.distributed.init_parallel_env()
results = []
for example.WIDTH, example.HEAD_WIDTH, example.LENGTH in ((16, 4, 8), (128, 32, 32)):
    for title, sides in SIDES.items():
        turns = [[seconds(side) for side in sides] for _ in range(int(sys.argv[2]))]
        results.append([title, example.WIDTH, *map(statistics.median, zip(*turns, strict=True))])
write_results(results)
