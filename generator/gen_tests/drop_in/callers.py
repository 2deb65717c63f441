"""The ctest above this process, and which of its tests this is. CTest tells a test neither."""

from __future__ import annotations

import contextlib
import json
import os
import shlex
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from gen_tests.base import processes
from gen_tests.base.errors import InputError
from gen_tests.base.files import write_atomically
from gen_tests.base.locking import alone_in
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import drop_in_runs, paths


class _Listed(NamedTuple):
    name: str  # blank if another test has it too
    command: list[str]
    properties: dict[str, Any]


class Caller(NamedTuple):
    """A test that ctest is running. Where several could be it, this has what holds for all of them."""

    build: str  # the folder in which ctest runs
    run: str
    process: int  # that ctest has started: this one, or a script above it
    is_a_script: bool
    started: float  # on time.monotonic()
    name: str  # blank if it is not known
    timeout: float  # 0 if it is not known
    skip_status: int | None
    reads_output: bool  # CTest is known to judge it by what it prints
    will_fail: bool
    may_pass_by_failing: bool


def find() -> Caller | None:
    """None outside ctest."""
    child, parent = os.getpid(), os.getppid()
    with contextlib.suppress(OSError, IndexError):  # an ancestor has ended, or is hidden from us
        while parent:
            if "ctest" in text_or_blank(f"/proc/{parent}/comm") and (log := _open_log_of(parent)):
                return _caller(parent, child, log)
            child, parent = parent, int(_status_of(parent)[1])
    return None


def _status_of(pid: int) -> list[str]:
    return text_or_blank(f"/proc/{pid}/stat").rpartition(")")[2].split()


def _open_log_of(ctest: int) -> str:
    for entry in os.scandir(f"/proc/{ctest}/fd"):
        with contextlib.suppress(FileNotFoundError):
            if paths.finished_ctest_log(path := os.readlink(entry.path)):
                return path
    return ""


def _caller(ctest: int, process: int, log: str) -> Caller:
    build = os.path.dirname(os.path.dirname(os.path.dirname(log)))
    run = drop_in_runs.join(build, ctest, log)
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - int(_status_of(process)[19]) / os.sysconf("SC_CLK_TCK")
    tests = _candidates(_tests_of(build, run, ctest), ctest, process)

    def shared(name: str) -> Any:
        values = {test.properties.get(name) for test in tests}
        return values.pop() if len(values) == 1 else None

    names = {name for test in tests for name, value in test.properties.items() if value}
    reads_output = any(name.endswith("_REGULAR_EXPRESSION") for name in names)
    return Caller(
        build=build,
        run=run,
        process=process,
        is_a_script=process != os.getpid(),
        started=time.monotonic() - age,
        name=tests[0].name if len(tests) == 1 else "",
        timeout=0 if "TIMEOUT_AFTER_MATCH" in names else shared("TIMEOUT") or 0,
        skip_status=shared("SKIP_RETURN_CODE"),
        reads_output=reads_output,
        will_fail="WILL_FAIL" in names,
        may_pass_by_failing=not tests or reads_output or bool(names & {"WILL_FAIL", "SKIP_RETURN_CODE"}),
    )


def _tests_of(build: str, run: str, ctest: int) -> list[_Listed]:
    """The first test of a run asks CTest, and the others wait for its answer."""
    path = paths.drop_in_file(build, run, "tests")
    with alone_in(os.path.dirname(path)):
        with contextlib.suppress(FileNotFoundError, ValueError), open(path, "rb") as file:
            return [_Listed(*each) for each in json.load(file)]
        tests = _ask(build, ctest)
        write_atomically({path: json.dumps(tests).encode()}, durable=False)
        return tests


def _ask(build: str, ctest: int) -> list[_Listed]:
    from collections import Counter

    from gen_tests.schedule.invocation import Invocation
    from gen_tests.schedule.listing import list_tests

    invocation = Invocation(os.readlink(f"/proc/{ctest}/exe"), _command_of(ctest)[1:])
    try:
        tests = list_tests(build, invocation.configuration, invocation.program)
    except (InputError, ValueError):
        return []  # the test is watched all the same
    uses = Counter(test.name for test in tests)
    defaults = {"TIMEOUT": invocation.timeout}
    return [
        _Listed(test.name if uses[test.name] == 1 else "", test.command, defaults | test.properties)
        for test in tests
        if test.command and not test.properties.get("DISABLED")
    ]


def _command_of(pid: int) -> list[str]:
    with open(f"/proc/{pid}/cmdline", "rb") as file:
        return os.fsdecode(file.read()).split("\0")[:-1]


def _candidates(tests: list[_Listed], ctest: int, process: int) -> list[_Listed]:
    """Those whose command, folder and variables fit the process."""
    folder = os.path.realpath(f"/proc/{process}/cwd")

    def is_here(test: _Listed) -> bool:
        return bool(os.path.realpath(test.properties.get("WORKING_DIRECTORY", "")) == folder)

    if process == os.getpid():  # `env` or a shell may have replaced itself with us
        found = [test for test in tests if _ends_with(_words_of(test), sys.argv) and is_here(test)]
    else:  # a script has its interpreter before it, and may have changed its folder
        command = _command_of(process)
        found = _narrowed([test for test in tests if _ends_with(command, test.command)], is_here)
    if len(found) < 2:
        return found
    before, now = processes.environment_at_start(ctest), processes.environment_at_start(process)
    names = {name for test in found for name in _variables_of(test)}
    return _narrowed(found, lambda test: all((before | _variables_of(test)).get(n) == now.get(n) for n in names))


def _narrowed(tests: list[_Listed], fits: Callable[[_Listed], bool]) -> list[_Listed]:
    return list(filter(fits, tests)) or tests


def _words_of(test: _Listed) -> list[str]:
    if test.command[1:-1] == ["-c"]:
        with contextlib.suppress(ValueError):
            return shlex.split(test.command[-1])
    return test.command


def _ends_with(words: list[str], command: list[str]) -> bool:
    end = words[-len(command) :]
    return len(end) == len(command) and end[1:] == command[1:] and end[0].endswith(os.path.basename(command[0]))


def _variables_of(test: _Listed) -> dict[str, str]:
    changes = test.properties.get("ENVIRONMENT_MODIFICATION", ())
    pairs = [*test.properties.get("ENVIRONMENT", ()), *(e.replace("=set:", "=", 1) for e in changes if "=set:" in e)]
    pairs += [word for word in _words_of(test)[: -len(sys.argv)] if "=" in word]
    return {name: value for name, _, value in (pair.partition("=") for pair in pairs)}
