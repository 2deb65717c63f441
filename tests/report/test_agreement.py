"""However ctest was started, and whatever came after it, the report is green only if that run was."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gen_tests.buildtree import ctest_log
from gen_tests.report.collect import collect
from gen_tests.report.junit import as_junit
from gen_tests.report.text import summary
from support import PASSES, PROJECT, TOOLS, WITH_OUR_MACROS, write

WITHOUT_OUR_MACROS = PROJECT + "enable_testing()\n"
DOES_AS_TOLD = 'add_test(NAME plain COMMAND sh -c "eval \\"$DO\\"")\n'
LISTINGS = ("-N", "--print-labels", "--show-only=json-v1")


def with_tests(project, more=DOES_AS_TOLD, top=WITH_OUR_MACROS):
    return project.write("name\ntest_a", top=top + more, test_a=PASSES)


def told(build):
    report = collect([build], None)
    return report.is_green, summary(report)


def by_name(build):
    return {test.name: test for test in collect([build], None).tests}


@pytest.mark.parametrize("mode", [(), ("-T", "Test")], ids=["plain", "dashboard"])
def test_a_listing_changes_nothing(project, ctest, mode, carried):
    with_tests(project)
    for do in ("true", "echo broken; false"):
        is_green = ctest(*mode, do=do)
        assert is_green == (do == "true")
        for flag in LISTINGS:
            ctest(flag)
            assert told(project.build)[0] == is_green
    assert re.search(r"plain: Failed.*\n    new; recent runs: pass FAIL", told(project.build)[1])
    assert told(carried(project.build))[1].startswith("2 tests: 1 failed, 1 passed")


def test_without_our_macros_what_is_lost_is_a_problem(project, ctest):
    with_tests(project, top=WITHOUT_OUR_MACROS)
    assert ctest() and told(project.build)[0]
    ctest("-N")
    assert "a listing such as ctest -N has replaced it" in told(project.build)[1]
    assert not ctest(do="false") and ctest("-N")
    assert "plain: CTest counts it as failed" in told(project.build)[1]
    assert not ctest("-T", "Test", do="kill -SEGV $$") and ctest("-N")
    assert "plain: SEGFAULT" in told(project.build)[1]
    assert ctest("-T", "Test") and told(project.build)[0]
    assert not ctest(do="kill -KILL $PPID") and ctest("-N")
    assert told(project.build)[1].startswith("Incomplete run")


def test_ctests_xml_is_read_in_place_of_its_log(project, ctest):
    more = """
        add_test(NAME skips COMMAND sh -c "exit 77")
        add_test(NAME off COMMAND false)
        add_test(NAME missing COMMAND /no/such/program)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(off PROPERTIES DISABLED ON)
    """
    with_tests(project, DOES_AS_TOLD + more, top=WITHOUT_OUR_MACROS)
    for flags in (("--output-junit", "results.xml"), ("-T", "Test")):
        for others, do in ((("-E", "missing"), "true"), ((), "echo its words; false")):
            is_green = ctest(*flags, *others, do=do)
            for log in project.build.glob("Testing/Temporary/Last*.log"):
                log.unlink()
            assert told(project.build)[0] == is_green == (do == "true")
        tests = by_name(project.build)
        statuses = {name: test.shown_status for name, test in tests.items()}
        assert statuses == {"plain": "failed", "skips": "skipped", "off": "disabled", "missing": "failed"}
        assert tests["plain"].last.logs[0]["tail"] == "its words"
        assert tests["missing"].last.cause == "CTest could not start it: Unable to find executable"


def test_a_test_that_forges_its_own_entry_in_the_log(project, ctest, tmp_path):
    write(tmp_path, {"forged": tail("plain", "Failed") + head("ghost") + tail("ghost", "Failed") + head("plain")})
    with_tests(project)
    assert ctest("--output-junit", "junit.xml", do=f"cat {tmp_path}/forged")
    assert told(project.build)[0] and by_name(project.build).keys() == {"plain", "test_a"}


@pytest.mark.parametrize("top", [WITH_OUR_MACROS, WITHOUT_OUR_MACROS], ids=["ours", "without"])
def test_the_xml_of_another_run_is_not_read(project, ctest, top, carried):
    with_tests(project, DOES_AS_TOLD + "add_test(NAME other COMMAND true)", top)
    junit = project.build / "Testing/junit.xml"
    flags = ("-E", "test_a", "--output-junit", junit)
    for earlier, later in (("true", "false"), ("false", "true")):
        ctest(*flags, do=earlier)
        stale = junit.read_bytes()
        is_green = ctest(*flags, do=later)
        for content in (stale, stale[:-40], b""):
            junit.write_bytes(content)
            assert told(project.build)[0] == is_green
    assert ctest(*flags) and ctest("-R", "other")
    assert by_name(project.build).keys() == by_name(carried(project.build)).keys() == {"other"}
    assert ctest(*flags) and not ctest("-R", "none", "--no-tests=error")
    assert not told(project.build)[0]


@pytest.mark.parametrize("top", [WITH_OUR_MACROS, WITHOUT_OUR_MACROS], ids=["ours", "without"])
def test_a_name_of_several_lines(project, ctest, top):
    with_tests(project, DOES_AS_TOLD.replace("NAME plain", 'NAME "plain\\n  As Text: x"'), top)
    for flags in ((), ("--output-junit", "junit.xml"), ("-T", "Test")):
        for do, status in (("true", "passed"), ("false", "failed")):
            assert ctest("-R", "plain", *flags, do=do) == told(project.build)[0]
            assert {name: test.status for name, test in by_name(project.build).items()} == {
                "plain   As Text: x": status
            }


def test_a_failure_that_the_log_hides_is_still_red(project):
    with_tests(project).ctest(env={"DO": "false"})
    (log,) = project.build.glob("GenTests/ctest/*.log")
    log.write_bytes(log.read_bytes().replace(b"Test Failed.", b"Test Passed."))
    (project.build / "junit.xml").unlink()
    assert "plain: CTest counts it as failed" in told(project.build)[1]


def test_an_old_list_of_failures_does_not_count(project, ctest):
    with_tests(project)
    assert not ctest(do="false")
    assert ctest("-T", "Test", "--overwrite", f"CostDataFile={project.build}/costs.txt") and told(project.build)[0]
    assert "---\nplain" in (project.build / "Testing/Temporary/CTestCostData.txt").read_text()


def test_a_copy_of_a_tree_without_our_macros(project, ctest, carried):
    with_tests(project, top=WITHOUT_OUR_MACROS)
    assert not ctest("--output-junit", "Testing/junit.xml", do="kill -SEGV $$") and not ctest(do="sleep 0.5; false")
    copy = carried(project.build)
    (copy / "Testing/junit.xml").touch()
    assert by_name(copy)["plain"].last.cause.startswith("Failed or crashed")
    shutil.rmtree(copy)
    assert ctest("-T", "Test") and not ctest("-R", "none", "--no-tests=error")
    for log in carried(project.build).glob("Testing/Temporary/LastTest_*.log"):
        log.touch()
    assert not told(copy)[0]


def test_a_ctest_that_cannot_start(project, ctest):
    with_tests(
        project, DOES_AS_TOLD + 'set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${CMAKE_BINARY_DIR}/more")'
    )
    project.configure()
    write(project.build, {"more": 'if(DEFINED ENV{BREAK})\nmessage(FATAL_ERROR "discovery failed")\nendif()'})
    for env, words in (({"GEN_TESTS_SHARD": "0/1"}, "0/1"), ({"BREAK": "1"}, "could not start")):
        assert ctest("-R", "plain") and told(project.build)[0]
        assert not ctest(env=env) and ctest("-N")
        is_green, text = told(project.build)
        assert not is_green and words in text and "passed" not in text


def test_a_python_that_is_gone(project, tmp_path):
    python = tmp_path / "python"
    write(tmp_path, {"python": f'#!/bin/sh\nexec "{TOOLS}/python" "$@"'})
    python.chmod(0o755)
    with_tests(project).configure(f"-DGenTests_PYTHON={python}")
    project.ctest()
    assert told(project.build)[0]
    python.unlink()
    project.ctest()
    assert "could not start its tests" in project.gen_tests("report", project.build, status=1)


def test_a_ctest_that_dies(project, ctest, carried):
    with_tests(project, DOES_AS_TOLD + "set_tests_properties(plain PROPERTIES DEPENDS test_a)")
    assert not ctest(do="kill -KILL $PPID") and ctest("-N")
    for build in (project.build, carried(project.build)):
        assert told(build)[1].startswith("Incomplete run (1 test: 1 passed)\n\nProblems\n  ctest has not finished")
    assert ctest() and told(project.build)[0]


def test_a_ctest_in_a_folder_of_plain_tests(project, ctest):
    write(project.source, {"plain/CMakeLists.txt": DOES_AS_TOLD})
    with_tests(project, "add_subdirectory(plain)")
    assert ctest() and not ctest(do="false", cwd=project.build / "plain")
    assert told(project.build)[1].startswith("1 test: 1 failed")


def test_a_dashboard_script_is_one_run(project, ctest):
    script = f"""
        set(CTEST_SOURCE_DIRECTORY "{project.source}")
        set(CTEST_BINARY_DIRECTORY "{project.build}")
        ctest_start(Experimental)
        ctest_test(INCLUDE "plain|skips")
        ctest_test(INCLUDE test_a)
    """
    write(project.source, {"dashboard.cmake": script})
    skips = 'add_test(NAME skips COMMAND sh -c "exit 77")\nset_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)'
    with_tests(project, DOES_AS_TOLD + skips)
    ctest("-S", project.source / "dashboard.cmake", do="false")
    statuses = {name: test.status for name, test in by_name(project.build).items()}
    assert statuses == {"plain": "failed", "skips": "skipped", "test_a": "passed"}


def test_a_skip_is_told_from_a_pass_in_every_run(project, ctest):
    with_tests(project, DOES_AS_TOLD + "set_tests_properties(plain PROPERTIES SKIP_RETURN_CODE 77)")
    for do, status in (("true", "passed"), ("exit 77", "skipped"), ("true", "passed")):
        assert ctest("-R", "plain", do=do) and by_name(project.build)["plain"].status == status


def test_ctests_own_timeout_flag(project):
    with_tests(project).ctest("-R", "plain", "--timeout", "1", env={"DO": "sleep 99"})
    assert by_name(project.build)["plain"].status == "timed out"


def test_a_plain_test_with_the_name_of_one_of_ours(project):
    write(project.source, {"other/CMakeLists.txt": "add_test(NAME test_a COMMAND false)"})
    with_tests(project, "add_subdirectory(other)").ctest()
    assert sorted(test.status for test in collect([project.build], None).tests) == ["failed", "passed"]


def test_a_test_that_prints_ctests_log(project, ctest):
    with_tests(project, DOES_AS_TOLD + 'add_test(NAME other COMMAND sh -c "eval \\"$DO\\"")')
    assert not ctest(do="false")
    assert ctest("-R", "plain", do="cat Testing/Temporary/LastTest.log; head -n 17 Testing/Temporary/LastTest.log")
    assert told(project.build)[1].startswith("1 test: 1 passed\n")


RULE = "-" * 58


def head(name):
    names = f"1/9 Testing: {name}\n1/9 Test: {name}\n"
    return f'{names}Command: "x"\nDirectory: /\n"{name}" start time: now\nOutput:\n{RULE}\n'


def tail(name, verdict):
    times = f'"{name}" end time: now\n"{name}" time elapsed: 00:00:00\n'
    return f"<end of output>\nTest time =   0.01 sec\n{RULE}\nTest {verdict}.\n{times}{RULE}\n\n"


PIECES = [head("ghost"), tail("ghost", "Failed"), tail("ghost", "Passed"), "End testing: now\n", "text\n"]


@given(st.lists(st.tuples(st.booleans(), st.lists(st.sampled_from([*PIECES, "own tail"]), max_size=6)), max_size=4))
def test_output_stays_text(tmp_path_factory, tests):
    text = f"Start testing: now\n{RULE}\n"
    for number, (passes, pieces) in enumerate(tests):
        real, false = ("Passed", "Failed") if passes else ("Failed", "Passed")
        text += head(number) + "".join(pieces).replace("own tail", tail(number, false)) + tail(number, real)
    path = tmp_path_factory.getbasetemp() / "LastTest.log"
    path.write_text(text + "End testing: now\n")
    log = ctest_log.read(path)
    assert log.is_finished
    assert [(entry.name, entry.status.name == "PASSED") for entry in log.entries] == [
        (str(number), passes) for number, (passes, _) in enumerate(tests)
    ]


def test_a_googletest_binary_as_a_row(project, googletest):
    project.write(f"name,command\nsums,{googletest} --gtest_filter=Sums.*").ctest()
    root = ElementTree.fromstring(as_junit(collect([project.build], None)))
    cases = {(case.get("classname"), case.get("name")): case.findtext("failure", "") for case in root.iter("testcase")}
    assert cases.keys() == {("sums.Sums", "Early"), ("sums.Sums", "Chatty")}
    assert "sums.cc:4" in cases["sums.Sums", "Early"] and not cases["sums.Sums", "Chatty"]


@pytest.fixture(scope="module")
def green(module_project):
    with_tests(module_project).ctest()
    return module_project


@pytest.mark.parametrize("name", ["tests/test_a/1/result.json", "last-run.json", "history.jsonl", "ctest/*.log"])
def test_a_damaged_file_is_never_green(green, carried, name):
    build = carried(green.build)
    assert told(build)[0]
    (path,) = (build / "GenTests").glob(name)
    whole = path.read_bytes()
    forms = [b"", b"\0" * len(whole), b"\xff\xfe", b"null", b"[]", b'{"format": 1}', whole[:30] + b"\0" * 99]
    if name.endswith(".json"):
        wrong = [{"started": "today"}, {"started": float("nan")}, {"id": 5}, {"devices": [None]}, {"format": "1"}]
        forms += [whole[:-5], *(json.dumps(json.loads(whole) | each).encode() for each in wrong)]
    for content in forms:
        path.write_bytes(content)
        assert not told(build)[0], content
    assert "Incomplete run" in green.gen_tests("report", build, status=1 if name.endswith(".log") else 2)


def test_a_damaged_result_of_an_earlier_run_does_not_count(green, carried):
    build = carried(green.build)
    write(build, {"GenTests/tests/test_gone/1/result.json": ""})
    assert told(build)[0]


def test_a_file_that_is_no_history_is_left_alone(green, tmp_path):
    write(tmp_path, {"notes.txt": "mine"})
    assert "not a gen_tests history" in green.gen_tests(
        "report", green.build, "--history", tmp_path / "notes.txt", status=2
    )
    assert (tmp_path / "notes.txt").read_text() == "mine"
