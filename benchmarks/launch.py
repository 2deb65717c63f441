"""Starting two ranks for one all-reduce, beside Paddle's test helper and Paddle's launcher."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure

SCRIPT = """import os
import paddle
import paddle.distributed as dist
dist.init_parallel_env()
total = paddle.to_tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
assert total.item() == 3
with open(os.environ["TALLY"], "a") as tally:
    tally.write("x")
"""
MODULE = """import unittest
import {helper} as helper
class Launches(helper.TestMultipleWithGloo):
    def test_launches(self):
        for _ in range({launches}):
            self.run_mnist_2cpu("all_reduce.py")
unittest.main()
"""


def run(folder: Path, env: dict[str, str], launches: int, *words: str) -> None:
    """Paddle's helper can return while a rank is still at work, so every rank's last word is counted."""
    tally = folder / "tally"
    tally.write_text("")
    measure.run(sys.executable, *words, cwd=folder, env=env | {"TALLY": str(tally)})
    if len(tally.read_text()) != 2 * launches:
        sys.exit(f"{' '.join(words)}: {len(tally.read_text())} of {2 * launches} ranks finished")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="Paddle's test/legacy_test/test_parallel_dygraph_dataparallel.py")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    peer = arguments.peer.resolve()
    for proxy in ("http_proxy", "https_proxy"):
        os.environ.pop(proxy, None)
    env = {"PYTHONPATH": str(peer.parent), "GEN_TESTS_DEVICE": "cpu", "PADDLE_DISTRI_BACKEND": "gloo"}
    modules = {"ours": ("gen_tests.testing", 7), "once": ("gen_tests.testing", 1), "theirs": (peer.stem, 7)}
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "all_reduce.py").write_text(SCRIPT)
        contestants = {}
        for side, (helper, launches) in modules.items():
            (folder / f"{side}.py").write_text(MODULE.format(helper=helper, launches=launches))
            contestants[side] = partial(run, folder, env, launches, f"{side}.py")
        launchers = {
            "our cold": ["gen_tests", "launch", "-n", "2"],
            "their cold": ["paddle.distributed.launch", "--nproc_per_node=2", "--host=127.0.0.1"],
        }
        for side, words in launchers.items():
            contestants[side] = partial(run, folder, env, 1, "-m", *words, "all_reduce.py")
        contestants["import"] = partial(measure.run, sys.executable, "-c", "import paddle")
        seconds = measure.median_seconds(contestants, arguments.rounds)

    def line(title: str, ours: float, theirs: float) -> tuple[str, ...]:
        return title, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}x"

    measure.print_table(
        ("", "ours s", "Paddle's s", "faster by"),
        [
            line("a module of seven launches", seconds["ours"], seconds["theirs"]),
            line("one cold launch", seconds["our cold"], seconds["their cold"]),
            ("each launch after the first", f"{(seconds['ours'] - seconds['once']) / 6:.2f}", "", ""),
            ("`import paddle` alone", "", f"{seconds['import']:.2f}", ""),
        ],
    )


if __name__ == "__main__":
    main()
