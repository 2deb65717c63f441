"""The check of calls: how soon each mistake is named, what a call costs, and what `./dev run` pays for it."""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

ROOT = Path(__file__).resolve().parents[1]
INPUTS = ROOT / "tests" / "calls" / "inputs"
SUITES = {"paddle": "disagreeing", "torch": "disagreeing_torch"}
# Those of tests/calls/inputs/*/mistakes.py in which the framework makes the calls.
FRAMEWORKS_OWN = {
    "paddle": ("after_a_forward", "one_more_batch", "own_group_only", "one_more_micro_batch"),
    "torch": (
        *("functional_reduction", "functional_crossed", "compiled", "coalesced", "dtensor_on_one_rank"),
        *("ddp_one_more_batch", "ddp_in_its_own_group", "fsdp_one_more_batch", "after_monitored_barrier"),
        "own_group_only",
    ),
}
MAKING = {
    "paddle": "from mistakes import TestMistake, os\nos.environ['MISTAKE'] = '{}'\n",
    "torch": "import mistakes\ndef test_it(): mistakes.make(mistakes.{})\n",
}
ON, OFF = {}, {"GEN_TESTS_CHECK_CALLS": "0"}
DETAIL = OFF | {"TORCH_DISTRIBUTED_DEBUG": "DETAIL"}
# Ours, and DETAIL's.
DIAGNOSIS = r"\Agen_tests: (the ranks|deadlock|rank \d waits for)|Detected mismatch between collectives"
# Notes the time of the module's import, and of each call.
STAMPING = """
import os, time
from gen_tests.calls.recorder import Recorder
def stamp(line, number):
    with open(os.path.join(os.environ["STAMPS"], __name__), "a") as file:
        print(line, number, time.time(), file=file)
def issue(recorder, group, signature, place, *rest, stock=Recorder.issue):
    call = stock(recorder, group, signature, place, *rest)
    stamp(place.line, call[2])
    return call
Recorder.issue = issue
stamp(0, 0)
"""
CALLS = """import statistics, time
import {framework} as framework
import {framework}.distributed as dist
dist.{initialisation}
data, samples = framework.ones([4]), []
for _ in range(2000):
    started, cpu = time.perf_counter(), time.thread_time()
    dist.all_reduce(data, dist.ReduceOp.MAX)
    samples.append((time.perf_counter() - started, time.thread_time() - cpu))
print("seconds", *map(statistics.median, zip(*samples)))
"""
INITIALISATION = {"paddle": "init_parallel_env()", "torch": 'init_process_group("gloo")'}


def suite_of(framework: str) -> dict[str, str]:
    modules = {path.name: path.read_text() for path in (INPUTS / SUITES[framework]).glob("test_*.py")}
    del modules["test_slow_rank.py"]
    modules |= {f"test_{framework}_{name}.py": MAKING[framework].format(name) for name in FRAMEWORKS_OWN[framework]}
    helpers = {path.name: path.read_text() for path in (INPUTS / framework).glob("[!t]*.py")}
    return helpers | {name: text + STAMPING for name, text in modules.items()}


def seconds_to_name(path: Path, stamps: Path) -> float:
    """From the last of the calls in question, or else from the import, until the result was stored."""
    ranks = json.loads(path.read_text())["calls"]["ranks"]
    marked = {(call["line"], call["number"]) for rank in ranks for call in rank["calls"] if call["marked"]}
    times = [line.split() for line in stamps.read_text().splitlines()]
    return path.stat().st_mtime - max(float(t) for line, n, t in times if (int(line), int(n)) in {*marked, (0, 0)})


def endings(framework: str, settings: dict[str, str], timeout: int) -> dict[str, str]:
    files = suite_of(framework)
    names = sorted(name.removesuffix(".py") for name in files if name.startswith("test_"))
    rows = "".join(f"{name},{timeout},2,{framework}\n" for name in names)
    found = {}
    with TemporaryDirectory() as folder:
        build = project.configured(Path(folder), f"name,timeout,ranks,framework\n{rows}", files)
        env = os.environ | settings | {"STAMPS": folder}
        subprocess.run(["ctest", "--test-dir", build], env=env, capture_output=True)
        for name in names:
            (path,) = build.glob(f"GenTests/tests/{name}/*/result.json")
            result = json.loads(path.read_text())
            if not re.search(DIAGNOSIS, f"gen_tests: {result['report']}"):
                found[name] = result["status"].replace("failed", "backend's error")
            else:
                found[name] = f"{seconds_to_name(path, Path(folder, name)):.1f} s" if settings is ON else "named"
    return found


def print_diagnoses(framework: str, timeout: int) -> None:
    sides = {"named after": ON, "without the check": OFF} | ({"DETAIL": DETAIL} if framework == "torch" else {})
    found = [endings(framework, settings, timeout) for settings in sides.values()]
    measure.print_table((framework, *sides), [(name, *(side[name] for side in found)) for name in found[0]])


def print_cost_of_a_call(framework: str, rounds: int) -> None:
    sides = {"without": OFF, "with the check": ON} | ({"DETAIL": DETAIL} if framework == "torch" else {})
    samples: dict[str, list[list[str]]] = {title: [] for title in sides}
    with TemporaryDirectory() as folder:
        script = Path(folder, "calls.py")
        script.write_text(CALLS.format(framework=framework, initialisation=INITIALISATION[framework]))
        command = [sys.executable, "-m", "gen_tests", "launch", "--framework", framework, script]
        for _ in range(rounds):
            for title, settings in sides.items():
                samples[title] += map(str.split, re.findall(r"seconds (.*)", measure.run(*command, env=settings)))
    medians = {
        title: [statistics.median(map(float, column)) * 1e6 for column in zip(*each, strict=True)]
        for title, each in samples.items()
    }
    bare = medians["without"][1]
    rows = [(title, f"{wall:.0f}", f"{cpu:.0f}", f"{cpu - bare:+.0f}") for title, (wall, cpu) in medians.items()]
    measure.print_table((framework, "wall µs", "CPU µs", "added CPU µs"), rows)


def print_cost_of_the_suite(rounds: int) -> None:
    with TemporaryDirectory() as build:
        measure.run(sys.executable, "-m", "gen_tests", "-d", "testlists", cwd=ROOT)
        measure.run("cmake", "-S", ROOT, "-B", build)
        ctest = ("ctest", "--test-dir", build, "-L", "DIST", "-j4")
        sides = {"on": lambda: measure.run(*ctest, env=ON), "off": lambda: measure.run(*ctest, env=OFF)}
        seconds = measure.median_seconds(sides, rounds)
    added = seconds["on"] / seconds["off"] - 1
    row = f"{seconds['on']:.1f}", f"{seconds['off']:.1f}", f"{added:+.1%}"
    measure.print_table(("", "with the check s", "without s", "added"), [("`./dev run`'s tests", *row)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["mistakes", "call", "suite"])
    parser.add_argument("--framework", choices=list(SUITES), default="paddle")
    parser.add_argument("--timeout", type=int, default=15, help="of each mistake's test, in seconds")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.part == "mistakes":
        print_diagnoses(arguments.framework, arguments.timeout)
    elif arguments.part == "call":
        print_cost_of_a_call(arguments.framework, arguments.rounds)
    else:
        print_cost_of_the_suite(arguments.rounds)


if __name__ == "__main__":
    main()
