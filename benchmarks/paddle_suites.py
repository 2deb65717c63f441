"""Paddle's own distributed suites, unedited, on simulated GPUs: how many rows really pass.

A pass is real only if the row turns red in a second copy of the tree, in which its worker scripts raise at once. A row
that has no worker script has the assertions of its own module broken instead.
"""

import argparse
import ast
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

import measure
from gen_tests.base.files import write_atomically
from gen_tests.buildtree import paths
from gen_tests.protocol.events import EventLog, OwnRanksEnded, OwnRankStarted

SUITES = ("test/collective", "test/auto_parallel/hybrid_strategy")
SWITCHES = ("WITH_GPU=ON", "WITH_NCCL=ON", "WITH_DGC=ON", "NCCL_VERSION=2804", "CUDA_ARCH_NAME=Volta")
PROJECT = """cmake_minimum_required(VERSION 3.25)
project(paddle_suites NONE)
find_package(GenTests REQUIRED)
set(PADDLE_SOURCE_DIR ${CMAKE_SOURCE_DIR})
""" + "".join(f"add_subdirectory({suite})\n" for suite in SUITES)
# They download data or need HDFS.
NEVER_RUN = re.compile(
    r"test_parallel_dygraph_(pipeline_parallel(_sync_send)?|mnist|se_resnext|sync_batch_norm)"
    r"|test_imperative_auto_mixed_precision_for_eager|test_dist_se_resnext_dgc"
    r"|test_fleet_checkpoint|test_auto_checkpoint\w*|test_hdfs\d"
)
OWN_LAUNCHER, ONE_PROCESS = "a .sh or a launcher of its own", "one process"
# By what a row's module names. The first that matches counts.
FAMILIES = {
    "TestMultipleAccelerators": r"import \(?\s*TestMultipleAccelerators",
    "test_collective_api_base": r"test_collective_api_base",
    "CommunicationTestDistBase": r"CommunicationTestDistBase",
    "test_dist_base": r"test_dist_base",
    OWN_LAUNCHER: r"start_local_trainers|dist_save_load\.py",
    ONE_PROCESS: r"",
}
REAL, EMPTY, SKIPPED, FAILED, NOT_RUN, PENDING = VERDICTS = (
    "really passed", "empty green", "skipped", "failed", "never run", "not measured",
)  # fmt: skip
BREAK = "raise RuntimeError('broken on purpose')"


@dataclass
class Row:
    name: str
    folder: str  # below the tree's top
    family: str
    verdict: str = PENDING
    cause: str = ""
    skipped_cases: int = 0
    seconds: float = 0


class Tree:
    """A configured copy of Paddle's tests."""

    def __init__(self, folder: Path) -> None:
        self.source, self.build = folder / "source", folder / "build"

    def configure(self) -> None:
        measure.run("cmake", "-S", self.source, "-B", self.build, *(f"-D{switch}" for switch in SWITCHES))

    def run(self, row: Row) -> None:
        shutil.rmtree(paths.test_folder(self.build, row.name), ignore_errors=True)
        env = os.environ | {"GEN_TESTS_DEVICE": "simulate"}
        subprocess.run(["ctest", "--test-dir", self.build, "-R", f"^{row.name}$"], env=env, capture_output=True)

    def attempt(self, row: Row) -> Path:
        return Path(paths.test_folder(self.build, row.name), "1")

    def result(self, row: Row) -> dict:
        return json.loads(Path(paths.result_file(self.attempt(row))).read_text())

    def failed_on_purpose(self, row: Row) -> bool:
        result, log = self.result(row), Path(paths.log_file(self.attempt(row), 0)).read_text(errors="replace")
        return result["status"] == "failed" and "broken on purpose" in result["report"] + log

    def worker_scripts(self, row: Row) -> set[str]:
        events = (each.event for each in EventLog(str(self.attempt(row))).read_all())
        names = {event.name for event in events if isinstance(event, OwnRankStarted | OwnRanksEnded)}
        return {name for name in names if name.endswith(".py")}


def prepare(checkout: Path, whole: Tree, broken: Tree) -> list[Row]:
    for folder in ("test", "tools"):
        shutil.copytree(checkout / folder, whole.source / folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    for suite in SUITES:
        measure.run(sys.executable, "-m", "gen_tests", "adopt", whole.source / suite)
    (whole.source / "CMakeLists.txt").write_text(PROJECT)
    shutil.copytree(whole.source, broken.source, dirs_exist_ok=True)
    whole.configure()
    rows = []
    for line in Path(paths.manifest_file(whole.build)).read_text().splitlines():
        if name := (test := json.loads(line)).get("name"):
            folder = Path(test["source"])
            verdict = NOT_RUN if NEVER_RUN.fullmatch(name) else PENDING
            rows.append(Row(name, str(folder.relative_to(whole.source)), family_of(folder / f"{name}.py"), verdict))
    return rows


def family_of(module: Path) -> str:
    if not module.exists():
        return OWN_LAUNCHER
    return next(family for family, pattern in FAMILIES.items() if re.search(pattern, module.read_text()))


class AssertionBreaker(ast.NodeTransformer):
    def visit(self, node: ast.AST) -> ast.AST:
        call = node.value if isinstance(node, ast.Expr) else None
        if isinstance(node, ast.With):
            call = node.items[0].context_expr
        if isinstance(node, ast.Assert) or (isinstance(call, ast.Call) and "assert" in ast.unparse(call.func)):
            return ast.parse(BREAK).body[0]
        return self.generic_visit(node)


def break_row(row: Row, whole: Tree, broken: Tree) -> None:
    scripts = whole.worker_scripts(row)
    for script in scripts:
        for path in (whole.source / "test").rglob(script):
            text = f"if __name__ == '__main__': {BREAK}\n{path.read_text()}"
            (broken.source / path.relative_to(whole.source)).write_text(text)
    module = Path(row.folder, f"{row.name}.py")
    if not scripts and (whole.source / module).exists():
        tree = AssertionBreaker().visit(ast.parse((whole.source / module).read_text()))
        (broken.source / module).write_text(ast.unparse(tree))


def measure_row(row: Row, whole: Tree, broken: Tree) -> None:
    whole.run(row)
    result = whole.result(row)
    skips = [case["text"] for case in result["cases"] if case["status"] == "skipped"]
    row.verdict = {"passed": EMPTY, "skipped": SKIPPED}.get(result["status"], FAILED)
    row.cause = result["cause"] or "; ".join(dict.fromkeys(skips))
    row.skipped_cases, row.seconds = len(skips), result.get("seconds", 0)
    if row.verdict == EMPTY:
        break_row(row, whole, broken)
        broken.run(row)
        if broken.failed_on_purpose(row):
            row.verdict = REAL


def print_figures(rows: list[Row]) -> None:
    causes = [(row.name, row.verdict, row.cause[:200]) for row in rows if row.cause or row.verdict == EMPTY]
    measure.print_table(("row", "verdict", "cause, or why some cases skipped"), causes)
    fleet = [row for row in rows if row.folder.endswith("fleet")]
    groups = {family: [row for row in rows if row.family == family] for family in FAMILIES} | {
        "all": rows,
        "fleet": fleet,
    }
    counts = {title: Counter(row.verdict for row in group) for title, group in groups.items()}
    lines = [(title, count.total(), *(count[verdict] for verdict in VERDICTS)) for title, count in counts.items()]
    measure.print_table(("family", "rows", *VERDICTS), lines)
    partial = sum(row.verdict == REAL and row.skipped_cases > 0 for row in rows)
    print(f"\n{partial} of the rows that really passed skipped some of their cases.")


def leave_the_network() -> None:
    """These tests listen on every interface, and some would download. So they get a namespace with only loopback."""
    if os.environ.get("PADDLE_SUITES_ISOLATED") != "1":
        as_root = ["--map-root-user"] if os.geteuid() else []
        command = ["unshare", "--net", *as_root, sys.executable, *sys.argv]
        sys.exit(subprocess.run(command, env=os.environ | {"PADDLE_SUITES_ISOLATED": "1"}).returncode)
    measure.run("ip", "link", "set", "lo", "up")
    listing = json.loads(measure.run("ip", "-json", "link", "show", "up"))
    if [link["ifname"] for link in listing] != ["lo"]:
        sys.exit("there is more than loopback here; unset PADDLE_SUITES_ISOLATED")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="Paddle's repository, which is only read")
    parser.add_argument("work", type=Path, help="a folder for the copies and results; a second run goes on from them")
    parser.add_argument("-R", dest="only", metavar="REGEX", help="measure the rows that match, also if that is again")
    parser.add_argument("--most", type=int, metavar="N", help="stop after this many rows")
    arguments = parser.parse_args()
    if not all((arguments.checkout / suite / "testslist.csv").is_file() for suite in SUITES):
        parser.error(f"{arguments.checkout} is no checkout of Paddle: it needs the lists of {' and '.join(SUITES)}")
    leave_the_network()
    work = arguments.work.resolve()
    whole, broken, kept = Tree(work / "whole"), Tree(work / "broken"), work / "rows.json"
    if kept.exists():
        rows = [Row(**fields) for fields in json.loads(kept.read_text())]
    else:
        rows = prepare(arguments.checkout, whole, broken)
    if arguments.only:
        chosen = [row for row in rows if row.verdict != NOT_RUN and re.search(arguments.only, row.name)]
    else:
        chosen = [row for row in rows if row.verdict == PENDING]
    whole.configure()
    broken.configure()
    for row in chosen[: arguments.most]:
        measure_row(row, whole, broken)
        write_atomically({str(kept): json.dumps([asdict(each) for each in rows], indent=1).encode()})
        print(f"{row.name}: {row.verdict}, {row.seconds:.0f} s {row.cause[:200]}", file=sys.stderr)
    print_figures(rows)


if __name__ == "__main__":
    main()
