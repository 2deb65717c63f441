"""Trees of thousands of tests, in one list and in 200, beside the same tests written with plain add_test."""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cmake
import measure
from project import EMPTY_TEST

# The programs themselves: pip's wrappers would add a Python start to both sides.
CMAKE, CTEST = (Path(cmake.CMAKE_BIN_DIR, name) for name in ("cmake", "ctest"))
TOP = "cmake_minimum_required(VERSION 3.25)\nproject(benchmark NONE)\n"
MANY_LISTS = 200
ONE_TEST = "test_77"
RUNS_OF_HISTORY = 20
# Handing out devices is the most work, so the machine is said to have some.
WITH_GPUS = {"GEN_TESTS_GPUS": "0,1,2,3"}
Contestants = dict[str, Callable[[], object]]


class Tree:
    """The same tests in `ours` and in `plain`, which share their files."""

    def __init__(self, folder: Path, rows: int, lists: int) -> None:
        self.rows, self.lists = rows, lists
        self.source, self.plain_source = folder / "source", folder / "plain source"
        self.build, self.plain_build = folder / "build", folder / "plain build"
        ours, plain = [TOP, "find_package(GenTests REQUIRED)"], [TOP, "enable_testing()"]
        for number in range(lists):
            suite = self.source / f"suite_{number}"
            suite.mkdir(parents=True)
            lines = ["name,os,timeout,run_type,envs"]
            for index in range(number, rows, lists):
                name, seconds = f"test_{index}", 100 + index % 300
                (suite / f"{name}.py").write_text(EMPTY_TEST)
                lines.append(f"{name},linux;apple,{seconds},DIST,PYTHONPATH=..;http_proxy=")
                plain += [
                    f'add_test(NAME {name} COMMAND "{sys.executable}" "{suite / name}.py")',
                    f"set_tests_properties({name} PROPERTIES TIMEOUT {seconds} LABELS RUN_TYPE=DIST "
                    'ENVIRONMENT "PYTHONPATH=..;http_proxy=")',
                ]
            (suite / "testslist.csv").write_text("\n".join(lines) + "\n")
            ours.append(f"gen_tests_add({suite.name}/testslist.csv)")
        (self.source / "CMakeLists.txt").write_text("\n".join(ours))
        self.plain_source.mkdir()
        (self.plain_source / "CMakeLists.txt").write_text("\n".join(plain))

    def configure(self, is_plain: bool = False, is_fresh: bool = True) -> None:
        source, build = (self.plain_source, self.plain_build) if is_plain else (self.source, self.build)
        if is_fresh:
            shutil.rmtree(build, ignore_errors=True)
        measure.run(CMAKE, "-S", source, "-B", build)

    def ctest(self, *arguments: str, is_plain: bool = False) -> None:
        build = self.plain_build if is_plain else self.build
        measure.run(CTEST, "--test-dir", build, "--no-tests=error", *arguments, env=WITH_GPUS)

    def write_history(self) -> None:
        entries = [
            [f"test_{n}", f"run{run}", run, "passed", 1.5] for run in range(RUNS_OF_HISTORY) for n in range(self.rows)
        ]
        lines = map(json.dumps, [{"gen_tests_history": 1}, *entries])
        (self.build / "GenTests/history.jsonl").write_text("\n".join(lines))


def configuring(trees: list[Tree], rounds: int) -> Iterator[tuple[object, ...]]:
    contestants: Contestants = {}
    for index, tree in enumerate(trees):
        contestants[f"plain {index}"] = partial(tree.configure, is_plain=True)
        contestants[f"fresh {index}"] = tree.configure
        contestants[f"again {index}"] = partial(tree.configure, is_fresh=False)
    seconds = measure.median_seconds(contestants, rounds)
    for index, tree in enumerate(trees):
        for kind, work in (("fresh", "configure"), ("again", "configure, nothing changed")):
            if tree.lists == 1:
                yield line(tree, work, seconds[f"{kind} {index}"], "plain", seconds[f"plain {index}"])
            else:
                yield line(tree, work, seconds[f"{kind} {index}"], "one list", seconds[f"{kind} {index - 1}"])


def running(trees: list[Tree], rounds: int) -> Iterator[tuple[object, ...]]:
    for tree in trees:
        tree.write_history()
        for arguments in (["-R", f"^{ONE_TEST}$"], ["-N"], ["--show-only=json-v1"]):
            sides = {side: partial(tree.ctest, *arguments, is_plain=side == "plain") for side in ("ours", "plain")}
            seconds = measure.median_seconds(sides, rounds)
            yield line(tree, f"ctest {arguments[0]}", seconds["ours"], "plain", seconds["plain"])


def one_test(trees: list[Tree], rounds: int) -> Iterator[tuple[object, ...]]:
    """Without ctest, whose own start would hide the difference."""
    command = (sys.executable, "-m", "gen_tests.run")
    runs = {str(index): partial(measure.run, *command, tree.build, ONE_TEST) for index, tree in enumerate(trees)}
    seconds = measure.median_seconds(runs, 5 * rounds)
    for index, tree in enumerate(trees):
        yield line(tree, "one empty test", seconds[str(index)], "the first tree", seconds["0"])


def asking_why(trees: list[Tree], rounds: int) -> Iterator[tuple[object, ...]]:
    """Beside asking CTest whether it has the test."""
    for tree in trees:
        why = partial(measure.run, sys.executable, "-m", "gen_tests", "why", ONE_TEST, "--build", tree.build)
        listing = partial(tree.ctest, "-N", "-R", f"^{ONE_TEST}$", is_plain=True)
        seconds = measure.median_seconds({"ours": why, "plain": listing}, rounds)
        yield line(tree, "why", seconds["ours"], "plain `ctest -N -R`", seconds["plain"])


def line(tree: Tree, work: str, ours: float, peer: str, theirs: float) -> tuple[object, ...]:
    return work, f"{tree.rows:,}", tree.lists, f"{ours:.2f}", peer, f"{theirs:.2f}", f"{ours / theirs:.2f}x"


PARTS = {"configure": configuring, "ctest": running, "test": one_test, "why": asking_why}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{cmake.CMAKE_BIN_DIR}{os.pathsep}{os.environ['PATH']}"
    with TemporaryDirectory() as top:
        shapes = [(rows, lists) for rows in arguments.rows for lists in (1, MANY_LISTS)]
        trees = [Tree(Path(top, f"{rows}-{lists}"), rows, lists) for rows, lists in shapes]
        for tree in trees:
            tree.configure()
            tree.configure(is_plain=True)
        table = [each for part in arguments.parts for each in PARTS[part](trees, arguments.rounds)]
    measure.print_table(("work", "rows", "lists", "ours s", "beside", "its s", "ratio"), table)


if __name__ == "__main__":
    main()
