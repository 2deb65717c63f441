"""Starting two PyTorch ranks for one all-reduce, beside torchrun."""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure

SCRIPT = """import os
import torch
import torch.distributed as dist
dist.init_process_group("gloo")
total = torch.tensor([dist.get_rank() + 1.0])
dist.all_reduce(total)
assert total.item() == 3
dist.destroy_process_group()
with open(os.environ["TALLY"], "a") as tally:
    tally.write("x")
"""
MODULE = """import subprocess, sys, unittest
{imports}
class Launches(unittest.TestCase):
    def test_launches(self):
        for _ in range(7):
            {launch}
unittest.main()
"""
# With a fixed address, torchrun skips its slower rendezvous.
TORCHRUN = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "all_reduce.py"]
MODULES = {
    "ours": MODULE.format(
        imports="from gen_tests.testing import launch", launch='launch("all_reduce.py", framework="torch")'
    ),
    "theirs": MODULE.format(imports="", launch=f"subprocess.run([sys.executable, *{TORCHRUN}], check=True)"),
}


def run(folder: Path, launches: int, *words: str) -> None:
    tally = folder / "tally"
    tally.write_text("")
    env = {"TALLY": str(tally), "GEN_TESTS_DEVICE": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    measure.run(sys.executable, *words, cwd=folder, env=env)
    if len(tally.read_text()) != 2 * launches:
        sys.exit(f"{' '.join(words)}: {len(tally.read_text())} of {2 * launches} ranks finished")


def line(title: str, seconds: dict[str, float]) -> tuple[str, ...]:
    ratio = seconds["theirs"] / seconds["ours"]
    return title, f"{seconds['ours']:.2f}", f"{seconds['theirs']:.2f}", f"{ratio:.1f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "all_reduce.py").write_text(SCRIPT)
        for side, text in MODULES.items():
            (folder / f"{side}.py").write_text(text)
        cold = {
            "ours": partial(run, folder, 1, "-m", "gen_tests", "launch", "--framework=torch", "all_reduce.py"),
            "theirs": partial(run, folder, 1, *TORCHRUN),
        }
        seven = {side: partial(run, folder, 7, f"{side}.py") for side in MODULES}
        rows = [
            line("one cold launch", measure.median_seconds(cold, rounds)),
            line("a module of seven launches", measure.median_seconds(seven, rounds)),
        ]
    measure.print_table(("", "ours s", "torchrun s", "faster by"), rows)


if __name__ == "__main__":
    main()
