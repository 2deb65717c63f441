"""One run of ctest, with its output on ours."""

from __future__ import annotations

import contextlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from gen_tests.base import processes
from gen_tests.drive.names import Registered
from gen_tests.schedule.listing import find_tool

# CTest cannot compile a much longer expression.
_LONGEST_PATTERN = 8000
_OUTPUT_OF_A_TEST = re.compile(r"\d+: (.*)", re.DOTALL)
_END_OF_PREAMBLE = "Test timeout computed to be:"


def command(build: Path, tests: Sequence[Registered], everything: Sequence[Registered], jobs: int | None) -> list[str]:
    words = [find_tool("ctest"), "--test-dir", str(build), "--no-tests=error"]
    (build / "Testing").mkdir(exist_ok=True)
    words += ["--output-junit", str(build / "Testing" / "junit.xml")]
    # CTest 3.25 says how a plain test died only in what it prints.
    words += ["--output-log", str(build / "Testing" / "ctest.txt")]
    if jobs or "CTEST_PARALLEL_LEVEL" not in os.environ:
        words.append(f"-j{jobs or _usable_cores()}")
    words.append("--verbose" if len(tests) == 1 else "--output-on-failure")
    if len(tests) == len(everything):
        return words
    names = dict.fromkeys(test.name for test in tests)
    pattern = "^({})$".format("|".join(re.sub(r"[][\\^$.*+?()|]", r"\\\g<0>", name) for name in names))
    has_namesakes = sum(test.name in names for test in everything) > len(tests)
    if len(pattern) > _LONGEST_PATTERN or has_namesakes:
        return [*words, "-I", ",".join(["0,0,1", *(str(test.number) for test in tests)])]
    return [*words, "-R", pattern]


def run(words: Sequence[str], env: Mapping[str, str]) -> int:
    """ctest writes to our output itself."""
    with started(words, env, is_piped=False) as process:
        return process.wait()


@contextlib.contextmanager
def started(
    words: Sequence[str], env: Mapping[str, str], is_piped: bool = True, hears_ctrl_c: bool = True
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that does not outlive this one. At a debugger's prompt, Ctrl-C must not reach it."""
    sys.stdout.flush()
    process = subprocess.Popen(
        words,
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE if is_piped else None,
        stderr=subprocess.STDOUT if is_piped else None,
        start_new_session=not hears_ctrl_c,
        preexec_fn=(lambda: processes.signal_when_parent_dies(signal.SIGTERM)) if sys.platform == "linux" else None,
    )
    try:
        yield process
    except BaseException:
        if hears_ctrl_c:
            process.terminate()
        else:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGINT)
        raise
    finally:
        process.wait()


def lines_of(process: subprocess.Popen[bytes]) -> Iterator[str]:
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            yield line.decode(errors="replace")


def relay_one_test(process: subprocess.Popen[bytes], write: Callable[[str], None]) -> None:
    """Of a verbose run, only what the test prints. If it never started, what ctest says instead."""
    own_words: list[str] = []
    has_started = is_in_test = False
    for line in lines_of(process):
        output = _OUTPUT_OF_A_TEST.fullmatch(line)
        if not output:
            is_in_test = is_in_test and not line.lstrip().startswith("Start ")
            own_words.append(line)
        elif is_in_test:
            write(output[1])
        elif output[1].startswith(_END_OF_PREAMBLE):
            has_started = is_in_test = True
    if not has_started:
        write("".join(own_words))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
