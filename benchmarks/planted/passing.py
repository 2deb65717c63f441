"""How long passing checks take, with whichever gen_tests is first on the path: passing.py FOLDER"""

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

ROUNDS = 5
ADAM = functools.partial(paddle.optimizer.AdamW, 1e-3)
CHECKS = {
    "`check_training`, mp=2": functools.partial(checks.check_training, mp=2),
    "`check_training`, dp=2": functools.partial(checks.check_training, dp=2),
    "`check_training`, pp=2": functools.partial(checks.check_training, pp=2),
    "`check_training`, AdamW, mp=2": lambda pair: checks.check_training(replace(pair, optimizer=ADAM), mp=2),
    "`check_clip_grad`, mp=2": functools.partial(checks.check_clip_grad, mp=2),
    "`check_amp`, bfloat16, mp=2": functools.partial(checks.check_amp, dtype="bfloat16", mp=2),
    "`check_amp`, float16, O2, dp=2": functools.partial(checks.check_amp, level="O2", dp=2),
}


def seconds(check):
    started = time.perf_counter()
    check(example.transformer())
    return time.perf_counter() - started


results = {title: [] for title in CHECKS}
for example.WIDTH, example.HEAD_WIDTH, example.LENGTH in ((16, 4, 8), (128, 32, 32)):
    for title, check in CHECKS.items():
        results[title].append(statistics.median(seconds(check) for _ in range(ROUNDS)))
write_results({"from": checks.__file__, "seconds": results})
