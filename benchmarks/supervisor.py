"""What one empty test costs under the supervisor, in bare Python starts."""

import argparse
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=50, help="in each run of ctest")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    tests = arguments.tests
    with TemporaryDirectory() as folder:
        testlist = f"name,matrix\ntest_empty,copy={'|'.join(map(str, range(tests)))}\n"
        build = project.configured(Path(folder), testlist, {"test_empty.py": project.EMPTY_TEST})
        peer = Path(folder, "peer")
        peer.mkdir()
        (peer / "test_empty.py").write_text(project.EMPTY_TEST)
        lines = [f'add_test(test{index} "{sys.executable}" -m unittest test_empty)' for index in range(tests)]
        (peer / "CTestTestfile.cmake").write_text("\n".join(lines))
        builds = {"under ctest, supervised": build, "under ctest, `python -m unittest`": peer}
        runs = {name: partial(measure.run, "ctest", "--no-tests=error", cwd=path) for name, path in builds.items()}
        runs["bare Python start"] = lambda: [measure.bare_python_start() for _ in range(tests)]
        seconds = measure.median_seconds(runs, arguments.rounds)
    starts = {name: each / seconds["bare Python start"] for name, each in seconds.items()}
    measure.print_table(
        ("an empty test", "ms", "bare starts"),
        [(name, f"{seconds[name] / tests * 1000:.1f}", f"{starts[name]:.1f}") for name in runs],
    )


if __name__ == "__main__":
    main()
