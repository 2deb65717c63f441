import json
import re
from xml.etree import ElementTree

from gen_tests.report import timeline
from gen_tests.report.outcomes import Attempt, Report, Run, Test
from gen_tests.report.text import summary
from support import PASSES, WITH_HOST_MACROS, write


def test_the_summary(ran):
    text = ran.gen_tests("report", ran.build, status=1)
    assert text.startswith("12 tests: 5 failed, 3 skipped, 2 passed, 1 flaky, 1 timed out\n")
    for line in (
        "test_fails: rank 1 failed in test_fails.T.test_it: AssertionError: ?</script>",
        "test_hangs: timed out (the limit is 3 s), in test_hangs.T.test_it",
        "test_overruled: CTest failed it: Error regular expression found",
        "foreign_fails: its last words",
        "foreign_missing: CTest could not start it",
        "flaky in 1 of 1 runs",
        "no driver (2): test_skips, test_skips_too",
        "test_leaks: sleep 99",
    ):
        assert line in text
    assert re.search(r"Slowest\n +\S+ s  test_hangs", text)


def test_json_has_every_attempt(ran):
    tests = {
        test["name"]: test for test in json.loads(ran.gen_tests("report", "--json", ran.build, status=None))["tests"]
    }
    failed, passed = tests["test_flaky"]["attempts"]
    assert (tests["test_flaky"]["status"], failed["status"], passed["status"]) == ("flaky", "failed", "passed")
    assert "first try" in failed["logs"][0]["tail"]
    assert tests["test_fails"]["attempts"][-1]["first_rank"] == 1


def test_junit_has_an_entry_for_each_case(ran, tmp_path):
    ran.gen_tests("report", ran.build, "--junit", tmp_path / "new/junit.xml", status=1)
    root = ElementTree.parse(tmp_path / "new/junit.xml").getroot()
    cases = {
        f"{case.get('classname')}.{case.get('name')}": [each.tag for each in case] for case in root.iter("testcase")
    }
    assert (
        cases.items()
        >= {
            "test_passes.T.test_it": [],
            "test_passes.T.test_too": [],
            "test_passes.T.test_not": ["skipped"],
            "test_fails.T.test_it": ["failure"],
            "test_hangs.T.test_it": ["failure"],
            "test_no_import.test_no_import": ["failure"],
            "test_flaky.test_it": ["flakyFailure"],
        }.items()
    )
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == (str(len(cases)), "6", "4")
    failure = root.findtext("testsuite[@name='test_fails']/testcase/failure")
    assert ran.hostile in failure and f'File "{ran.suite / "test_fails.py"}"' in failure


def test_only_the_last_run_counts_but_history_accumulates(project, tmp_path):
    module = "import os\ndef test_it():\n    mark = os.environ['TEST_MARK'] + '/seen'\n"
    module += "    assert os.path.exists(mark) or os.mkdir(mark)"
    project.write("name\ntest_a\ntest_b", test_a=module, test_b="").ctest("--repeat", "until-pass:2")
    project.gen_tests("report", project.build, "--history", tmp_path / "cache/history", status=1)
    project.ctest("-R", "test_a")
    assert project.gen_tests("report", project.build).startswith("1 test: 1 passed")

    project.build = tmp_path / "fresh"
    (tmp_path / "seen").rmdir()
    project.ctest("-R", "test_a", "--repeat", "until-pass:2")
    assert "flaky in 2 of 2 runs" in project.gen_tests("report", project.build, "--history", tmp_path / "cache/history")


def test_nothing_ran(project):
    project.write("name,gpus\ntest_a,4", test_a=PASSES).configure()
    assert "nothing ran" in project.gen_tests("report", project.build, status=1)
    for selection in ("test_a", "none"):
        project.ctest("-R", selection)
        assert "nothing ran" in project.gen_tests("report", project.build, status=1)
    write(project.build, {"GenTests/last-run.json": '{"format": 2}'})
    assert "upgrade gen_tests" in project.gen_tests("report", project.build, status=2)


def test_a_tree_with_only_a_hosts_macros(project):
    project.write("name\ntest_a", top=WITH_HOST_MACROS, test_a="").gen_tests()
    project.ctest()
    assert project.gen_tests("report", project.build).startswith("1 test: 1 passed")


def report_of(*attempts, devices=()):
    tests = [Test(f"test_{index}", "build", [attempt]) for index, attempt in enumerate(attempts)]
    return Report([Run("build", started=100, devices=list(devices), tests=tests)], [])


def test_near_their_timeout():
    text = summary(report_of(*(Attempt("passed", seconds=seconds, timeout=100) for seconds in (79, 81))))
    assert text.endswith("Near their timeout\n    81.0 s of 100 s  test_1")


def test_lanes_show_idle_time():
    uses = [(100, 4, ["0"]), (102, 3, ["0"]), (100, 10, []), (101, 1, []), (102, 1, [])]
    report = report_of(
        *(Attempt("passed", started=start, seconds=seconds, devices=on) for start, seconds, on in uses), devices="01"
    )
    lanes = [(lane.name, lane.idle, len(lane.bars)) for lane in timeline.lanes(report)]
    assert lanes == [("GPU 0", 0.5, 2), ("GPU 1", 1, 0), ("worker 1", 0, 1), ("worker 2", 0.8, 2)]
