"""The slowest of 8 shards, beside `ctest -I` striding, on real lists' rows with made-up, skewed durations."""

import argparse
import json
import random
import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project
from gen_tests.buildtree import history
from gen_tests.resources.devices import need_of
from gen_tests.schedule.shards import device_weight
from gen_tests.testlist import read_list

SHARDS = 8
SEEDS = range(10)


def shapes(paths: list[Path]) -> dict[str, tuple[int, str]]:
    """Each test's timeout and run type, in the lists' order."""
    rows = [row for path in paths for row in read_list(path, require_files=False).rows]
    return {row.name: (row.timeout[-1].seconds if row.timeout else 120, row.run_type) for row in rows}


def selected(build: Path, *words: str, env: dict[str, str] | None = None) -> list[str]:
    listing = measure.run("ctest", "--show-only=json-v1", *words, cwd=build, env=env)
    return [test["name"] for test in json.loads(listing)["tests"]]


def compare(folder: Path, title: str, tests: dict[str, tuple[int, str]]) -> tuple[object, ...]:
    rows = [f"{name},{timeout},{run_type}" for name, (timeout, run_type) in tests.items()]
    files = {f"{name}.py": project.EMPTY_TEST for name in tests}
    build = project.configured(folder, "\n".join(["name,timeout,run_type", *rows]), files)
    devices = {name: device_weight(need_of("", 0, [f"RUN_TYPE={kind}"], False)) for name, (_, kind) in tests.items()}

    def ours(history_file: object) -> list[list[str]]:
        envs = [{"GEN_TESTS_SHARD": f"{n + 1}/{SHARDS}", "GEN_TESTS_HISTORY": str(history_file)} for n in range(SHARDS)]
        return [selected(build, env=env) for env in envs]

    strided, by_timeouts = [selected(build, "-I", f"{n + 1},,{SHARDS}") for n in range(SHARDS)], ours("")
    excesses: list[list[float]] = [[], [], []]
    for seed in SEEDS:
        draw = random.Random(seed)
        seconds = {name: timeout * min(draw.lognormvariate(-1.6, 0.9), 1) for name, (timeout, _) in tests.items()}
        history_file = folder / f"history-{seed}.jsonl"
        history.merge_into(history_file, [history.Entry(name, "run", 0, "passed", seconds[name]) for name in tests])
        work = {name: seconds[name] * devices[name] for name in tests}
        bound = max(sum(work.values()) / SHARDS, *work.values())
        for excess, parts in zip(excesses, (strided, by_timeouts, ours(history_file)), strict=True):
            if sorted(name for part in parts for name in part) != sorted(tests):
                raise SystemExit(f"{title}: the parts are not disjoint and complete")
            excess.append(max(sum(work[name] for name in part) for part in parts) / bound - 1)
    figures = [f"+{statistics.median(excess):.1%} (+{max(excess):.1%})" for excess in excesses]
    return title, len(tests), *figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path, nargs="+", help="Paddle's testslist.csv files")
    lists = parser.parse_args().lists
    suites = {path.resolve().parent.name: shapes([path]) for path in lists} | {"all together": shapes(lists)}
    with TemporaryDirectory() as folder:
        measure.print_table(
            ("list", "tests", "`ctest -I`", "ours by timeouts", "ours with history"),
            [compare(Path(folder, title), title, tests) for title, tests in suites.items() if len(tests) > SHARDS],
        )


if __name__ == "__main__":
    main()
