"""A sanitizer's report fails the test and is its cause. gcc's runtimes are shared, and clang's are linked in."""

import re
from pathlib import Path

import pytest

from native_programs import build, check, result_of
from support import WITH_OUR_MACROS, Project, run

SOURCE = Path(__file__).parent / "inputs" / "faults.c"
OVERFLOW = r"UndefinedBehaviorSanitizer reported: @overflow: signed integer overflow: .*"
HEAP = "AddressSanitizer reported: @heap, in step: heap-buffer-overflow"
ROWS = {
    "clean": ("", "ubsan", ""),
    "recovers": ("", "ubsan overflow", OVERFLOW),
    "halts": ("UBSAN_OPTIONS=halt_on_error=1:color=always:print_stacktrace=1", "ubsan overflow", OVERFLOW),
    "then_skips": ("", "ubsan overflow skip", OVERFLOW),
    "then_crashes": ("", "ubsan overflow assert", OVERFLOW),
    "long_log": ("", "ubsan overflow chatter", OVERFLOW),
    "in_a_child": ("", "ubsan child", OVERFLOW),
    "log_path": ("UBSAN_OPTIONS=log_path={logs}/all", "ubsan overflow", OVERFLOW),
    "same_log_path": ("UBSAN_OPTIONS=log_path={logs}/all", "ubsan chatter", ""),
    "log_path_of_a_child": ("UBSAN_OPTIONS=log_path=here", "ubsan child", OVERFLOW),
    "suppressed": ("UBSAN_OPTIONS=suppressions=suppressed.txt", "ubsan overflow", ""),
    "heap": ("ASAN_OPTIONS=exitcode=0:color=always", "asan heap", HEAP),
    "heap_in_a_child": ("", "asan child", HEAP),
    "unsymbolized": ("ASAN_OPTIONS=symbolize=0", "asan heap", HEAP),
    "asan_crash": ("", "asan crash", "AddressSanitizer reported: @crash, in crash: SEGV"),
    "asan_assert": ("", "asan assert", ".* SIGABRT: @assert, in step: .*"),
    "leak": ("", "asan leak", "LeakSanitizer reported: @leak, in step: detected memory leaks"),
    "leaks_allowed": ("ASAN_OPTIONS=detect_leaks=0", "asan leak", ""),
    "race": ("TSAN_OPTIONS=exitcode=0", "tsan race", "ThreadSanitizer reported: @race, in race: data race"),
    "tsan_crash": ("", "tsan crash", "ThreadSanitizer reported: @crash, in crash: SEGV"),
    "tsan_assert": ("", "tsan assert", ".* SIGABRT: @assert, in step: .*"),
}
# What needs a shared runtime, which tells of its reports.
TOLD = {
    "muted": ("", "ubsan mute overflow", OVERFLOW),
    "pretends": ("", "ubsan pretends", ""),
}
SANITIZERS = {"ubsan": "signed-integer-overflow", "asan": "address", "tsan": "thread"}


@pytest.fixture(scope="module", params=["gcc", "clang"])
def suite(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp(request.param))
    project.logs = tmp_path_factory.mktemp("logs")
    project.rows = ROWS | (TOLD if request.param == "gcc" else {})
    rows = "".join(f"{name},{envs},{command}\n" for name, (envs, command, _) in project.rows.items())
    files = {"suppressed.txt": "signed-integer-overflow:faults.c\n"}
    project.write(f"name,envs,command\n{rows}".format(logs=project.logs), files)
    for name, sanitizer in SANITIZERS.items():
        build(project, request.param, SOURCE, name, f"-fsanitize={sanitizer}")
        if said := run(project.suite / name, status=None):
            pytest.skip(f"{name} does not work on this machine: {said}")
    project.outcomes = project.ctest("-j4")
    return project


@pytest.mark.parametrize("name", ROWS | TOLD)
def test_the_cause(suite, name):
    if name not in suite.rows:
        pytest.skip("a runtime that is linked in tells nothing")
    check(suite, suite.outcomes, name, SOURCE, suite.rows[name][2])


def test_log_path_holds(suite):
    (file,) = suite.logs.iterdir()
    assert re.fullmatch(r"all\.\d+", file.name) and "runtime error" in file.read_text()
    assert f"the report is in {file}" in suite.outcomes["log_path"].output


def test_what_came_after_is_shown(suite):
    assert "also, the process was killed by SIGABRT" in result_of(suite, "then_crashes")["report"]


MODULE = """
    import ctypes, os, subprocess, unittest

    class T(unittest.TestCase):
        def test_it(self):
            exec(os.environ["DO"].replace("|", ","))
"""
LOADS = """ctypes.CDLL('./libfaults.so').main(2| (ctypes.c_char_p * 2)(b''| b'overflow'))"""
PRETENDS = """
    import unittest

    class T(unittest.TestCase):
        def test_it(self):
            print("solver.c:3:5: runtime error: signed integer overflow: 1 + 2147483647")
            print("==1==ERROR: AddressSanitizer: heap-use-after-free\\n    #0 0x1 in main")
"""


def test_python_tests_hangs_and_will_fail(project):
    testlist = f"""
        name,ranks,timeout,envs,command
        test_loads,,,DO={LOADS},
        test_starts,,,DO=subprocess.run(['./ubsan'| 'overflow']),
        test_pretends,,,,
        expected,,,,ubsan overflow
        hangs,2,12,,ubsan hang_on_1
    """
    top = f"{WITH_OUR_MACROS}set_tests_properties(expected PROPERTIES WILL_FAIL ON)\n"
    project.write(testlist, top=top, test_loads=MODULE, test_starts=MODULE, test_pretends=PRETENDS)
    build(project, "gcc", SOURCE, "ubsan", "-fsanitize=signed-integer-overflow")
    build(project, "gcc", SOURCE, "libfaults.so", "-fsanitize=signed-integer-overflow", "-shared", "-fPIC")
    outcomes = project.ctest("-j5")
    check(project, outcomes, "test_loads", SOURCE, OVERFLOW)
    check(project, outcomes, "test_starts", SOURCE, OVERFLOW)
    check(project, outcomes, "test_pretends", SOURCE, "")
    assert "not counted: output like UBSan's" in outcomes["test_pretends"].output
    assert outcomes["expected"].status == "Passed" and "signed integer overflow" in outcomes["expected"].output
    check(project, outcomes, "hangs", SOURCE, OVERFLOW.replace("reported", "reported on rank 1"))
    assert "also, timed out" in outcomes["hangs"].output
