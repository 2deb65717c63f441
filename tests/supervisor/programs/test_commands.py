"""Rows with a `command`, on a real GoogleTest binary."""

import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import WITH_OUR_MACROS, run

TOP = f"""{WITH_OUR_MACROS}
enable_language(CXX)
add_executable(cases suite/cases.cpp)
add_executable(unbuilt EXCLUDE_FROM_ALL suite/cases.cpp)
target_compile_options(cases PRIVATE -g1)
target_link_libraries(cases gtest pthread)
"""
TESTLIST = """
    name,timeout,ranks,envs,command
    good,,,,cases --gtest_filter=Good*
    on_ranks,,2,,cases --gtest_filter=Good.Adds
    bad,,,,cases --gtest_filter=Bad.*
    status_dropped,,,DROP_THE_STATUS=1,cases --gtest_filter=Bad.Compares
    own_words,,,DROP_THE_STATUS=1,cases --gtest_filter=Odd.*
    bad_tear_down,,,DROP_THE_STATUS=1,cases --gtest_filter=BadTearDown.*
    crash,,,,cases --gtest_filter=Crash.*
    leaves,,,,cases --gtest_filter=Leaves.*
    leaves_in_set_up,,,,cases --gtest_filter=Good.Adds:LeavesInSetUp.*
    none_match,,,,cases --gtest_filter=Typo.*
    all_disabled,,,,cases --gtest_filter=*Later
    never_begins,,,RETURN_AT_ONCE=1,cases
    all_skipped,,,,cases --gtest_filter=Good.NeedsACard
    not_built,,,,unbuilt
    plain,,,,true
    plain_fails,,,,false
    hangs,14,,,cases --gtest_filter=Hangs.*
"""


@pytest.fixture(scope="module")
def built(module_project):
    if not shutil.which("c++") or "error" in run(
        "c++", "-E", "-xc++", "-include", "gtest/gtest.h", "-o/dev/null", "/dev/null", status=None
    ):
        pytest.skip("needs a C++ compiler and GoogleTest; ./dev --frameworks installs them")
    source = (Path(__file__).parent / "inputs" / "cases.cpp").read_bytes()
    module_project.write(TESTLIST, {"cases.cpp": source}, top=TOP).configure("-GNinja")
    run("cmake", "--build", module_project.build)
    return module_project


@pytest.fixture(scope="module")
def outcomes(built):
    found = built.ctest("-j4", "-E", "hangs")
    built.gen_tests("report", built.build, "--junit", built.source / "junit.xml", status=None)
    return found


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("good", "Passed", "good passed: 7 run, 1 skipped, 0 failed; 1 rank"),
        ("on_ranks", "Passed", "1 run, 0 skipped, 0 failed; 2 ranks"),
        ("bad", "Failed", r"failed in Bad.Compares:\n.*cases.cpp:\d+: Failure.*4 run, 1 skipped, 3 failed"),
        ("status_dropped", "Failed", "gen_tests: failed in Bad.Compares.*rerun: .* --case Bad.Compares"),
        ("own_words", "Failed", "gen_tests: failed in Odd.InOwnWords: off by a mile"),
        ("bad_tear_down", "Failed", "gen_tests: failed in the set-up or tear-down of BadTearDown.*left a mess"),
        ("crash", "Failed", "killed by SIGSEGV during Crash.Segfaults.*2 run, 0 skipped, 1 failed"),
        ("leaves", "Failed", "exited with status 0 during Leaves.Early"),
        ("leaves_in_set_up", "Failed", "LeavesInSetUp: the program exited with status 0 before its tests had finished"),
        ("none_match", "Failed", "cases ran no GoogleTest case"),
        ("all_disabled", "Failed", "cases ran no GoogleTest case"),
        ("never_begins", "Failed", "cases ran no GoogleTest case"),
        ("all_skipped", "Skipped", "skipped: Expected a card & found 0%"),
        ("not_built", "Failed", "unbuilt does not exist; build it first"),
        ("plain", "Passed", "plain passed: it has no cases, and ran to its end"),
        ("plain_fails", "Failed", "the process exited with status 1"),
    ],
)
def test_outcome(outcomes, name, status, says):
    assert outcomes[name].status == status, outcomes[name].output
    assert re.search(says, outcomes[name].output, re.DOTALL), outcomes[name].output


def test_cases_reach_junit(built, outcomes):
    cases = ElementTree.parse(built.source / "junit.xml").iter("testcase")
    marks = {
        case.get("name"): [child.tag for child in case if child.tag in ("failure", "skipped")]
        for case in cases
        if case.get("classname").startswith("bad") and "tear_down" not in case.get("classname")
    }
    assert {name.rpartition(".")[2]: mark for name, mark in marks.items()} == {
        "Compares": ["failure"],
        "Throws": ["failure"],
        "InOwnWords": ["failure"],
        "Skips": ["skipped"],
        "Passes": [],
    }


def test_the_cause_has_the_place_and_the_values(built, outcomes):
    summary = built.gen_tests("report", built.build, status=1)
    assert re.search(r"in Bad.Compares: cases.cpp:\d+: Expected equality .* 2 \+ 2 Which is: 4 5", summary), summary


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"_GEN_TESTS_SELECT": "adds and not sizes or MULTI"}, ["Good.Adds", "Good.Multiplies"]),
        ({"_GEN_TESTS_SELECT": "sizes and adds"}, ["Good/Sizes.Adds/0", "Good/Sizes.Adds/1"]),
        ({"_GEN_TESTS_SELECT_IDS": '["Good/Sizes.Adds/1"]'}, ["Good/Sizes.Adds/1"]),
    ],
)
def test_selection(built, outcomes, selection, expected):
    status, output = built.ctest("-R", "^good$", env=selection)["good"]
    assert status == "Passed" and re.findall(r"\[ RUN +\] (\S+)", output) == expected, output


def test_selecting_nothing_is_not_green(built, outcomes):
    """Compares is in the binary, but outside the row's own filter."""
    found = built.ctest("-R", "^(good|plain)$", env={"_GEN_TESTS_SELECT": "Compares"})
    assert [each.status for each in found.values()] == ["Failed", "Failed"]
    assert '-k "Compares" selects no case of cases' in found["good"].output


def test_a_hang_shows_the_native_stack(built, outcomes):
    if not shutil.which("eu-stack") and not shutil.which("gdb"):
        pytest.skip("needs eu-stack or gdb")
    status, output = built.ctest("-R", "hangs")["hangs"]
    assert status == "Timeout" and "timed out (the limit is 14 s), in Hangs.Forever" in output, output
    assert re.search(r"WaitForAReplyThatNeverComes.*cases.cpp:14\b", output, re.DOTALL), output
    assert not built.processes()
