"""What warm starts gain on small tests of two ranks, beside the frameworks' launchers and MultiProcContinuousTest."""

import argparse
import importlib.util
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

OURS, CONTINUOUS = "ours", "`MultiProcContinuousTest`"
# The head of a module for each way to get two ranks. Each makes its process group once, however many cases follow.
HEADS = {
    "paddle": """import paddle
import paddle.distributed as dist
from paddle import to_tensor as tensor
class Sum(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        dist.init_parallel_env()
""",
    "torch": """import torch.distributed as dist
from torch import tensor
class Sum(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        dist.init_process_group("gloo")
        cls.addClassCleanup(dist.destroy_process_group)
""",
    # Without a world_size, it would count the devices.
    CONTINUOUS: """import torch.distributed as dist
from torch import tensor
from torch.testing._internal.common_distributed import MultiProcContinuousTest
class Sum(MultiProcContinuousTest):
    world_size = 2
    @classmethod
    def backend_str(cls):
        return "gloo"
""",
}
CASE = """    def test_{index}(self):
        total = tensor([dist.get_rank() + 1.0])
        dist.all_reduce(total)
        self.assertEqual(total.item(), 3)
        with open(os.environ["TALLY"], "a") as tally:
            tally.write("x")
"""
PADDLES_LAUNCHER = "-m paddle.distributed.launch --nproc_per_node=2 --host=127.0.0.1 --log_dir=log_{name}"
TORCHRUN = "-m torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0"
Contestants = dict[str, Callable[[], object]]


def modules_of(head: str, modules: int, cases: int = 1) -> dict[str, str]:
    body = "".join(CASE.format(index=index) for index in range(cases))
    text = f'import os, unittest\n{HEADS[head]}{body}if __name__ == "__main__":\n    unittest.main()\n'
    return {f"test_sum{index}.py": text for index in range(modules)}


def ctest(build: Path, cases: int) -> None:
    """A case that skips costs nothing, so each rank leaves a mark after each assertion, and the marks are counted."""
    (tally := build / "tally").write_text("")
    env = {"TALLY": str(tally), "GEN_TESTS_DEVICE": "cpu", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    measure.run("ctest", "-j4", "--output-on-failure", cwd=build, env=env)
    if len(tally.read_text()) != 2 * cases:
        sys.exit(f"{build}: the ranks passed {len(tally.read_text())} of {2 * cases} assertions")


def as_rows(
    folder: Path, framework: str, modules: int, cases: int = 1, beside: Mapping[str, str] | None = None
) -> Callable[[], None]:
    files = modules_of(framework, modules, cases)
    rows = "".join(f"{Path(file).stem},2,{framework}\n" for file in files)
    build = project.configured(folder, f"name,ranks,framework\n{rows}", {**files, **(beside or {})})
    return partial(ctest, build, modules * cases)


def with_add_test(folder: Path, head: str, modules: int, cases: int = 1, launcher: str = "") -> Callable[[], None]:
    """Each test counts as two processors, as a row of two ranks does."""
    folder.mkdir()
    lines = []
    for file, text in modules_of(head, modules, cases).items():
        (folder / file).write_text(text)
        name = Path(file).stem
        lines.append(f'add_test({name} "{sys.executable}" {launcher.format(name=name)} {file})')
        lines.append(f"set_tests_properties({name} PROPERTIES PROCESSORS 2 TIMEOUT 120)")
    (folder / "CTestTestfile.cmake").write_text("\n".join(lines))
    return partial(ctest, folder, modules * cases)


def paddle_modules(folder: Path, tests: int) -> Contestants:
    return {
        OURS: as_rows(folder / "ours", "paddle", tests),
        "`paddle.distributed.launch`": with_add_test(folder / "launch", "paddle", tests, launcher=PADDLES_LAUNCHER),
    }


def torch_modules(folder: Path, tests: int) -> Contestants:
    return {
        OURS: as_rows(folder / "ours", "torch", tests),
        "torchrun": with_add_test(folder / "torchrun", "torch", tests, launcher=TORCHRUN),
        CONTINUOUS: with_add_test(folder / "continuous", CONTINUOUS, tests),
    }


def torch_cases(folder: Path, tests: int) -> Contestants:
    """What MultiProcContinuousTest is made for: it keeps its ranks for all the cases of a class."""
    return {
        OURS: as_rows(folder / "ours", "torch", 1, tests),
        "torchrun": with_add_test(folder / "torchrun", "torch", 1, tests, launcher=TORCHRUN),
        CONTINUOUS: with_add_test(folder / "continuous", CONTINUOUS, 1, tests),
    }


def with_a_set_up(folder: Path, tests: int) -> Contestants:
    return {
        OURS: as_rows(folder / "ours", "paddle", tests, beside={"pytest.ini": ""}),
        "the same rows without it": as_rows(folder / "without", "paddle", tests),
    }


# Each part's title, its contestants, and the packages that they need. torch.testing._internal imports expecttest.
PARTS = {
    "paddle": ("Paddle modules of one case", paddle_modules, ["paddle"]),
    "torch": ("PyTorch modules of one case", torch_modules, ["torch", "expecttest"]),
    "cases": ("PyTorch cases of one class", torch_cases, ["torch", "expecttest"]),
    "pytest": ("Paddle modules with an empty `pytest.ini`", with_a_set_up, ["paddle"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tests", type=int, default=50, help="modules, or cases of the one class")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    for proxy in ("http_proxy", "https_proxy"):
        os.environ.pop(proxy, None)
    os.environ["PADDLE_DISTRI_BACKEND"] = "gloo"
    rows = []
    for part in arguments.parts:
        title, contestants, packages = PARTS[part]
        if missing := [name for name in packages if not importlib.util.find_spec(name)]:
            print(f"skipped the part {part}: install {' and '.join(missing)}")
            continue
        with TemporaryDirectory() as folder:
            seconds = measure.median_seconds(contestants(Path(folder), arguments.tests), arguments.rounds)
        ours = seconds.pop(OURS)
        for peer, theirs in seconds.items():
            rows.append((f"{arguments.tests} {title}", peer, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}"))
    measure.print_table(("`ctest -j4` on", "beside", "ours s", "peer's s", "peer's / ours"), rows)


if __name__ == "__main__":
    main()
