"""Where things lie in a build tree. Plain strings, since every test would pay for importing pathlib."""

from __future__ import annotations

import os
import re

from gen_tests.base.files import PathLike

RESULT_NAME = "result.json"
LAUNCH_PREFIX = "launch-"
_LONGEST_FOLDER_NAME = 180


def state_folder(build: PathLike) -> str:
    return os.path.join(build, "GenTests")


def manifest_file(build: PathLike) -> str:
    return os.path.join(state_folder(build), "tests.jsonl")


def evaluated_folder(build: PathLike) -> str:
    """The values that CMake works out last: generator expressions, and the paths of programs."""
    return os.path.join(state_folder(build), "evaluated")


def history_file(build: PathLike) -> str:
    return os.path.join(state_folder(build), "history.jsonl")


def last_run_file(build: PathLike) -> str:
    return os.path.join(state_folder(build), "last-run.json")


def not_started_file(build: PathLike) -> str:
    """start.cmake leaves it, with the reason, when ctest could not start its tests."""
    return os.path.join(state_folder(build), "not-started.txt")


def plain_tests_mark(build: PathLike) -> str:
    """Configuring makes it if the tree may have tests that are not under our macros."""
    return os.path.join(state_folder(build), "has-plain-tests")


def plain_tests_file(build: PathLike) -> str:
    """What CTest has said of those tests. Configuring removes it, and the next run of ctest writes it."""
    return os.path.join(state_folder(build), "plain-tests.json")


def ctest_folder(build: PathLike) -> str:
    return os.path.join(state_folder(build), "ctest")


def ctest_file(build: PathLike, run: str, kind: str) -> str:
    """What is kept of CTest's last run: its `log`, and its list of `skips`."""
    return os.path.join(ctest_folder(build), f"{run}.{kind}")


def drop_in_file(build: PathLike, run: str, kind: str) -> str:
    """What gen-tests-mpiexec keeps of a run of ctest: its `log`, and its list of `tests`."""
    return os.path.join(state_folder(build), "mpiexec", f"{run}.{kind}")


def finished_ctest_log(path: str) -> str:
    """The name that CTest will give this file, if it is the log that it is writing. Otherwise blank."""
    found = re.fullmatch(r"(.*[/\\]Testing[/\\]Temporary[/\\]Last(?:Test|DynamicAnalysis)[^/\\]*\.log)\.tmp\w*", path)
    return found[1] if found else ""


def mirrors_folder(build: PathLike) -> str:
    """Of the sources, for tests to run in. Apart from the state folder, which users keep as a run's record."""
    return os.path.join(build, ".gen_tests-work")


def checkout_cache(build: PathLike) -> str:
    """The bytecode of a framework's checkout. It is large, and no part of a run's record."""
    return os.path.join(build, ".gen_tests-checkout")


def framework_cache(build: PathLike) -> str:
    """For what a framework would keep in the machine's temporary folder."""
    return os.path.join(build, ".gen_tests-cache")


def own_project_folder(build: PathLike) -> str:
    """The CMake project that `gen-tests run` makes for lists that have none."""
    return os.path.join(state_folder(build), "project")


def tests_folder(build: PathLike) -> str:
    return os.path.join(state_folder(build), "tests")


def test_folder(build: PathLike, test_id: str) -> str:
    """It holds a numbered folder for each attempt."""
    name = test_id.replace("/", "+")
    if len(name) > _LONGEST_FOLDER_NAME:
        import zlib

        name = f"{name[:_LONGEST_FOLDER_NAME]}-{zlib.crc32(name.encode()):08x}"
    return os.path.join(tests_folder(build), name)


def build_of(attempt: str) -> str:
    """The build tree of a registered test's attempt."""
    return os.path.normpath(os.path.join(attempt, *[os.pardir] * 4))


def result_file(attempt: PathLike) -> str:
    return os.path.join(attempt, RESULT_NAME)


def log_file(attempt: PathLike, rank: int) -> str:
    return os.path.join(attempt, f"rank{rank}.log")


def pytest_cache(attempt: PathLike, pid: int) -> str:
    return os.path.join(attempt, f"pytest-cache-{pid}")


def work_folder(attempt: PathLike) -> str:
    """What the test wrote in its working directory."""
    return os.path.join(attempt, "work")


def live_folder(attempt: PathLike) -> str:
    """For what matters only while the test runs, such as its stacks. It is removed afterwards."""
    return os.path.join(attempt, "live")


def crash_file(attempt: PathLike, rank: int) -> str:
    """For the traceback of a fatal signal, in a rank that a test has started itself."""
    return os.path.join(attempt, f"rank{rank}.crash")


def output_mark(live: PathLike, descriptor: int) -> str:
    """It exists if what is written to the descriptor is printed as the test's output."""
    status = os.fstat(descriptor)
    return os.path.join(live, f"output-{status.st_dev}-{status.st_ino}")


def mark_as_output(live: PathLike, descriptor: int) -> None:
    os.close(os.open(output_mark(live, descriptor), os.O_WRONLY | os.O_CREAT, 0o666))


def new_numbered_folder(parent: PathLike, prefix: str = "") -> str:
    number = 1
    while True:
        folder = os.path.join(parent, f"{prefix}{number}")
        try:
            os.mkdir(folder)
        except FileExistsError:
            number += 1
        else:
            return folder
