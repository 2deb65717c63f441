"""What the benchmarks share: timing that is fair to both sides, and a table."""

import compileall
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence

import gen_tests

# The python, cmake and ctest of this environment, whether or not it is activated.
os.environ["PATH"] = f"{os.path.dirname(sys.executable)}{os.pathsep}{os.environ['PATH']}"
# As pip does when it installs; a checkout under PYTHONDONTWRITEBYTECODE would compile at every start.
compileall.compile_dir(gen_tests.__path__[0], quiet=1)


def median_seconds(contestants: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Time the contestants in turn, so that a change in the machine's load meets them all."""
    samples: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            started = time.perf_counter()
            contestant()
            samples[name].append(time.perf_counter() - started)
    return {name: statistics.median(times) for name, times in samples.items()}


def run(*command: object, cwd: object = None, env: Mapping[str, str] | None = None) -> str:
    """Run a command that must succeed, and return its output."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=cwd and str(cwd), env={**os.environ, **(env or {})}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def bare_python_start() -> None:
    run(sys.executable, "-c", "pass")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |")
