"""Generation and --check beside Paddle's generator, in time and memory."""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
from gen_tests.model import LIST_NAME, PADDLE_COLUMNS
from gen_tests.testlist import read_list

OURS = [sys.executable, "-m", "gen_tests"]
# With more of these, Paddle's generator runs out of ports at 100,000 rows.
ROWS_PER_SHELL_TEST = 250


def write_suite(folder: Path, rows: int) -> None:
    folder.mkdir()
    lines = [",".join(PADDLE_COLUMNS)]
    for index in range(rows):
        launcher = "test_runner.py" if index % ROWS_PER_SHELL_TEST else "run.sh"
        guards = ("linux,gpu;rocm", ",", "linux,gpu")[index % 3]
        envs = "PYTHONPATH=..;http_proxy=;https_proxy="
        lines.append(f"test_{index},{guards},{100 + index % 300},DIST,{launcher},2,,{envs},{'WITH_NCCL' * (index % 2)}")
        (folder / f"test_{index}.py").touch()
    (folder / "run.sh").touch()
    (folder / LIST_NAME).write_text("\n".join(lines) + "\n")


def compare(top: Path, rows: int, peer: Path, rounds: int) -> list[tuple[object, ...]]:
    peaks: dict[str, float] = {}

    def run(name: str, folder: Path, command: list[object]) -> None:
        if name.endswith("generate"):
            (folder / "CMakeLists.txt").unlink(missing_ok=True)
        process = subprocess.Popen(list(map(str, command)), cwd=folder, stdout=subprocess.DEVNULL)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            sys.exit(f"{name} failed at {rows} rows")
        peaks[name] = usage.ru_maxrss / 1024

    ours, theirs = top / f"ours-{rows}", top / f"theirs-{rows}"
    write_suite(ours, rows)
    write_suite(theirs, rows)
    commands = {
        "our generate": (ours, OURS),
        "their generate": (theirs, [sys.executable, peer, "-d", ".", "-i", "."]),
        "our check": (ours, [*OURS, "--check"]),
        "their check": (theirs, [sys.executable, peer, "-d", ".", "-o", "true"]),
    }
    seconds = measure.median_seconds({name: partial(run, name, *command) for name, command in commands.items()}, rounds)
    table = []
    for task in ("generate", "check"):
        us, them = f"our {task}", f"their {task}"
        ratio = seconds[us] / seconds[them]
        times = f"{seconds[us]:.3f}", f"{seconds[them]:.3f}", f"{ratio:.2f}x"
        table.append((f"{rows:,}", task, *times, f"{peaks[us]:.0f}", f"{peaks[them]:.0f}"))
    return table


def check_real_list(top: Path, path: Path) -> None:
    folder = top / "real" / "a" / "b"  # deep enough for its launchers' ../..
    folder.mkdir(parents=True)
    rows = read_list(Path(shutil.copy(path, folder / LIST_NAME)), require_files=False).rows
    for name in {f"{row.name}.py" for row in rows} | {row.launcher for row in rows if row.launcher}:
        if not (folder / name).resolve().is_relative_to(top.resolve()):
            sys.exit(f"the launcher {name} lies too far above its list")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    measure.run(*OURS, cwd=folder)
    contestants = {"check": partial(measure.run, *OURS, "--check", cwd=folder), "bare": measure.bare_python_start}
    seconds = measure.median_seconds(contestants, 31)
    starts = seconds["check"] / seconds["bare"]
    figures = f"{seconds['check'] * 1000:.0f}", f"{seconds['bare'] * 1000:.1f}", f"{starts:.1f}"
    measure.print_table(("real list's rows", "--check ms", "bare start ms", "starts"), [(len(rows), *figures)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", type=Path, help="Paddle's tools/gen_ut_cmakelists.py")
    parser.add_argument("real_list", type=Path, help="one of Paddle's testslist.csv")
    parser.add_argument("--rows", type=int, nargs="+", default=[100, 10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    peer = arguments.peer.resolve()
    with TemporaryDirectory() as folder:
        table = [line for rows in arguments.rows for line in compare(Path(folder), rows, peer, arguments.rounds)]
        header = ("rows", "task", "ours s", "Paddle's s", "ours / Paddle's", "ours MiB", "Paddle's MiB")
        measure.print_table(header, table)
        check_real_list(Path(folder), arguments.real_list)


if __name__ == "__main__":
    main()
