"""The report of a real run of many tests, and its page in Chromium, beside the same for 10 tests."""

import argparse
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

import measure
import project

FEW = 10
MOST_IN_A_ROW = 1000
ONE_IN_A_HUNDRED_FAILS = """import os, unittest
class Sometimes(unittest.TestCase):
    def test_it(self): self.assertNotEqual(int(os.environ["GEN_TESTS_MATRIX_N"]) % 100, 7)
"""
AFTER_THE_NEXT_PAINT = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def finished_run(folder: Path, tests: int) -> Path:
    counts = {f"test_row{row}": min(left, MOST_IN_A_ROW) for row, left in enumerate(range(tests, 0, -MOST_IN_A_ROW))}
    rows = [f"{name},n={'|'.join(map(str, range(count)))}" for name, count in counts.items()]
    files = {f"{name}.py": ONE_IN_A_HUNDRED_FAILS for name in counts}
    build = project.configured(folder, "\n".join(["name,matrix", *rows]), files)
    subprocess.run(["ctest", "-Q", "-j4"], cwd=build, check=False)
    return build


def write_report(build: Path, tests: int) -> None:
    command = [sys.executable, "-m", "gen_tests", "report", ".", "--html", "report.html", "--junit", "junit.xml"]
    summary = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False).stdout
    if not summary.startswith(f"{tests} tests"):
        sys.exit(f"the report does not have {tests} tests:\n{summary}")


def open_page(page: Page, build: Path) -> None:
    page.goto((build / "report.html").as_uri())
    page.evaluate(AFTER_THE_NEXT_PAINT)


def filter_table(page: Page) -> None:
    page.fill("input[type=search]", "row0")
    page.evaluate(AFTER_THE_NEXT_PAINT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=10_000, help="all are run first, which takes most of the time")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.tests <= FEW:
        parser.error(f"--tests must be more than {FEW}")
    sizes = FEW, arguments.tests
    with TemporaryDirectory() as folder:
        builds = {tests: finished_run(Path(folder, str(tests)), tests) for tests in sizes}
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            steps = {}
            for tests, build in builds.items():
                steps[f"report --html --junit {tests}"] = partial(write_report, build, tests)
                steps[f"open the page {tests}"] = partial(open_page, page, build)
                steps[f"filter the table {tests}"] = partial(filter_table, page)
            seconds = measure.median_seconds(steps, arguments.rounds)
    table = []
    for step in dict.fromkeys(name.rpartition(" ")[0] for name in steps):
        small, large = (seconds[f"{step} {tests}"] for tests in sizes)
        table.append((step, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}x"))
    measure.print_table(("", *(f"{tests:,} tests s" for tests in sizes), "ratio"), table)


if __name__ == "__main__":
    main()
