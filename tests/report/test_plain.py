"""Plain tests: the report has CTest's status and their output, and guesses nothing."""

import json
import shutil
import sys
from pathlib import Path

from gen_tests.report import causes, timeline, trends
from gen_tests.report.collect import collect
from support import PASSES, PROJECT, WITH_OUR_MACROS, run, write

DOES_AS_TOLD = 'add_test(NAME plain COMMAND sh -c "eval \\"$DO\\"")\n'
MISLEADING = """
    import sys, traceback
    try:
        {}["optional"]
    except KeyError:
        traceback.print_exc(file=sys.stdout)
    for step in range(int(sys.argv[1])):
        print("step", step)
    print("ValueError: the real cause", "cleaning up", sep="\\n")
    sys.exit(1)
"""


def with_tests(project, more, top=WITH_OUR_MACROS):
    return project.write("name\ntest_a", top=top + more, test_a=PASSES)


def by_name(build):
    return {test.name: test for test in collect([build], None).tests}


def test_the_cause_is_ctests_status_and_both_ends_of_the_output_are_kept(project):
    write(project.source, {"misleading.py": MISLEADING})
    lengths = {"short": 1, "long": 10_000, "huge": 300_000}
    script = f'"{sys.executable}" "{project.source}/misleading.py"'
    with_tests(project, "".join(f"add_test(NAME {name} COMMAND {script} {n})\n" for name, n in lengths.items())).ctest()
    report = collect([project.build], None)
    (section,) = causes.sections(report)
    assert [(cause, len(tests)) for cause, tests in section.groups] == [("Failed", 1)] * 3
    for name in lengths:
        attempt = by_name(project.build)[name].last
        (output,) = attempt.logs
        assert bool(output["head"]) == (name != "short") and len(output["head"] + output["tail"]) <= 40_000
        assert (output["head"] or output["tail"]).startswith("Traceback")
        assert output["tail"].endswith("the real cause\ncleaning up")
        path, _, line = attempt.output_at.rpartition(":")
        assert Path(path).read_text().split("\n")[int(line) - 1].startswith("Traceback")


def test_how_a_test_ended(project, ctest, carried):
    more = "add_test(NAME waits COMMAND sleep 99)\nset_tests_properties(waits PROPERTIES TIMEOUT 0.5)"
    with_tests(project, DOES_AS_TOLD + more)
    assert not ctest("-E", "test_a", do="kill -SEGV $$")
    tests = by_name(carried(project.build))
    assert tests["plain"].last.cause == "Failed or crashed; CTest's log does not say which"
    assert tests["waits"].status == "timed out"
    for flags in (("-T", "Test"), ("-O", "Testing/ctest.txt")):
        assert not ctest("-R", "plain", *flags, do="kill -SEGV $$")
        assert by_name(project.build)["plain"].last.cause == "SEGFAULT"


def test_gen_tests_run_asks_for_junit(project):
    with_tests(project, DOES_AS_TOLD).configure()
    output = project.gen_tests("run", "--build", project.build, env={"DO": "kill -SEGV $$"}, status=1)
    assert "plain: SEGFAULT" in output and "<failure" in (project.build / "Testing/junit.xml").read_text()


def test_runs_that_were_never_reported_count(project, ctest):
    with_tests(project, DOES_AS_TOLD + "set_tests_properties(plain PROPERTIES SKIP_RETURN_CODE 77)")
    for do in ("true", "false", "exit 77", "false", "false"):
        ctest("-R", "plain", do=do)
    plain = by_name(project.build)["plain"]
    assert [each.status for each in plain.earlier] == ["passed", "failed", "failed"]
    assert trends.age(plain).endswith("(3 runs)") and not trends.is_new(plain)


def test_a_run_that_was_reported_counts_once(project, ctest):
    with_tests(project, DOES_AS_TOLD)
    for _ in range(3):
        ctest(do="false")
        collect([project.build], None)
    lines = (project.build / "GenTests/history.jsonl").read_text().splitlines()[1:]
    assert sorted(json.loads(line)[0] for line in lines) == ["plain"] * 3 + ["test_a"] * 3


def test_without_our_macros_the_age_of_a_failure_is_not_known(project, ctest, tmp_path):
    with_tests(project, DOES_AS_TOLD, top=PROJECT + "enable_testing()\n")
    assert not ctest(do="false")
    assert "Failures of unknown age\n  plain: " in project.gen_tests("report", project.build, status=1)
    assert not trends.is_new(by_name(project.build)["plain"])
    assert ctest() and collect([project.build], tmp_path / "history").is_green
    assert not ctest(do="false")
    assert trends.age(collect([project.build], tmp_path / "history").tests[0]) == "new since its last report"


def test_owners_and_labels_are_in_a_copy_and_follow_the_project(project, ctest, carried):
    for owner in ("team-io", 'équipe "comm"; night'):
        properties = f'GEN_TESTS_OWNER [[{owner}]] GEN_TESTS_NOTES "see the wiki" LABELS "unit;fast"'
        with_tests(project, f"{DOES_AS_TOLD}set_tests_properties(plain PROPERTIES {properties})").configure()
        assert ctest("-R", "plain")
        copy = carried(project.build)
        for plain in (by_name(build)["plain"] for build in (project.build, copy)):
            assert (plain.owner, plain.notes, plain.labels) == (owner, "see the wiki", ["fast", "unit"])
        shutil.rmtree(copy)


def test_tests_of_one_name_do_not_share_a_past_or_an_owner(project):
    write(project.source, {"other/CMakeLists.txt": "add_test(NAME plain COMMAND true)"})
    more = "set_tests_properties(plain PROPERTIES GEN_TESTS_OWNER me)\nadd_subdirectory(other)"
    for _ in range(2):
        with_tests(project, DOES_AS_TOLD + more).ctest("-R", "plain", env={"DO": "false"})
    tests = collect([project.build], None).tests
    assert sorted((test.status, test.earlier, test.owner) for test in tests) == [("failed", [], ""), ("passed", [], "")]
    assert not any(map(trends.is_new, tests))


def test_a_preset_and_a_generator_with_several_configurations(project):
    preset = {"name": "all", "configurePreset": "all", "configuration": "Debug"}
    presets = {
        "version": 6,
        "configurePresets": [{"name": "all", "binaryDir": str(project.build)}],
        "testPresets": [preset | {"output": {"outputJUnitFile": "Testing/junit.xml"}}],
    }
    write(project.source, {"CMakePresets.json": json.dumps(presets)})
    with_tests(project, DOES_AS_TOLD + "set_tests_properties(plain PROPERTIES GEN_TESTS_OWNER me)")
    project.configure("-GNinja Multi-Config")
    run("ctest", "--preset", "all", cwd=project.source, env={"DO": "kill -SEGV $$"}, status=None)
    plain = by_name(project.build)["plain"]
    assert (plain.last.cause, plain.owner) == ("SEGFAULT", "me")


def test_no_process_watches_them_and_the_timeline_gives_no_idle_share(project, tmp_path):
    more = f'add_test(NAME plain COMMAND sh -c "cat /proc/[0-9]*/cmdline > {tmp_path}/commands; true")'
    with_tests(project, more).ctest()
    assert f"gen_tests.schedule\0{project.build}".encode() not in (tmp_path / "commands").read_bytes()
    report = collect([project.build], None)
    assert [test.name for test in timeline.untimed(report.runs[0])] == ["plain"]
    assert [(lane.idle, len(lane.bars)) for lane in timeline.lanes(report)] == [(None, 1)]
