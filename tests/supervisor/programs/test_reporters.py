"""Rows with a `command`, on real binaries of Catch2, doctest and Boost.Test.

Each is the first that the compiler finds. For Catch2 v3 it also looks where `./dev --frameworks` puts that.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple
from xml.etree import ElementTree

import pytest

import installed_mpi
from gen_tests.protocol.events import EventLog, is_failure
from gen_tests.protocol.job import Job, JobKind
from gen_tests.supervisor.kinds.program import ProgramKind
from gen_tests.supervisor.kinds.reporters.table import framework_of
from support import Project, run, wait_until

INPUTS = Path(__file__).parent / "inputs"
CATCH2_V3 = Path(sys.prefix, "catch2")


class Framework(NamedTuple):
    title: str
    source: str
    header: str
    flags: list[str]
    only: str  # the argument that chooses by a pattern
    good_and_bad: str
    own_report: str  # the arguments that write JUnit to a file
    own_console: str  # chooses the usual output, in a way that may leave no room for our report
    ids: tuple[str, str, str]  # of the cases that add, that have odd signs, and that compare


ODD = 'good, with [odd] "signs" * <&>'
IDS = ("good adds", ODD, "bad compares")
FRAMEWORKS = {
    "catch2_v2": Framework(
        "Catch2", "catch2_cases.cpp", "catch2/catch.hpp", [], "{}*", "good*,bad*", "-r junit -o {}", "-r console", IDS
    ),
    "catch2_v3": Framework(
        "Catch2",
        "catch2_cases.cpp",
        "catch2/catch_session.hpp",
        ["-DCATCH2_V3", f"-I{CATCH2_V3}/include", f"-L{CATCH2_V3}/lib", f"-Wl,-rpath,{CATCH2_V3}/lib", "-lCatch2"],
        "{}*",
        "good*,bad*",
        "-r junit -o {}",
        "-r console",
        IDS,
    ),
    "doctest": Framework(
        "doctest",
        "doctest_cases.cpp",
        "doctest/doctest.h",
        [],
        "-tc={}*",
        "-tc=good*,bad*",
        "-r=junit -o={}",
        "-r=console",
        IDS,
    ),
    "boost_test": Framework(
        "Boost.Test",
        "boost_cases.cpp",
        "boost/test/unit_test.hpp",
        ["-lboost_unit_test_framework"],
        "--run_test={}*",
        "-t good,bad",
        "--logger=JUNIT,all,{}",
        "--log_format=HRF",
        ("good/adds", "good/odd<std__pair<int_ char_>>", "bad/compares"),
    ),
}


class Suite(NamedTuple):
    name: str
    framework: Framework
    project: Project


def rows(framework, folder):
    only = framework.only.format
    own_report = framework.own_report.format(shlex.quote(str(folder / "own.xml")))
    return f"""
        name,ranks,framework,envs,command
        good,,,TALLY={folder}/good.tally,cases {only("good")}
        on_ranks,2,,,cases {only("good")}
        bad,,,,cases {only("bad")}
        both,,,,"cases {framework.good_and_bad}"
        status_dropped,,,MAIN=drops,cases {only("bad")}
        crashes,,,,cases {only("crashes")}
        segfaults,,,,cases {only("segfaults")}
        leaves,,,,cases {only("leaves")}
        gives_up,,,,cases {only("gives_up")}
        forks,,,,cases {only("forks")}
        blocks,2,,,cases {only("blocks")}
        skips,,,,cases {only("skips")}
        none_match,,,,cases {only("typo")}
        own_report,,,,"cases {only("good")} {own_report}"
        ignores,,,MAIN=ignores;TALLY={folder}/ignores.tally,cases
        refuses,,,MAIN=refuses;TALLY={folder}/refuses.tally,cases
        unread_status_dropped,,,MAIN=drops,"cases {only("bad")} {framework.own_console}"
        never_runs,,,MAIN=never_runs,cases
        silences,,,MAIN=silences,cases {only("good")}
        silences_and_fails,,,MAIN=silences,cases {only("bad")}
        mpi_good,2,mpi,,cases {only("good")}
        mpi_blocks,2,mpi,,cases {only("blocks")}
    """


@pytest.fixture(scope="module", params=FRAMEWORKS)
def suite(request, tmp_path_factory):
    framework = FRAMEWORKS[request.param]
    includes = [flag for flag in framework.flags if flag.startswith("-I")]
    probe = ("c++", "-E", "-xc++", *includes, "-include", framework.header, "-o/dev/null", "/dev/null")
    if not shutil.which("c++") or "error" in run(*probe, status=None):
        pytest.skip(f"needs a C++ compiler and {framework.header}; ./dev --frameworks installs them")
    folder = tmp_path_factory.mktemp(request.param)
    project = Project(folder).write(rows(framework, folder))
    run("c++", "-O0", "-s", INPUTS / framework.source, "-o", project.suite / "cases", *framework.flags)
    return Suite(request.param, framework, project)


@pytest.fixture(scope="module")
def outcomes(suite):
    project = suite.project
    found = project.ctest("-j4", "-E", "^mpi_" if suite.name == "boost_test" else "^(mpi_|silences)")
    project.gen_tests("report", project.build, "--junit", project.source / "junit.xml", status=None)
    return found


def check(outcome, status, says):
    assert outcome.status == status and re.search(says, outcome.output, re.DOTALL), outcome.output


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        ("good", "Passed", r"good passed: 3 run, 0 skipped, 0 failed; 1 rank;[^\n]*\(it is a command\)\n"),
        ("on_ranks", "Passed", "3 run, 0 skipped, 0 failed; 2 ranks"),
        ("bad", "Failed", r"failed in bad.compares:\n[^\n]*_cases.cpp:\d+: Failure\n[^\n]*2 \+ 2 == 5.*the context"),
        ("bad", "Failed", r"failed in bad.throws:\n[^\n]*_cases.cpp:\d+: Failure.*no halo.*3 run, 0 skipped, 3 failed"),
        ("bad", "Failed", r"failed in bad.surprise:\n[^\n]*Failure\n(it should have failed|one too many)"),
        ("both", "Failed", "6 run, 0 skipped, 3 failed"),
        ("status_dropped", "Failed", "failed in bad.compares:.*rerun: [^\n]* --case '?bad.compares"),
        ("unread_status_dropped", "Failed", "exited with status 0, but [^ ]+ says: [^\n]*fail|failed in bad"),
        ("crashes", "Failed", "killed by SIGKILL during crashes"),
        ("segfaults", "Failed", "failed in segfaults:\n[^\n]*Failure\n[^\n]*SIGSEGV"),
        ("leaves", "Failed", r"(exited with status 0|had called exit\(0\).*SIGSEGV) during leaves"),
        ("gives_up", "Skipped", "gives_up exited with status 77, so no later case ran"),
        ("forks", "Passed", "1 run, 0 skipped, 0 failed"),
        ("blocks", "Failed", r"^gen_tests: rank 1 failed in blocks:\n[^\n]*Failure\n[^\n]*is_rank_1.*stopped: rank 0"),
        ("none_match", "Failed", "cases ran no (Catch2|doctest|Boost.Test) case"),
        ("never_runs", "Failed", "cases ran no [^ ]+ case"),
    ],
)
def test_outcome(outcomes, name, status, says):
    check(outcomes[name], status, says)


def test_all_skipped(suite, outcomes):
    if suite.name == "catch2_v2":  # which has no SKIP, so the case is not there
        check(outcomes["skips"], "Failed", "ran no Catch2 case")
    else:
        check(outcomes["skips"], "Skipped", "skipped: [^\n]*needs a card")


def test_the_output_is_kept(outcomes):
    output = outcomes["good"].output
    for text in ("said through cout", "said through printf", "a remark"):
        assert output.count(text) == 1, output
    assert not re.search("<TestCase|Entering test", output), output


@pytest.mark.parametrize("name", ["good", "ignores", "refuses"])
def test_a_case_runs_once_whatever_main_does_with_its_arguments(suite, outcomes, name):
    is_known = name == "good" or suite.name == "boost_test"
    check(outcomes[name], "Passed", "3 run" if is_known else f"its {suite.framework.title} cases are not known")
    assert (suite.project.build.parent / f"{name}.tally").read_text() == "ran\n"


def test_the_rows_own_report_is_written(suite, outcomes):
    has_one_file = suite.name in ("catch2_v2", "doctest")
    check(outcomes["own_report"], "Passed", "not known: the command sets" if has_one_file else "3 run")
    assert list(ElementTree.parse(suite.project.build.parent / "own.xml").iter("testcase"))


def test_cases_reach_junit(suite, outcomes):
    cases = ElementTree.parse(suite.project.source / "junit.xml").iter("testcase")
    failed = {case.get("name"): case.find("failure") is not None for case in cases if case.get("classname") == "both"}
    assert [failed[case] for case in suite.framework.ids] == [False, False, True]


def test_selection(suite, outcomes):
    """The row's own filter has a comma, and leaves out the case that crashes."""
    found = suite.project.ctest("-R", "^both$", env={"_GEN_TESTS_SELECT": "odd or ADDS or crashes"})
    check(found["both"], "Passed", "said through cout.*2 run, 0 skipped, 0 failed")


def test_selection_by_id(suite, outcomes):
    chosen = {"_GEN_TESTS_SELECT_IDS": json.dumps(suite.framework.ids[1:])}
    found = suite.project.ctest("-R", "^(both|on_ranks|crashes)$", "-j3", env=chosen)
    check(found["both"], "Failed", "2 run, 0 skipped, 1 failed")
    check(found["on_ranks"], "Passed", "1 run, 0 skipped, 0 failed")
    check(found["crashes"], "Failed", "cases has none of the selected cases")


def test_each_rank_under_mpi_has_its_own_report(suite, outcomes):
    env = installed_mpi.ON_LOOPBACK | {"GEN_TESTS_MPIEXEC": installed_mpi.tool("mpich", "mpiexec")}
    found = suite.project.ctest("-R", "^mpi_", "-j2", env=env)
    check(found["mpi_good"], "Passed", r"\[rank 1\] said through cout.*3 run, 0 skipped, 0 failed; 2 ranks")
    check(found["mpi_blocks"], "Failed", "^gen_tests: rank 1 failed in blocks")
    assert not suite.project.processes()


def test_what_only_one_framework_has(suite, outcomes, tmp_path):
    if suite.name == "boost_test":
        check(outcomes["silences"], "Passed", "its Boost.Test cases are not known: its report is missing or incomplete")
        check(outcomes["silences_and_fails"], "Failed", "exited with status 201")
    elif suite.name == "doctest":
        assert "CHECK( !is_rank_1() )" in failure_at_the_deadline(suite, tmp_path)
    else:
        check(outcomes["good"], "Passed", r"All tests passed \(|test cases: 3")


def failure_at_the_deadline(suite, folder):
    """doctest might yet excuse it, until the test's time is up. Here it is up from the start."""
    words = [str(suite.project.suite / "cases"), "-tc=stays in its case"]
    facts = {"folder": str(folder), "listed_cases": {"stays in its case": 0}, "deadline": time.monotonic()}
    job = Job(name="stays", kind=JobKind.PROGRAM, words=words, **facts)
    framework, listener, log = framework_of(job), ProgramKind(job).listener(0, SimpleQueue()), EventLog(job.folder)
    command = framework.reporting_to(framework.report_file(0))[0]
    with subprocess.Popen(command, env=os.environ | {"GEN_TESTS_RANK": "1"}) as process:
        listener.start()
        try:
            wait_until(lambda: any(is_failure(each.event) for each in log.read_all()))
        finally:
            process.kill()
            listener.finish(process.wait())
    return next(each.event.text for each in log.read_all() if is_failure(each.event))


def test_a_caught_signal_has_the_line_of_the_crash(suite, tmp_path):
    if suite.name not in ("doctest", "boost_test"):
        pytest.skip("Catch2 takes the same way, and long to compile")
    project = Project(tmp_path).write(f"name,command\nit,cases {suite.framework.only.format('segfaults')}")
    source = INPUTS / suite.framework.source
    run("c++", "-g1", source, "-o", project.suite / "cases", *suite.framework.flags)
    (line,) = (number for number, text in enumerate(source.read_text().splitlines(), 1) if "SIGSEGV" in text)
    check(project.ctest()["it"], "Failed", rf"failed in segfaults:\nSIGSEGV: {source.name}:{line}, in ")


def test_under_gen_tests_mpiexec_the_output_and_the_status_stay(suite, tmp_path):
    def cases(name):
        return f'"{suite.project.suite / "cases"}" {suite.framework.only.format(name)}'

    tests = {
        "good": (cases("good"), ""),
        "matched": (cases("good"), 'PASS_REGULAR_EXPRESSION "=====|No errors detected" ENVIRONMENT A=1'),
        "bad": (cases("bad"), "ENVIRONMENT MAIN=drops"),
        "skips": (cases("skips"), "SKIP_RETURN_CODE 4"),
        "gives_up": (cases("gives_up"), "SKIP_RETURN_CODE 77"),
        "fails_first": (cases("bad"), "SKIP_RETURN_CODE 77 ENVIRONMENT MAIN=then_skips"),
    }
    project = installed_mpi.under_the_drop_in(tmp_path, installed_mpi.tool("mpich", "mpiexec"), tests)
    found = project.ctest("-j4", *(() if suite.name == "catch2_v3" else ("-E", "skips")))
    expected = {"good": "Passed", "matched": "Passed", "bad": "Failed", "skips": "Skipped"}
    expected |= {"gives_up": "Skipped", "fails_first": "Failed"}
    assert {name: each.status for name, each in found.items()} == {name: expected[name] for name in found}, found
    assert found["good"].output.count("said through cout") == 2
    assert re.findall(r"gen_tests: [^:]*", found["good"].output) == ["gen_tests: not judged"]  # it never calls MPI
    report = json.loads(project.gen_tests("report", project.build, "--json", status=1))
    (good,) = (test for test in report["tests"] if test["name"] == "good")
    assert suite.framework.ids[0] in json.dumps(good)
