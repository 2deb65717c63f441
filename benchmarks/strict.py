"""Strict mode: how often each planted fault is red, how many seeds a missing barrier takes, and what it costs."""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
import planted_calls  # noqa: E402

STRICT, PLAIN = {"GEN_TESTS_STRICT": "1"}, {"GEN_TESTS_STRICT": "0"}
PROGRAMS = ("correct", "never_waited_for", "read_early", "input_written", "output_written")
# In each, the last rank but one has always been 50 ms ahead of the last.
RACE = """
import {framework}
import mmap, os, pathlib, tempfile, time
from kinds import RANK, dist, meet, mine
FIRST, SECOND = (int(os.environ["GEN_TESTS_WORLD_SIZE"]) - n for n in (2, 1))
path = pathlib.Path(tempfile.gettempdir(), "weights")
def test_it():
    meet()
{setup}
    if RANK == FIRST:
        {first}
    if RANK == SECOND:
        time.sleep(0.05)
        {second}
    dist.barrier()
"""
WRITTEN = "    if RANK == 0:\n        path.write_bytes(b'0')\n    dist.barrier()\n"
MAPPED = WRITTEN + "    memory = mmap.mmap(os.open(path, os.O_RDWR), 1)\n    dist.barrier()"
EPOCHS = """    for epoch in range(10):
        dist.all_reduce(mine())
        if RANK == FIRST:
            path.with_name(str(epoch)).touch()"""
RACES = {
    "a file is read before it is written": ("", "path.touch()", "path.read_bytes()"),
    "the same after 300 calls in a loop": (
        "    for _ in range(300):\n        dist.all_reduce(mine())",
        "path.touch()",
        "path.read_bytes()",
    ),
    "the last of ten epochs' files": (EPOCHS, "pass", "path.with_name('9').read_bytes()"),
    "a file is removed before it is read": (WRITTEN, "path.read_bytes()", "path.unlink()"),
    "shared memory is read before it is written": (MAPPED, "memory[0] = 1", "assert memory[0] == 1"),
}


def results(build: Path, settings: dict[str, str]) -> list[dict]:
    subprocess.run(["ctest", "--test-dir", build, "-j4"], env=os.environ | settings, capture_output=True)
    return [json.loads(path.read_text()) for path in sorted(build.glob("GenTests/tests/*/*/result.json"))]


def print_faults(framework: str, rounds: int) -> None:
    modules = {}
    for program in PROGRAMS:
        kinds = planted_calls.kinds_for(framework, program)
        # A failed assertion stops the ranks, so each of those has a test of its own.
        for part in [[kind] for kind in kinds] if program == "read_early" else [kinds]:
            modules[f"test_{program}_{len(modules)}"] = program, planted_calls.module(framework, program, part)
    rows = "".join(f"{name},60,2,{framework}\n" for name in modules)
    files = planted_calls.HELPERS | {f"{name}.py": text for name, (_, text) in modules.items()}
    red: Counter[tuple[str, str, bool]] = Counter()
    with TemporaryDirectory() as folder:
        build = project.configured(Path(folder), f"name,timeout,ranks,framework\n{rows}", files)
        for settings in (STRICT, PLAIN) * rounds:
            for result in results(build, settings):
                failed = [case["id"].partition(".test_")[2] for case in result["cases"] if case["status"] == "failed"]
                red.update((kind, modules[result["name"]][0], settings is STRICT) for kind in failed)

    def cell(kind: str, program: str) -> str:
        is_planted = kind in planted_calls.kinds_for(framework, program)
        return f"{red[kind, program, True]} ({red[kind, program, False]})" if is_planted else ""

    table = [(kind, *(cell(kind, program) for program in PROGRAMS)) for kind in planted_calls.KINDS[framework]]
    measure.print_table((f"{framework}: red of {rounds}, strict (plain)", *PROGRAMS), table)


def print_barriers(framework: str, seeds: int) -> None:
    tests = {f"test_{n}_{ranks}": (title, ranks) for n, title in enumerate(RACES) for ranks in (2, 4)}
    rows = "".join(f"{name},60,{ranks},{framework}\n" for name, (_, ranks) in tests.items())
    files = dict(planted_calls.HELPERS)
    for name, (title, _) in tests.items():
        setup, first, second = RACES[title]
        files[f"{name}.py"] = RACE.format(framework=framework, setup=setup, first=first, second=second)
    marks = {(name, side): "" for name in tests for side in ("strict", "plain")}
    with TemporaryDirectory() as folder:
        build = project.configured(Path(folder), f"name,timeout,ranks,framework\n{rows}", files)
        for seed in range(seeds):
            for side, settings in (("strict", STRICT | {"GEN_TESTS_SEED": str(seed)}), ("plain", PLAIN)):
                for result in results(build, settings):
                    marks[result["name"], side] += "x" if result["status"] == "failed" else "."
    table = []
    for name, (title, ranks) in tests.items():
        strict, plain = marks[name, "strict"], marks[name, "plain"]
        table.append((title, ranks, strict.count("x"), max(map(len, strict.split("x"))) + 1, plain.count("x")))
    measure.print_table((framework, "ranks", f"red of {seeds} seeds", "most seeds until red", "red when plain"), table)


def print_cost(rounds: int) -> None:
    with TemporaryDirectory() as build:
        measure.run(sys.executable, "-m", "gen_tests", "-d", "testlists", cwd=ROOT)
        measure.run("cmake", "-S", ROOT, "-B", build)
        ctest = ("ctest", "--test-dir", build, "-j4")
        sides = {"strict": lambda: measure.run(*ctest, env=STRICT), "plain": lambda: measure.run(*ctest, env=PLAIN)}
        seconds = measure.median_seconds(sides, rounds)
    row = f"{seconds['strict']:.1f}", f"{seconds['plain']:.1f}", f"{seconds['strict'] / seconds['plain']:.2f}"
    measure.print_table(("", "strict s", "plain s", "ratio"), [("testlists/", *row)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["faults", "barriers", "suite"])
    parser.add_argument("--framework", choices=list(planted_calls.KINDS), default="paddle")
    parser.add_argument("--rounds", type=int, help="default: 20 for faults, 12 seeds for barriers, 3 for the suite")
    arguments = parser.parse_args()
    if arguments.part == "faults":
        print_faults(arguments.framework, arguments.rounds or 20)
    elif arguments.part == "barriers":
        print_barriers(arguments.framework, arguments.rounds or 12)
    else:
        print_cost(arguments.rounds or 3)


if __name__ == "__main__":
    main()
