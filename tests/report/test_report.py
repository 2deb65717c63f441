"""Each form of the report, for a run with one of everything."""

import json
import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gen_tests.report import causes, timeline, trends
from gen_tests.report.collect import collect
from gen_tests.report.data import as_data
from gen_tests.report.html import as_html
from gen_tests.report.junit import as_junit
from gen_tests.report.markdown import as_markdown
from gen_tests.report.outcomes import Attempt, PastRun, Report, Run, Test
from gen_tests.report.readable import readable
from gen_tests.report.text import summary
from support import PASSES, WITH_OUR_MACROS, write


@pytest.fixture(scope="module")
def written(ran, tmp_path_factory):
    folder = tmp_path_factory.mktemp("written") / "new"
    flags = ["--junit", folder / "junit.xml", "--markdown", folder / "summary.md"]
    return ran.gen_tests("report", ran.build, *flags, env={"TZ": "UTC"}, status=1), folder


def section(text, title):
    return re.search(rf"(?s)\n{title}\n(.*?)(\n\n|$)", text)[1]


def test_the_summary(written):
    text, _ = written
    assert text.startswith(
        "18 tests: 8 failed, 4 passed, 3 skipped, 1 disabled, 1 flaky, 1 timed out\n\nNew failures\n"
    )
    for line in (
        "test_fails: rank 6 failed in test_fails.T.test_it: AssertionError: ?</script>",
        "new; recent runs: pass pass pass pass FAIL; passed 0 of 2 attempts\n    owner: team-comm",
        "owner: team-comm\n    notes: see the wiki",
        "test_overruled: CTest failed it: Error regular expression found",
        "test_should_fail: CTest failed it: it passed, and WILL_FAIL says that it must not",
        "plain_fails: Failed\n    new (no history)",
        "plain_missing: CTest could not start it: Unable to find executable: /no/such/program",
        "KeyError: 'second try'\n    attempt 1: failed in test_fails_two_ways.T.test_it: AssertionError: first try",
    ):
        assert line in section(text, "New failures")
    assert section(text, "New failures").startswith(
        "  2 tests with one cause: ModuleNotFoundError: No module named 'not_"
    )
    assert "test_hangs: timed out" in section(text, "Still failing")
    assert (
        "failing since 2023-11-16 22:13 UTC (3 runs); flaky across runs; recent runs: pass flaky FAIL FAIL FAIL" in text
    )
    assert "flaky in 2 of 3 runs; recent runs: pass flaky flaky; passed 1 of 2 attempts" in section(text, "Flaky")
    assert section(text, "Failed recently").splitlines() == [
        "  test_leaks: flaky across runs; recent runs: pass FAIL pass",
        "  test_passes: recent runs: FAIL pass",
    ]
    assert "adopt DIR --build BUILD" in section(text, "Plain tests")
    assert re.fullmatch(r"  test_pass: \S+ s, usually 0.1 s", section(text, "Much slower"))
    assert "no driver (2): test_skips, test_skips_too" in text and "disabled in CTest (1): test_disabled" in text
    assert "test_leaks: sleep 99" in text


def test_json_agrees_with_ctest_and_has_every_attempt(ran):
    report = json.loads(ran.gen_tests("report", "--json", ran.build, status=None))
    tests = {test["name"]: test for test in report["tests"]}
    ours = {name for name, test in tests.items() if test["status"] not in ("passed", "skipped", "flaky")}
    assert ours == set((ran.build / "Testing/Temporary/CTestCostData.txt").read_text().partition("---")[2].split())
    assert tests.keys() == ran.outcomes.keys()
    failed, passed = tests["test_flaky"]["attempts"]
    assert (tests["test_flaky"]["status"], failed["status"], passed["status"]) == ("flaky", "failed", "passed")
    assert (tests["test_flaky"]["flaky_runs"], tests["test_flaky"]["runs"]) == (2, 3)
    assert "first try" in failed["logs"][0]["tail"]
    assert tests["test_fails"]["attempts"][-1]["first_rank"] == 6
    assert (tests["test_fails"]["new"], tests["test_hangs"]["new"]) == (True, False)
    assert (tests["test_disabled"]["status"], tests["test_disabled"]["disabled"]) == ("skipped", True)
    assert "by WILL_FAIL: failed in" in tests["test_fails_as_it_should"]["attempts"][0]["notes"][-1]


def test_junit_has_an_entry_for_each_case(ran, written):
    root = ElementTree.parse(written[1] / "junit.xml").getroot()
    cases = {
        f"{case.get('classname')}.{case.get('name')}": [each.tag for each in case] for case in root.iter("testcase")
    }
    failed_twice = ["failure", "rerunFailure", "system-out"]
    expected = {
        "test_passes.T.test_it": [],
        "test_passes.T.test_too": [],
        "test_passes.T.test_not": ["skipped"],
        "test_fails.T.test_it": failed_twice,
        "test_hangs.T.test_it": failed_twice,
        "test_no_import.test_no_import": failed_twice,
        "test_flaky.T.test_it": ["flakyFailure"],
        "test_fails_as_it_should.T.test_it": ["skipped"],
        "test_disabled.test_disabled": ["skipped"],
    }
    assert {name: cases[name] for name in expected} == expected
    # The schema of Jenkins' xUnit plugin allows no other attribute here, and requires a type of each earlier attempt.
    assert root.attrib == {"name": "gen_tests", "tests": str(len(cases)), "failures": "9", "errors": "0"}
    assert all(each.get("type") for tag in ("flakyFailure", "rerunFailure") for each in root.iter(tag))
    assert sum(int(suite.get("skipped")) for suite in root) == 6
    assert "its last words" in root.findtext("testsuite[@name='plain_fails']/system-out")
    failure = root.findtext("testsuite[@name='test_fails']/testcase/failure")
    assert ran.hostile in failure and f'File "{ran.suite / "test_fails.py"}"' in failure
    hang = root.findtext("testsuite[@name='test_hangs']/testcase/failure")
    assert "rank 1" in hang and 'test_hangs.py", line 3' in hang


def test_junit_tells_the_cases_of_two_modules_apart():
    cases = [{"id": f"{module}.T.test_it", "status": "passed", "seconds": 1, "text": ""} for module in ("a", "b")]
    root = ElementTree.fromstring(as_junit(report_of(Attempt("passed", cases=cases))))
    assert [case.get("classname") for case in root.iter("testcase")] == ["test_0.a.T", "test_0.b.T"]


def rendered(markdown):
    return MarkdownIt("commonmark").enable("table").render(markdown)


def test_markdown_keeps_output_as_text(written):
    page = rendered((written[1] / "summary.md").read_text(encoding="utf-8"))
    assert page.startswith("<h2>❌ 18 tests: 8 failed")
    assert page.index("New failures") < page.index("Still failing") < page.index("Much slower")
    assert "&lt;img src=x onerror=alert(1)&gt; ]]&gt; &amp; @STYLE@ `` [a](b)</code>" in page
    assert set(re.findall(r"<(\w+)", page)) == {"h2", "h3", "ul", "li", "code", "strong", "p"}


def test_markdown_stays_short_enough_for_a_comment():
    report = report_of(*(Attempt(cause=f"{number} `a`\n# b " * 999, rerun="x" * 9000) for number in range(500)))
    markdown = as_markdown(report).decode()
    assert len(markdown) < 65_536 and "<h1" not in rendered(markdown)


@pytest.mark.parametrize("failures", [16, 1000, 20_000])
def test_markdown_has_the_failures_that_fit_and_the_names_of_the_rest(failures):
    markdown = as_markdown(report_of(*(Attempt(cause=f"cause {n} " + "x" * 200) for n in range(failures)))).decode()
    in_full, named = markdown.count("`cause "), len(set(re.findall(r"`test_\d+`", markdown)))
    rest = re.findall(r"- (\d+) more", markdown)
    assert in_full + sum(map(int, rest)) == failures and len(markdown) <= 60_000
    assert not rest or len(markdown) > 59_700
    assert in_full >= 10 and (named == failures or failures > 5000)


def test_the_pass_rate_of_repeated_tests(project):
    third = 'sh -c "echo >> count; test $(wc -l < count) -lt 3"'
    more = f"add_test(NAME plain COMMAND {third})"
    project.write("name\ntest_a", top=WITH_OUR_MACROS + more, test_a=PASSES).ctest("--repeat", "until-fail:4")
    text = project.gen_tests("report", project.build, status=1)
    assert "passed 2 of 3 attempts" in section(text, "New failures")
    assert section(text, "Repeated") == "  passed 4 of 4 attempts (1): test_a"


@pytest.mark.parametrize(
    ("runs", "is_intermittent"), [("pfp", True), ("fpf", True), ("ffp", False), ("ppf", False), ("ppp", False)]
)
def test_intermittent(runs, is_intermittent):
    *earlier, now = ({"p": "passed", "f": "failed"}[letter] for letter in runs)
    test = Test("a", "", [Attempt(now)], earlier=[PastRun(1, each, 1) for each in earlier])
    assert as_data(Report([Run("", tests=[test])], []))["tests"][0]["intermittent"] == is_intermittent


def test_only_the_last_run_counts_but_history_accumulates(project, tmp_path):
    module = PASSES.replace(
        "pass", "import os; mark = os.environ['TEST_MARK'] + '/seen'; assert os.path.exists(mark) or os.mkdir(mark)"
    )
    project.write("name\ntest_a\ntest_b", test_a=module, test_b="").ctest("--repeat", "until-pass:2")
    project.gen_tests("report", project.build, "--history", tmp_path / "cache/history", status=1)
    project.ctest("-R", "test_a")
    assert project.gen_tests("report", project.build).startswith("1 test: 1 passed")

    project.build = tmp_path / "fresh"
    (tmp_path / "seen").rmdir()
    project.ctest("--repeat", "until-pass:2")
    text = project.gen_tests("report", project.build, "--history", tmp_path / "cache/history", status=1)
    assert "flaky in 2 of 2 runs" in text and "(2 runs); recent runs: FAIL FAIL" in text


def test_real_ranks_that_disagree_on_simulated_gpus(project):
    pytest.importorskip("paddle")
    module = """
        import unittest, paddle, paddle.distributed as dist
        class T(unittest.TestCase):
            def test_it(self):
                dist.init_parallel_env()
                dist.all_reduce(paddle.ones([4]), op=dist.ReduceOp.MAX if dist.get_rank() else dist.ReduceOp.SUM)
    """
    project.write("name,ranks\ntest_a,2", test_a=module).ctest(env={"GEN_TESTS_DEVICE": "simulate"})
    report = collect([project.build], None)
    assert summary(report).startswith("1 test: 1 failed; 1 on simulated GPUs\n")
    calls = [rank["calls"][-1]["text"] for rank in report.tests[0].last.calls["ranks"]]
    assert calls == ["all_reduce(float32[4], SUM)", "all_reduce(float32[4], MAX)"]
    assert b"its last calls" not in as_html(report)  # the page has them as a table


def test_nothing_ran(project):
    project.write("name,gpus\ntest_a,4", test_a=PASSES).configure()
    assert "nothing ran" in project.gen_tests("report", project.build, status=1)
    for selection in ("test_a", "none"):
        project.ctest("-R", selection)
        assert "nothing ran" in project.gen_tests("report", project.build, status=1)
    write(project.build, {"GenTests/last-run.json": '{"format": 2}'})
    assert "upgrade gen_tests" in project.gen_tests("report", project.build, status=2)


def report_of(*attempts, devices=(), problems=()):
    tests = [Test(f"test_{index}", "build", [attempt]) for index, attempt in enumerate(attempts)]
    return Report([Run("build", started=100, devices=list(devices), tests=tests)], list(problems))


def test_the_headline_of_an_incomplete_run():
    text = summary(report_of(Attempt("passed"), problems=["missing shard: 2/2"]))
    assert text.startswith("Incomplete run (1 test: 1 passed)\n\nProblems\n  missing shard: 2/2")


def test_every_form_says_simulated():
    case = {"id": "test_0.T.test_it", "status": "passed", "seconds": 1, "text": ""}
    report = report_of(Attempt("passed", is_simulated=True, cases=[case]), Attempt("passed", device="cpu"))
    for text in (summary(report), as_markdown(report).decode()):
        assert "2 passed; 1 on simulated GPUs" in text.partition("\n")[0] and "no GPU was tested" in text
    names = [case.get("name") for case in ElementTree.fromstring(as_junit(report)).iter("testcase")]
    assert names == ["test_it [simulated]", "test_1"]
    assert [test["simulated"] for test in as_data(report)["tests"]] == [True, False]


def test_gpus_that_cannot_be_simulated_are_not_counted_as_simulated(project):
    pytest.importorskip("torch")
    project.write("name,gpus,framework\ntest_a,2,torch", test_a=PASSES)
    assert "cannot be simulated" in project.ctest(env={"GEN_TESTS_DEVICE": "simulate"})["test_a"].output
    assert not collect([project.build], None).simulated


def test_every_form_has_the_command_that_reruns():
    report = report_of(Attempt(cause="failed", rerun="gen-tests run test_0 -k test_it"))
    for text in (summary(report), as_markdown(report).decode(), as_junit(report).decode()):
        assert "gen-tests run test_0 -k test_it" in text


def test_near_their_timeout():
    text = summary(report_of(*(Attempt("passed", seconds=seconds, timeout=100) for seconds in (79, 81))))
    assert text.endswith("Near their timeout\n    81.0 s of 100 s  test_1")


@pytest.mark.parametrize(
    ("earlier", "now", "usual"),
    [([10, 11, 90], 25, 11), ([10, 11, 12], 20, None), ([0.1, 0.1], 1.5, None), ([10], 99, None)],
)
def test_much_slower(earlier, now, usual):
    test = Test("a", "", [Attempt("passed", seconds=now)], earlier=[PastRun(1, "passed", each) for each in earlier])
    assert trends.usual_seconds(test) == usual


def test_a_failure_older_than_the_history():
    assert " or before (20 runs)" in trends.age(Test("a", "", [Attempt()], earlier=[PastRun(1, "timed out", 1)] * 19))


def test_only_failures_with_one_cause_are_grouped():
    def raised(words, place):
        cause = f"rank 1 failed in T.test_it: {words}"
        return Attempt(cause=cause, report=f'failed:\nTraceback\n  File "/src/{place}.py", line 7, in f\n{words}')

    report = report_of(
        raised("MemoryError: tried to allocate 1.5 GiB on GPU 1", "a"),
        raised("MemoryError: tried to allocate 3.25 GiB on GPU 0", "b"),
        raised("AssertionError: 1 != 2", "helper"),
        raised("AssertionError: 3 != 4", "helper"),
        raised("AssertionError: 1 != 2", "c"),
        raised("KeyError: 1", "d"),
        raised("KeyError: 2", "e"),
        *[Attempt(cause=cause) for cause in ("SEGFAULT", "timed out after 5 s", "rank 1 was killed by SIGSEGV") * 2],
        *[Attempt("timed out", "timed out (the limit is 5 s), in test_m.test_it; before that, KeyError: 'x'")] * 4,
        *[Attempt(cause="CTest failed it: ValueError: found", is_judged_by_ctest=True)] * 2,
        *[Attempt(cause="it needs 4 GPUs", is_untested=True)] * 2,
    )
    shared = [(cause, len(tests)) for cause, tests in causes.sections(report)[0].groups if len(tests) > 1]
    assert shared == [
        ("MemoryError: tried to allocate 1.5 GiB on GPU 1", 2),
        ("the check at helper.py:7", 2),
        ("it needs 4 GPUs", 2),
    ]


def test_output_as_a_terminal_shows_it():
    assert readable("\x1b[1;31mred\x1b(B\x1b[m\r\n1%\r\x1b[K99%\r\nab\bc\x1b]0;title\x07\0\t.") == "red\n99%\nac?\t."


def test_lanes_show_idle_time():
    uses = [(100, 4, ["0"]), (102, 3, ["0"]), (100, 10, []), (101, 1, []), (102, 1, [])]
    attempts = [Attempt("passed", started=start, seconds=seconds, devices=on) for start, seconds, on in uses]
    lanes = [(lane.name, lane.idle, len(lane.bars)) for lane in timeline.lanes(report_of(*attempts, devices="01"))]
    assert lanes == [("GPU 0", 0.5, 2), ("GPU 1", 1, 0), ("worker 1", 0, 1), ("worker 2", 0.8, 2)]
    assert {lane.idle for lane in timeline.lanes(report_of(*attempts, Attempt("passed", seconds=5)))} == {None}
