"""Plain pytest on modules whose rows have ranks."""

import os
import re
import sys
from xml.etree import ElementTree

import pytest

from support import PASSES, run, write
from terminal import on_terminal

# The others that are installed here would take most of each rank's time.
ONLY_OUR_PLUGIN = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1, "PYTEST_PLUGINS": "gen_tests.pytest_plugin"}
FILES = {
    "testslist.csv": """
        name,ranks,envs,matrix,conditions,disabled
        test_a_plain,,,,,
        test_cases,2,LIMIT=3;PYTHONPATH=lib,,,
        test_fails,2,,,,
        test_gated,2,,,WITH_EXTRAS,
        test_leaves,2,,,,
        test_matrix,2,,size=1|2,,
        test_needs_peers,2,,,,
        test_off,2,,,,waits for a driver
        test_z_plain,,,,,
    """,
    "lib/helper.py": "import os\nLIMIT = os.environ['LIMIT']\n",
    "conftest.py": """
        import os, pytest
        @pytest.fixture(scope="session")
        def rank():
            return os.environ.get("GEN_TESTS_RANK")
    """,
    "test_a_plain.py": "def test_here(rank):\n    assert rank is None\n",
    "test_z_plain.py": "import os\ndef test_here(rank):\n    assert rank is None and 'LIMIT' not in os.environ\n",
    "test_cases.py": """
        import os, unittest, pytest, helper
        def note(text):
            with open(os.environ["NOTES"], "a") as file:
                print(text, os.environ["GEN_TESTS_RANK"], os.getpid(), file=file)
        @pytest.mark.parametrize("word", ["a::b", "c"])
        def test_word(word, rank):
            note(word)
            assert rank in ("0", "1") and helper.LIMIT == "3"
        class TestOld(unittest.TestCase):
            def test_unit(self):
                note("unit")
            @unittest.skip("not today")
            def test_skipped(self):
                pass
    """,
    "test_fails.py": """
        import os, pathlib, time
        def test_before():
            pass
        def test_wrong(rank):
            print("said on rank", rank)
            pathlib.Path(os.environ["TMPDIR"], rank).touch()
            while rank == "1" and not pathlib.Path(os.environ["TMPDIR"], "0").exists():
                time.sleep(0.02)
            assert rank == "0"
        def test_after():
            pass
    """,
    "test_leaves.py": """
        import atexit, os
        def test_it():
            atexit.register(os.abort)
    """,
    "test_matrix.py": """
        import os
        def test_any():
            pass
        def test_small():
            assert os.environ["GEN_TESTS_MATRIX_SIZE"] == "1"
    """,
    "test_needs_peers.py": "import os\nassert os.environ['PADDLE_TRAINERS_NUM'] == '2'\n" + PASSES,
    "test_gated.py": PASSES,
    "test_off.py": PASSES,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin") / "my tests"
    write(folder, FILES)
    return folder


def outcomes(folder, *arguments):
    """For each case, how it ended and what pytest shows of it. Then what the ranks have noted."""
    notes, junit = folder.parent / "notes", folder.parent / "junit.xml"
    notes.write_text("")
    options = (f"--junitxml={junit}", "-o", "junit_logging=all", "-W", "error")
    output = run(
        sys.executable,
        "-m",
        "pytest",
        *options,
        *arguments,
        cwd=folder,
        env=ONLY_OUR_PLUGIN | {"NOTES": notes},
        status=None,
    )
    assert "INTERNALERROR" not in output, output
    found = {}
    for case in ElementTree.parse(junit).iter("testcase"):
        kind = next((child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed")
        found[f"{case.get('classname')}.{case.get('name')}"] = kind, "".join(case.itertext())
    return found, [line.split() for line in notes.read_text().splitlines()]


@pytest.fixture(scope="module")
def everything(folder):
    return outcomes(folder)


@pytest.mark.parametrize(
    ("case", "kind", "text"),
    [
        ("test_a_plain.test_here", "passed", ""),
        ("test_z_plain.test_here", "passed", ""),
        ("test_cases.test_word[a::b]", "passed", ""),
        ("test_cases.TestOld.test_unit", "passed", ""),
        ("test_cases.TestOld.test_skipped", "skipped", "not today"),
        ("test_fails.test_before", "passed", ""),
        ("test_fails.test_wrong", "failure", "(?s)rank 1 failed in.*assert '1' == '0'.*said on rank 1"),
        ("test_fails.test_after", "skipped", "the ranks were stopped"),
        ("test_leaves.test_it", "failure", "SIGABRT"),
        ("test_matrix.test_any", "passed", ""),
        ("test_matrix.test_small", "failure", r"test_matrix\.size=2: rank"),
        ("test_needs_peers.on_its_ranks", "passed", ""),
        ("test_gated.T.test_it", "skipped", "conditions of testslist.csv:5"),
        ("test_off.T.test_it", "skipped", "waits for a driver"),
    ],
)
def test_each_case_is_reported_as_its_own(everything, case, kind, text):
    found, _ = everything
    assert found[case][0] == kind and re.search(text, found[case][1]), found[case]


def test_a_module_is_one_launch(everything):
    _, notes = everything
    assert sorted(note[:2] for note in notes) == [[word, rank] for word in ("a::b", "c", "unit") for rank in "01"]
    assert len({pid for _, _, pid in notes}) == 2


def test_only_the_selected_cases_run(folder):
    found, notes = outcomes(folder, "test_cases.py::test_word[c]", "test_cases.py::TestOld", "-k", "not skipped")
    assert [kind for kind, _ in found.values()] == ["passed", "passed"]
    assert {word for word, _, _ in notes} == {"c", "unit"}


def test_the_projects_build_tree_decides_the_guards(project):
    project.write("name,ranks,conditions\ntest_a,2,WITH_EXTRAS\n", test_a=PASSES)
    run("cmake", "-S", project.source, "-B", project.source / "build", "-DWITH_EXTRAS=ON")
    assert "1 passed" in run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", cwd=project.suite)
    project.write("name,ranks,conditions\ntest_a,two,WITH_EXTRAS\n")
    assert "testslist.csv:2: error" in run(sys.executable, "-m", "pytest", cwd=project.suite, status=2)


def test_pdb_opens_on_the_rank(folder):
    with on_terminal(
        sys.executable, "-m", "pytest", "test_fails.py::test_wrong", "--pdb", cwd=folder, env=ONLY_OUR_PLUGIN
    ) as terminal:
        assert "[rank 1] " in terminal.expect("(Pdb rank 1) ")
        assert "'1'" in terminal.command("p rank", "(Pdb rank 1) ")
        terminal.type("continue\n")
        assert terminal.finish() == 1
    assert "1 failed" in terminal.screen


def test_without_a_list_it_imports_nothing(tmp_path):
    ours = "sorted(name for name in sys.modules if name.startswith('gen_tests'))"
    write(
        tmp_path,
        {"test_it.py": f"import sys\ndef test_it():\n    assert {ours} == ['gen_tests', 'gen_tests.pytest_plugin']\n"},
    )
    assert "1 passed" in run(sys.executable, "-m", "pytest", cwd=tmp_path)


@pytest.mark.parametrize("variables", [{"RANK": 0, "WORLD_SIZE": 1, "LOCAL_RANK": 0}, {"PADDLE_TRAINER_ID": 0}])
def test_a_rank_in_the_shell_is_no_launcher(folder, variables):
    env = ONLY_OUR_PLUGIN | variables | {"NOTES": os.devnull}
    assert "3 passed" in run(sys.executable, "-m", "pytest", "test_cases.py", cwd=folder, env=env)


def test_every_size_and_part_in_its_working_directory(tmp_path):
    module = """
        import os, pytest
        @pytest.mark.parametrize("word", "abc")
        def test_word(word):
            with open("notes", "a") as file:
                print(word, os.environ["GEN_TESTS_WORLD_SIZE"], file=file)
            if word == "c":
                pytest.skip("not c")
    """
    testlist = "name,ranks,parts,working_directory\ntest_m,1|2,2,here"
    write(tmp_path / "suite", {"testslist.csv": testlist, "test_m.py": module, "here/notes": ""})
    found, _ = outcomes(tmp_path / "suite")
    assert [kind for kind, _ in found.values()] == ["passed", "passed", "skipped"]
    assert "not c" in found["test_m.test_word[c]"][1]
    notes = tmp_path / "suite/here/notes"
    assert sorted(notes.read_text().splitlines()) == [f"{word} {size}" for word in "abc" for size in (1, 2, 2)]
    assert outcomes(tmp_path / "suite", "test_m.py::test_word[b]")[0]["test_m.test_word[b]"][0] == "passed"


def test_under_another_launcher_it_stays_out_of_the_way(folder):
    env = ONLY_OUR_PLUGIN | {"PADDLE_TRAINER_ID": 0, "PADDLE_RANK_IN_NODE": 0}
    output = run(sys.executable, "-m", "pytest", "test_gated.py", cwd=folder, env=env)
    assert "1 passed" in output
