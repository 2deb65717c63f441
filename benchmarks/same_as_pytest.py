"""Whether rows run the same cases as plain pytest, with the same outcomes and as fast, on a project that is not ours.

    python benchmarks/same_as_pytest.py CHECKOUT [FOLDER] [--holding REGEX] [--framework torch]

Each test_*.py in CHECKOUT/FOLDER (default: tests) becomes a row, in a copy of the checkout. pytest is run as a row is:
on one module at a time, in the module's folder. It takes half of the modules before ctest and half after, so that a
change in the machine's speed meets both. The project and what its tests need must be importable.
"""

import argparse
import collections
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import measure

# A plugin for the plain run. A case's worst report is its outcome, and an expected failure is a pass.
RECORDER = """
import json, os
outcomes = {}
def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome
def pytest_runtest_logreport(report):
    outcome = "passed" if report.when == "call" and hasattr(report, "wasxfail") else report.outcome
    if report.when == "call" or not report.passed:
        known = outcomes.get(report.nodeid, "skipped")
        outcomes[report.nodeid] = min(known, outcome, key=["failed", "passed", "skipped"].index)
def pytest_unconfigure():
    with open(os.environ["OUTCOMES"], "w") as file:
        json.dump(outcomes, file)
"""


class Run(NamedTuple):
    outcomes: dict[str, str]
    seconds: float
    remarks: dict[str, str]  # by case


def seconds_of(*command, **options):
    started = time.perf_counter()
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    return time.perf_counter() - started


def under_pytest(module, scratch):
    (scratch / "outcome_recorder.py").write_text(RECORDER)
    (recorded := scratch / "outcomes.json").write_text("{}")
    path = os.pathsep.join(filter(None, [str(scratch), os.environ.get("PYTHONPATH")]))
    env = os.environ | {"PYTHONPATH": path, "OUTCOMES": str(recorded)}
    seconds = seconds_of(
        sys.executable, "-m", "pytest", "-p", "outcome_recorder", module.name, cwd=module.parent, env=env
    )
    outcomes = {}
    for nodeid, outcome in json.loads(recorded.read_text()).items():
        name, bracket, parameters = nodeid.partition("[")
        file, *inside = name.split("::")
        outcomes[".".join([Path(file).stem, *inside]) + bracket + parameters] = outcome
    return Run(outcomes, seconds, {})


def as_rows(modules, project, build, framework):
    """In one run of ctest, one row at a time. Returns each module's run by its name, and the time of the whole."""
    lines = ["cmake_minimum_required(VERSION 3.25)", "project(peer NONE)", "find_package(GenTests REQUIRED)"]
    for folder in sorted({module.parent for module in modules}):
        rows = "".join(f"{module.stem},900,{framework}\n" for module in modules if module.parent == folder)
        (folder / "testslist.csv").write_text(f"name,timeout,framework\n{rows}")
        lines.append(f'gen_tests_add("{folder}/testslist.csv")')
    (project / "CMakeLists.txt").write_text("\n".join(lines))
    measure.run("cmake", "-S", project, "-B", build)
    seconds, runs = seconds_of("ctest", "--test-dir", build), {}
    for result in (json.loads(path.read_text()) for path in build.glob("GenTests/tests/*/*/result.json")):
        if result["status"] not in ("passed", "skipped"):
            print(f"row {result['name']} {result['status']}: {result['cause'][:300]}")
        outcomes, texts = ({case["id"]: case[field] for case in result["cases"]} for field in ("status", "text"))
        runs[result["name"]] = Run(outcomes, result["seconds"], texts)
    return runs, seconds


def print_differences(plain, ours):
    """Returns how many there are."""
    names = sorted(plain.outcomes.keys() | ours.outcomes.keys())
    different = [name for name in names if plain.outcomes.get(name) != ours.outcomes.get(name)]
    for name in different:
        theirs, own = plain.outcomes.get(name, "absent"), ours.outcomes.get(name, "absent")
        print(f"{name}: pytest {theirs}, ours {own} {ours.remarks.get(name, '')[-300:]}")
    return len(different)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("folder", nargs="?", default="tests")
    parser.add_argument("--holding", metavar="REGEX", default="", help="only the modules whose path or text matches")
    parser.add_argument("--framework", default="", help="the rows' cell of that name")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch, build = Path(temporary, "plain"), Path(temporary, "build")
        scratch.mkdir()
        project = shutil.copytree(arguments.checkout, Path(temporary, "project"), ignore=shutil.ignore_patterns(".git"))
        modules = sorted((project / arguments.folder).rglob("test_*.py"))
        modules = [each for each in modules if re.search(arguments.holding, f"{each}\n{each.read_text()}")]
        plain = {module.stem: under_pytest(module, scratch) for module in modules[::2]}
        ours, our_seconds = as_rows(modules, project, build, arguments.framework)
        plain |= {module.stem: under_pytest(module, scratch) for module in modules[1::2]}
    different = 0
    for name in sorted(plain):
        print(f"{name}: pytest {plain[name].seconds:.1f} s, ours {ours[name].seconds:.1f} s")
        different += print_differences(plain[name], ours[name])
    counts = collections.Counter(outcome for run in plain.values() for outcome in run.outcomes.values())
    plain_seconds = sum(run.seconds for run in plain.values())
    if not counts:
        sys.exit("pytest found no case")
    print(f"{len(modules)} modules; pytest: {counts.total()} cases, {dict(counts)}; {different} of ours differ")
    print(f"pytest {plain_seconds:.0f} s, ours {our_seconds:.0f} s: {our_seconds / plain_seconds:.2f} times as long")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
