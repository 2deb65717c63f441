"""What sharing warm parents within a run of ctest gains: on the first release's suites, and on many small tests."""

import argparse
import importlib.util
import os
import re
import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

TESTS = 50
BODIES = {
    "paddle": """import unittest
import paddle
import paddle.distributed as dist
class Sum(unittest.TestCase):
    def test_sum(self):
        dist.init_parallel_env()
        total = paddle.to_tensor([dist.get_rank() + 1.0])
""",
    "torch": """import unittest
import torch
import torch.distributed as dist
class Sum(unittest.TestCase):
    def test_sum(self):
        dist.init_process_group("gloo")
        self.addCleanup(dist.destroy_process_group)
        total = torch.tensor([dist.get_rank() + 1.0])
""",
}
ENDING = """        dist.all_reduce(total)
        self.assertEqual(total.item(), 3)
if __name__ == "__main__":
    unittest.main()
"""
LAUNCHERS = {
    "paddle": "paddle.distributed.launch --nproc_per_node=2 --host=127.0.0.1 --log_dir=log{index}",
    "torch": "torch.distributed.run --nproc-per-node=2 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0",
}


def ctest(build: Path, tests: int, *options: str, tools: Path = Path(sys.executable).parent) -> None:
    """A test that skips costs nothing, so those that passed are counted."""
    env = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}", "GEN_TESTS_DEVICE": "cpu", "OMP_NUM_THREADS": "1"}
    passed = len(re.findall(r"\. +Passed ", measure.run("ctest", "-j4", *options, cwd=build, env=env)))
    if passed != tests:
        sys.exit(f"{passed} of {tests} tests passed in {build}")


def released_suites(folder: Path, checkout: Path) -> dict[str, Callable[[], object]]:
    """Both sides run the very same files."""
    sides = {}
    for side, tools in {"ours": Path(sys.executable).parent, "peer": checkout / ".venv/bin"}.items():
        source = folder / side
        shutil.copytree(checkout / "testlists", source / "testlists", ignore=shutil.ignore_patterns("CMakeLists.txt"))
        for name in ("CMakeLists.txt", "pyproject.toml"):
            shutil.copy(checkout / name, source)
        env = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
        measure.run(tools / "python", "-m", "gen_tests", "-d", "testlists", cwd=source, env=env)
        measure.run("cmake", "-S", source, "-B", source / "build", env=env)
        passed = measure.run("ctest", "-j4", "-L", "DIST", cwd=source / "build", env=env).count(" Passed ")
        print(f"{side}: {passed} tests pass")
        sides[side] = partial(ctest, source / "build", passed, "-L", "DIST", tools=tools)
    return sides


def small_tests(folder: Path, framework: str) -> dict[str, Callable[[], object]]:
    module = BODIES[framework] + ENDING
    testlist = f"name,ranks,framework,matrix\ntest_sum,2,{framework},copy={'|'.join(map(str, range(TESTS)))}\n"
    build = project.configured(folder / "ours", testlist, {"test_sum.py": module})
    (peer := folder / "peer").mkdir()
    (peer / "test_sum.py").write_text(module)
    lines = []
    for index in range(TESTS):
        launcher = LAUNCHERS[framework].format(index=index)
        lines.append(f'add_test(test{index} "{sys.executable}" -m {launcher} test_sum.py)')
        lines.append(f"set_tests_properties(test{index} PROPERTIES PROCESSORS 2 TIMEOUT 60)")
    (peer / "CTestTestfile.cmake").write_text("\n".join(lines))
    return {"ours": partial(ctest, build, TESTS), "peer": partial(ctest, peer, TESTS)}


def with_a_set_up(folder: Path) -> dict[str, Callable[[], object]]:
    """Ten tests with an empty pytest.ini, beside the same without."""
    testlist = f"name,ranks,matrix\ntest_sum,2,copy={'|'.join(map(str, range(10)))}\n"
    files = {"test_sum.py": BODIES["paddle"] + ENDING}
    sides = {"ours": files | {"pytest.ini": ""}, "peer": files}
    return {side: partial(ctest, project.configured(folder / side, testlist, each), 10) for side, each in sides.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released", type=Path, help="a checkout of 02c52bb in which `./dev setup` has run")
    parser.add_argument("--only", choices=["released", "pytest", *BODIES], help="measure this line alone")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    for proxy in ("http_proxy", "https_proxy"):
        os.environ.pop(proxy, None)
    os.environ["PADDLE_DISTRI_BACKEND"] = "gloo"
    released = partial(released_suites, checkout=arguments.released.resolve())
    work = {
        "released": ("the first release's suites", "02c52bb", released),
        "pytest": ("10 Paddle tests with a pytest set-up", "the same without", with_a_set_up),
        "paddle": (f"{TESTS} Paddle tests", "Paddle's launcher", partial(small_tests, framework="paddle")),
        "torch": (f"{TESTS} PyTorch tests", "torchrun", partial(small_tests, framework="torch")),
    }
    rows = []
    for name, (title, peer, prepare) in work.items():
        if arguments.only not in (None, name):
            continue
        if name in BODIES and not importlib.util.find_spec(name):
            print(f"skipped: {name} is not installed")
            continue
        with TemporaryDirectory() as folder:
            seconds = measure.median_seconds(prepare(Path(folder)), arguments.rounds)
        ratio = seconds["peer"] / seconds["ours"]
        rows.append((title, peer, f"{seconds['ours']:.1f}", f"{seconds['peer']:.1f}", f"{ratio:.2f}"))
    measure.print_table(("`ctest -j4` on", "beside", "ours s", "peer's s", "peer's / ours"), rows)


if __name__ == "__main__":
    main()
