"""A compiled program that crashes shows its source line, and dies as it would have."""

import re
import shutil
from pathlib import Path

import pytest

from native_programs import build, check, result_of, with_lines
from support import CMAKE_BINARIES, TOOLS, Project

SOURCE = Path(__file__).parent / "inputs" / "faults.c"
CASES = SOURCE.with_suffix(".cpp")
THROWS = '#include <stdexcept>\nint main() {\n  throw std::runtime_error("no halo");\n}\n'
SEGV = "the process was killed by SIGSEGV"
ROWS = {
    "crash": ("faults crash", f"{SEGV}: @crash, in crash"),
    "assert": ("faults assert", r".* SIGABRT: @assert, in step: Assertion .zero == 1. failed\."),
    "divide": ("faults divide", ".* SIGFPE: @divide, in step"),
    "recursion": ("faults recursion", f"{SEGV}: @recursion, in descend"),
    "libc": ("faults libc", f"{SEGV}: @libc, in step"),
    "bad_call": ("faults bad_call", f"{SEGV}: @bad_call, in step"),
    "thread": ("faults thread", f"{SEGV}: @crash, in crash"),
    "raises_again": ("faults raises_again crash", f"{SEGV}: @crash, in crash"),
    "leaves": ("faults leaves crash", ".* exited with status 11, after it had caught SIGSEGV: @crash, in crash"),
    "recovers": ("faults recovers", ""),
    "recovers_and_fails": ("faults recovers fail", "the process exited with status 4"),
    "optimised": ("optimised crash", f"{SEGV}: @crash, in crash"),
    "in_a_library": ("linked crash", f"{SEGV}: @crash, in crash"),
    "no_lines": ("no_lines crash", f"{SEGV}: no_lines"),
    "wrapped": ("timeout 99 ./faults crash", SEGV),
    "throws": ("throws", ".* SIGABRT: throws.cpp:3, in main: uncaught std::runtime_error: no halo"),
    "sees_nothing": ("bash sees_nothing.sh", ""),
}


@pytest.fixture(scope="module")
def outcomes(module_project, tmp_path_factory):
    project, throws = module_project, tmp_path_factory.mktemp("source") / "throws.cpp"
    if not shutil.which("addr2line"):
        pytest.skip("needs addr2line")
    rows = "".join(f"{name},,{command}\n" for name, (command, _) in ROWS.items())
    script = "! env | grep -E '^(LD_PRELOAD|ASAN_OPTIONS)='\n"
    project.write(f"name,ranks,command\n{rows}on_ranks,2,faults crash\n", {"sees_nothing.sh": script})
    throws.write_text(THROWS)
    build(project, "cc", SOURCE, "faults")
    build(project, "cc", SOURCE, "optimised", "-O2", "-no-pie")
    build(project, "cc", SOURCE, "no_lines", "-g0")
    build(project, "cc", SOURCE, "libfaults.so", "-shared", "-fPIC")
    build(project, "c++", throws, "throws")
    throws.with_name("empty.c").touch()
    build(project, "cc", throws.with_name("empty.c"), "linked", project.suite / "libfaults.so")
    return project.ctest("-j4", env={"LD_PRELOAD": None, "ASAN_OPTIONS": None})


@pytest.mark.parametrize("name", ROWS)
def test_the_cause(module_project, outcomes, name):
    check(module_project, outcomes, name, SOURCE, ROWS[name][1])


def test_ranks(module_project, outcomes):
    check(module_project, outcomes, "on_ranks", SOURCE, r"rank \d was killed by SIGSEGV: @crash, in crash")


def test_the_stack_is_short(module_project, outcomes):
    frames = result_of(module_project, "crash")["report"].splitlines()[1:]
    assert [frame.split()[0] for frame in frames] == ["crash", "step", "main"]
    assert re.search(r"descend \(.*\), \d+ times or more", outcomes["recursion"].output)
    assert "no source line: that needs a build with -g" in outcomes["no_lines"].output


def test_the_programs_own_handler_runs(outcomes):
    assert outcomes["raises_again"].output.count("its own handler ran") == 1


def test_without_a_compiler_it_says_so(project):
    project.write("name,command\ncrash,faults crash\n")
    build(project, "cc", SOURCE, "faults")
    project.configure()
    output = project.ctest(env={"PATH": f"{CMAKE_BINARIES}:{TOOLS}"})["crash"].output
    assert f"{SEGV}\nno source line: there is no C compiler on PATH" in output


def test_googletest(tmp_path):
    project = Project(tmp_path).write("""
        name,envs,command
        death_tests,,cases --gtest_filter=Dies.*:Expects.*
        with_log_path,UBSAN_OPTIONS=log_path=ubsan,cases --gtest_filter=Dies.*
        crash,,cases --gtest_filter=Dies.*:Then.Crashes
        overflow,,cases --gtest_filter=Dies.*:Then.Overflows:Then.Passes
    """)
    build(project, "c++", CASES, "cases", "-fsanitize=signed-integer-overflow", "-lgtest_main", "-lgtest")
    outcomes = project.ctest("-j4")
    check(project, outcomes, "death_tests", CASES, "")
    check(project, outcomes, "with_log_path", CASES, "")
    check(project, outcomes, "crash", CASES, f"{SEGV} during Then.Crashes: @crash, in .*")
    check(project, outcomes, "overflow", CASES, r"\w+ reported in Then.Overflows: @overflow: signed integer .*")
    (failed,) = (case for case in result_of(project, "overflow")["cases"] if case["status"] == "failed")
    assert failed["id"] == "Then.Overflows" and with_lines("@overflow", CASES) in failed["text"]
