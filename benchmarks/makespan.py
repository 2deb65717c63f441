"""A mixed suite of sleeping tests on 8 GPUs that have no hardware, beside the ideal and beside fixed groups of GPUs."""

import argparse
import random
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

GPUS = 8
# The prefix of a test's name: its run type, the GPUs that this means, and how many such tests there are.
KINDS = {"single": ("", 1, 36), "dist": ("DIST", 2, 28), "exclusive": ("EXCLUSIVE", GPUS, 4)}
SLEEPER = """import os, time, unittest
class Sleeper(unittest.TestCase):
    def test_sleep(self):
        self.assertEqual(len(os.environ["CUDA_VISIBLE_DEVICES"].split(",")), int(os.environ["GPUS"]))
        time.sleep(float(os.environ["SLEEP"]))
"""


def ctest(build: Path, gpus: range, *words: object) -> None:
    measure.run("ctest", "--no-tests=error", *words, cwd=build, env={"GEN_TESTS_GPUS": ",".join(map(str, gpus))})


def fixed_groups(build: Path) -> None:
    """As in Paddle's CI: one run type after another, and each group of GPUs takes every nth test of it."""
    for kind, (_, width, _) in KINDS.items():
        groups = GPUS // width
        with ThreadPoolExecutor(groups) as pool:
            runs = [
                pool.submit(ctest, build, range(n * width, (n + 1) * width), "-R", kind, "-I", f"{n + 1},,{groups}")
                for n in range(groups)
            ]
        for run in runs:
            run.result()


def timed(action: Callable[[], None]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def compare(folder: Path, seed: int) -> tuple[object, ...]:
    draw = random.Random(seed)
    tests = [
        (f"test_{kind}_{index}", run_type, width, round(min(draw.lognormvariate(1, 0.8), 15), 2))
        for kind, (run_type, width, count) in KINDS.items()
        for index in range(count)
    ]
    draw.shuffle(tests)
    rows = [f"{name},{run_type},GPUS={width};SLEEP={sleep}" for name, run_type, width, sleep in tests]
    files = {f"{name}.py": SLEEPER for name, *_ in tests}
    ours, theirs = (
        project.configured(folder / f"{side}{seed}", "\n".join(["name,run_type,envs", *rows]), files)
        for side in ("ours", "theirs")
    )
    # No schedule beats every GPU sleeping all the time, with tests that take no time to start.
    ideal = sum(width * sleep for _, _, width, sleep in tests) / GPUS
    scheduled = partial(ctest, ours, range(GPUS), f"-j{GPUS}")
    first, known, fixed = timed(scheduled), timed(scheduled), timed(partial(fixed_groups, theirs))
    figures = [f"{seconds:.1f} (+{seconds / ideal - 1:.1%})" for seconds in (fixed, first, known)]
    return seed, f"{ideal:.1f}", *figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="*", default=[1, 2, 3], help="each draws one suite")
    seeds = parser.parse_args().seeds
    with TemporaryDirectory() as folder:
        header = ("seed", "ideal s", "fixed groups s", "ours, first run s", "ours, durations known s")
        measure.print_table(header, [compare(Path(folder), seed) for seed in seeds])


if __name__ == "__main__":
    main()
