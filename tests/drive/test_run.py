"""`gen-tests run`, in a folder of lists and in CMake projects."""

import json
import os
import re
import shutil

import pytest

from gen_tests.buildtree import history
from support import PASSES, PROJECT, TOOLS, WITH_OUR_MACROS, run, write

LIST = """
    name,ranks,envs,matrix,conditions,disabled
    test_norm,2,LIMIT=3,,,
    test_sizes,,,size=1|2,,
    test_gated,,,,WITH_EXTRAS,
    test_off,,,,,waits for a driver
"""
NORM = """
    import os, unittest
    class TestNorm(unittest.TestCase):
        def test_clip(self):
            self.assertEqual((os.environ["LIMIT"], os.environ["GEN_TESTS_WORLD_SIZE"]), ("3", "2"))
        def test_scale(self):
            self.assertFalse(os.environ.get("BREAK") == os.environ["GEN_TESTS_RANK"], "wrong scale")
        def test_scale_twice(self):
            pass
"""
ODD = """
    import os, pytest
    @pytest.mark.parametrize("word", ["it's $HOME", "a b", "a"])
    def test_word(word):
        assert not os.environ.get("BREAK") or word == "a"
"""


def gen_tests_run(folder, *arguments, **options):
    return run(TOOLS / "python", "-m", "gen_tests", "run", *arguments, cwd=folder, **options)


def red(folder, *arguments, **options):
    """A test's traceback is in the output."""
    output = run(
        "sh", "-c", '"$@"; echo "status $?"', "-", "gen-tests", "run", *arguments, cwd=folder, status=None, **options
    )
    assert output.endswith("status 1\n"), output
    return output


def ran(folder):
    results = [json.loads(path.read_text()) for path in folder.glob("build/GenTests/tests/*/*/result.json")]
    last = max(results, key=lambda result: result["started"])["run"]
    return {result["name"]: result for result in results if result["run"] == last}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run") / "my [tests]"
    files = {"testslist.csv": LIST, "test_norm.py": NORM, "test_sizes.py": PASSES, "test_gated.py": PASSES}
    write(folder, files | {"below/testslist.csv": "name\ntest_odd\n", "below/test_odd.py": ODD})
    output = gen_tests_run(folder)
    assert "testslist.csv: 3 registered, 1 not for this build, 1 disabled" in output
    assert "4 passed" in output.rpartition("Total Test time")[2]
    assert not list(folder.glob("CMakeLists.txt"))
    return folder


@pytest.mark.parametrize(
    ("where", "names", "tests"),
    [
        (".", ["test_sizes"], {"test_sizes.size=1", "test_sizes.size=2"}),
        (".", ["test_sizes.size=2", "below"], {"test_sizes.size=2", "test_odd"}),
        ("below", ["../test_norm.py"], {"test_norm"}),
    ],
)
def test_names(folder, where, names, tests):
    assert "configuring" not in gen_tests_run(folder / where, *names)
    assert set(ran(folder)) == tests


def test_k_over_several_tests_runs_only_what_it_selects(folder):
    history_file = folder / "build/GenTests/history.jsonl"
    durations = history.durations(history.read(history_file))
    gen_tests_run(folder, "test_norm", "test_sizes.size=1", "-k", "clip or twice")
    results = ran(folder)
    assert [case["id"].rpartition(".")[2] for case in results["test_norm"]["cases"]] == [
        "test_clip",
        "test_scale_twice",
    ]
    assert results["test_sizes.size=1"]["status"] == "skipped"
    assert history.durations(history.read(history_file)) == durations


@pytest.mark.parametrize("arguments", [("test_norm", "-k", "absent"), ("test_sizes", "--case", "T.test_absent")])
def test_selecting_nothing_is_red(folder, arguments):
    assert "absent" in red(folder, *arguments)


def test_a_failure_prints_the_command_for_just_its_case(folder):
    output = red(folder, "test_norm", env={"BREAK": 1})
    command = "gen-tests run test_norm --case TestNorm.test_scale"
    assert f"gen_tests: rerun: {command}\n" in output and ran(folder)["test_norm"]["rerun"] == command
    assert "test_norm passed: 1 run" in run("sh", "-c", command, cwd=folder)


def test_under_plain_ctest_each_failed_case_has_a_command_that_works_anywhere(folder):
    env = {"BREAK": 1, "GEN_TESTS_DEVICE": "cpu"}
    output = run("ctest", "--test-dir", folder / "build", "-R", "odd", "--output-on-failure", env=env, status=None)
    first, second, whole = re.findall(r"gen_tests: rerun: (.*)", output)
    assert first.startswith("GEN_TESTS_DEVICE=cpu gen-tests run test_odd") and "[a b]" in second
    assert "--case" not in whole and "an earlier case" in whole
    run("sh", "-c", first, cwd="/")
    assert [case["id"] for case in ran(folder)["test_odd"]["cases"]] == ["test_odd.test_word[it's $HOME]"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["test_nrom"], "did you mean test_norm?"),
        (["test_gated"], "the guard WITH_EXTRAS is false"),
        (["test_off"], "waits for a driver"),
        (["-k", "a and"], "is not an expression"),
        (["test_norm", "--pdb"], "--pdb needs a terminal"),
        (["-D", "WITH_EXTRAS"], "write VAR=VALUE"),
        (["--build", "test_norm.py"], "takes a folder"),
        (["--build", "."], "a folder of its own"),
    ],
)
def test_bad_input(folder, arguments, message):
    assert message in gen_tests_run(folder, *arguments, status=2)


def test_a_ctest_that_ran_nothing_does_not_show_an_earlier_summary(folder):
    gen_tests_run(folder, "test_sizes.size=1")
    assert "passed" not in red(folder, "--", "--repeat", "wrongly")
    assert "passed" not in red(folder, "--", "-L", "absent")


def test_it_follows_edits_to_the_lists(tmp_path):
    assert "To begin, write one" in gen_tests_run(tmp_path, status=2) and not os.listdir(tmp_path)
    write(tmp_path, {"testslist.csv": "name,timeout\ntest_a,2m\n", "test_a.py": PASSES, "test_b.py": PASSES})
    output = gen_tests_run(tmp_path, status=2)
    assert "\ntestslist.csv:2: error: " in output and "CMake Error" not in output
    write(tmp_path, {"testslist.csv": "name,conditions\ntest_a,WITH_A\n"})
    assert "has no test to run" in gen_tests_run(tmp_path, status=2)
    assert "test_a passed" in gen_tests_run(tmp_path, "-DWITH_A=ON")
    write(tmp_path, {"testslist.csv": "name,conditions\ntest_b,WITH_A\n"})
    assert "test_b passed" in gen_tests_run(tmp_path)
    shutil.rmtree(tmp_path / "build/GenTests")
    assert "test_b passed" in gen_tests_run(tmp_path)
    # The folder becomes a project.
    top = PROJECT + "find_package(GenTests REQUIRED)\nset(WITH_A ON)\ngen_tests_add(testslist.csv)\nmessage(ours)\n"
    write(tmp_path, {"CMakeLists.txt": top})
    assert re.search(r"(?s)\nours\n.*test_b passed", gen_tests_run(tmp_path))


def test_a_project_is_found_from_below_and_its_generated_files_are_renewed(project):
    top = PROJECT + "find_package(GenTests REQUIRED)\nadd_subdirectory(suite)\n"
    project.write("name\ntest_a\n", top=top, test_a=PASSES, test_b=PASSES)
    # Without our environment on PATH.
    assert "test_a passed" in gen_tests_run(project.suite, env={"PATH": os.defpath})
    project.write("name\ntest_b\n", top=top)
    assert "test_b passed" in gen_tests_run(project.suite)
    write(project.suite, {"new/testslist.csv": "name\ntest_c\n", "new/test_c.py": PASSES})
    gen_tests_run(project.suite)
    assert set(ran(project.source)) == {"test_b", "test_c"}


@pytest.mark.skipif(not shutil.which("cc"), reason="there is no C compiler")
def test_a_program_is_built_before_it_runs_and_only_then(project):
    top = WITH_OUR_MACROS + "enable_language(C)\nadd_executable(tool suite/tool.c)\nadd_test(NAME plain COMMAND tool)\n"
    testlist = "name,command\ntest_a,\ntest_tool,tool\n"
    project.write(testlist, {"tool.c": "int main(void) { return 0; }"}, top=top, test_a=PASSES)
    gen_tests_run(project.source, "test_a", "--build", project.build)
    assert not (project.build / "tool").exists()
    assert "1 passed" in gen_tests_run(project.source, "plain", "--build", project.build)
    assert "only in tests under" in gen_tests_run(project.build, "plain", "-k", "x", status=2)
    write(project.suite, {"tool.c": "int main(void) { return 3; }"})
    assert "status 3" in red(project.source, "test_tool", "--build", project.build)


def test_a_folder_whose_name_is_not_utf_8(tmp_path):
    folder = tmp_path / os.fsdecode(b"caf\xe9")
    write(folder, {"testslist.csv": "name\ntest_a", "test_a.py": PASSES})
    assert "test_a passed" in gen_tests_run(folder)
    output = gen_tests_run(folder)
    assert "test_a passed" in output and "configuring" not in output


def test_another_users_tree_is_not_found_by_searching(tmp_path):
    if os.geteuid():
        pytest.skip("only root can give a folder to another user")
    write(tmp_path, {"theirs/testslist.csv": "name\ntest_a", "theirs/test_a.py": PASSES})
    gen_tests_run(tmp_path)
    run("chown", "-R", 65534, tmp_path / "build")
    write(tmp_path / "mine", {"testslist.csv": "name\ntest_b", "test_b.py": PASSES})
    output = gen_tests_run(tmp_path / "mine")
    assert "test_b passed" in output and "test_a" not in output and (tmp_path / "mine/build").is_dir()
    assert "is another user's" in gen_tests_run(tmp_path, status=2)
