"""Which cases run and how they count, under a row, a launcher and launch(). One project, run once."""

import json
import re
import textwrap
from typing import NamedTuple

import pytest

from support import PROJECT, Project, write

MAIN = "if __name__ == '__main__':\n    unittest.main()\n"
# Loading the plugins that happen to be installed would take most of the time.
QUICK_PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def case(body, more="", name="test_it"):
    imports = "import multiprocessing, os, subprocess, sys, threading, unittest\nfrom unittest import mock\n"
    return f"{imports}class T(unittest.TestCase):\n    def {name}(self):\n{textwrap.indent(body, ' ' * 8)}\n{more}\n"


def launches(arguments):
    return case(f"from gen_tests.testing import launch\nlaunch({arguments})")


class Row(NamedTuple):
    """Each has a folder of its own, in which `module` is test_<name>.py."""

    module: str
    status: str
    says: str
    files: dict | None = None
    launcher: str = ""


TWO = case("pass", "    def test_other(self): self.fail('unwanted')\n" + MAIN)
IN_CHILD = "child = multiprocessing.get_context({!r}).Process(target=check)\nchild.start(); child.join()"
CHECK = "def check(): assert 1 == 2, 'from afar'\n"
ONCE = "import os\nassert 'IMPORTED' not in os.environ\nos.environ['IMPORTED'] = '1'\n"
RUN = 'python "$TEST_TARGET_NAME.py"'
LEAVES_IN_A_SUBTEST = "for n in (1, 2):\n    with self.subTest(n=n):\n        if n == 2: os._exit(0)"

WHICH_CASES = {
    "without_pytest": Row(case("assert 'pytest' not in sys.modules"), "Passed", "1 run"),
    "handed_over": Row(
        ONCE + "def test_it():\n    size = 3\n    assert size + 1 == 5", "Failed", r"assert (\(3 \+ 1\)|4) == 5"
    ),
    "helper": Row(
        case("test_step(1)", "def test_step(model): pass"), "Passed", "1 run.*test_step is a helper, with arguments"
    ),
    "helper_under_a_set_up": Row(
        case("test_step(1)", "def test_step(model): pass"), "Failed", "fixture 'model' not found", {"pytest.ini": ""}
    ),
    "helper_beside_a_function": Row(
        case("pass", "def test_a(): pass\ndef test_b(modle): pass"), "Failed", "fixture 'modle' not found"
    ),
    "lacks_one_fixture": Row("def test_it(tmp_path, mdoel): pass", "Failed", "fixture 'mdoel' not found"),
    "mixin": Row(
        "import unittest\nclass TestMixin:\n    def test_it(self): self.assertEqual(self.size, 2)\n"
        "class TestTwo(TestMixin, unittest.TestCase):\n    size = 2",
        "Passed",
        "1 run",
    ),
    "marked_unittest": Row(
        "import unittest, pytest\nclass T(unittest.TestCase):\n    @pytest.mark.skip(reason='marked')\n"
        "    def test_it(self): self.fail()",
        "Skipped",
        "marked",
    ),
    "setup_method": Row(case("assert self.ready", "    def setup_method(self, _): self.ready = 1"), "Passed", "1 run"),
    "package": Row(
        "from . import types\nimport sibling\n" + case("assert types.OURS and __name__.startswith('package.')"),
        "Passed",
        "1 run",
        {"__init__.py": "", "types.py": "OURS = 1", "sibling.py": ""},
    ),
    "warnings": Row(
        case("import warnings; warnings.warn('old')"),
        "Failed",
        "UserWarning: old",
        {"tox.ini": "[pytest]\naddopts = -W error"},
    ),
    "doctests": Row(
        "import doctest\ndef one():\n    '''\n    >>> one()\n    2\n    '''\n    return 1\n"
        "def load_tests(loader, tests, pattern): return doctest.DocTestSuite(__name__)",
        "Failed",
        r"failed in test_doctests.one\b.*1 run",
        {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--doctest-modules'"},
    ),
    "plugin": Row(
        "def test_it(size): assert size == 2",
        "Passed",
        "1 run",
        {
            "setup.cfg": "[tool:pytest]\naddopts = -p sizes -p no:cacheprovider --strict-config other_folder",
            "sizes.py": "import pytest\n@pytest.fixture\ndef size(): return 2",
        },
    ),
    "xdist": Row(
        "import os\ndef test_it(): assert 'PYTEST_XDIST_WORKER' not in os.environ",
        "Passed",
        "1 run.*-n was dropped",
        {"pytest.ini": "[pytest]\naddopts = -p xdist -n 2"},
    ),
    "all_deselected": Row(
        case("pass"), "Skipped", "deselect every case", {"pytest.ini": "[pytest]\naddopts = -m nightly"}
    ),
    "bad_conftest": Row(case("pass"), "Failed", "failed in pytest's start.*KeyError", {"conftest.py": "{}['key']"}),
    "pytest_exits": Row(
        "import pytest\ndef test_a(): pass\ndef test_b(): pytest.exit('enough', 0)\ndef test_c(): pass",
        "Failed",
        "test_b",
    ),
    "runner_is_stopped": Row(
        case("self._outcome.result.stop()", "    def test_later(self): pass"), "Failed", "test_later never ran"
    ),
    "class_skips": Row(
        case("pass", "    test_b = test_it\n    @classmethod\n    def setUpClass(cls): raise unittest.SkipTest('no')"),
        "Skipped",
        "0 run, 2 skipped",
    ),
    "own_suite": Row(
        case("result = unittest.TestResult()\nunittest.FunctionTestCase(check).run(result)\nassert result.failures")
        + CHECK,
        "Passed",
        "1 run",
    ),
}
WHAT_PASSES = {
    "guarded_function": Row(
        "import os\ndef test_it():\n    if 'CARDS' in os.environ:\n        assert 1 == 2",
        "Skipped",
        "checked nothing.*test_guarded_function.py:3",
    ),
    "guarded_with_coverage": Row(
        case("if 'CARDS' in os.environ:\n    self.assertEqual(1, 2)", MAIN),
        "Skipped",
        "checked nothing",
        launcher='python -m coverage run "$TEST_TARGET_NAME.py" && python -m coverage report -m | grep "py .* 6$"',
    ),
    "guarded_subtests": Row(
        case(
            "for n in (1, 2):\n    with self.subTest(n=n):\n"
            "        if 'CARDS' in os.environ:\n            self.assertTrue(0)"
        ),
        "Skipped",
        "checked nothing",
    ),
    "guarded_subtests_under_pytest": Row(
        case(
            "for n in (1, 2):\n    with self.subTest(n=n):\n"
            "        if 'CARDS' in os.environ:\n            self.assertTrue(0)",
            "import pytest",
        ),
        "Skipped",
        "checked nothing",
    ),
    "every_subtest_skips": Row(
        case("for n in (1, 2):\n    with self.subTest(n=n): self.skipTest('no card')", "import pytest"),
        "Skipped",
        "no card",
    ),
    "one_subtest_skips": Row(
        case(
            "for n in (1, 2):\n    with self.subTest(n=n): self.assertTrue(n == 1 or self.skipTest(''))",
            "import pytest",
        ),
        "Passed",
        "1 run",
    ),
    "its_class_drops_it": Row(
        case("pass", "class Other(T):\n    def run(self, result): return result"), "Passed", "1 skipped"
    ),
    "a_hook_drops_it": Row(
        "def test_kept(): pass\ndef test_dropped(): assert False",
        "Failed",
        "test_dropped never ran",
        {"conftest.py": "def pytest_runtest_protocol(item): return 'dropped' in item.name or None"},
    ),
    "runs_under_other_names": Row(
        case(
            "pass",
            "    def run(self, result):\n        for size in (1, 2):\n            copy = T('test_it')\n"
            "            copy.id = lambda: f'size.{size}'\n            unittest.TestCase.run(copy, result)",
        ),
        "Passed",
        "2 run",
    ),
    "guarded_strict_xfail": Row(
        "import os, pytest\n@pytest.mark.xfail(strict=True)\n"
        "def test_it():\n    if 'CARDS' in os.environ:\n        assert 0",
        "Failed",
        "XPASS",
    ),
    "generator": Row(case("yield\nself.fail()"), "Failed", "test_it returned a generator"),
    "returns_generator": Row("def test_it(): return (1 / 0 for _ in 'a')", "Failed", "returned a generator"),
    "awaited": Row(
        "import unittest\nclass T(unittest.IsolatedAsyncioTestCase):\n    async def test_it(self): pass",
        "Passed",
        "1 run",
    ),
    "thread_under_pytest": Row(
        f"import threading\n{CHECK}def test_it():\n    t = threading.Thread(target=check); t.start(); t.join()",
        "Failed",
        "test_it:\nIn a thread.*from afar",
    ),
    "thread_error": Row(
        case("t = threading.Thread(target=lambda: 1 / 0); t.start(); t.join()"),
        "Passed",
        "ZeroDivisionError ended a thread",
    ),
    "thread_is_expected": Row(
        case(
            "with mock.patch('threading.excepthook') as hook:\n"
            "    t = threading.Thread(target=check); t.start(); t.join()\nhook.assert_called_once()",
            CHECK,
        ),
        "Passed",
        "1 run",
    ),
    "late_thread": Row(
        case("threading.Thread(target=lambda: (threading.main_thread().join(), check())).start()", CHECK),
        "Failed",
        "failed in a thread.*from afar",
    ),
    "fork": Row(case(IN_CHILD.format("fork"), CHECK), "Failed", "test_it:\nIn a child process.*from afar"),
    "forkserver": Row(
        case(IN_CHILD.format("forkserver"), "    test_later = test_it\n" + CHECK),
        "Failed",
        "2 run, 0 skipped, 2 failed",
    ),
    "mocks_by_search": Row(
        case(
            "assert os.write is not REAL[0]",
            "    @classmethod\n    def setUpClass(cls):  # as pyfakefs and freezegun do\n"
            "        for module in list(sys.modules.values()):\n"
            "            for name, value in list(vars(module).items()):\n"
            "                if any(value is real for real in REAL): setattr(module, name, mock.Mock())\n"
            "import time\nREAL = (os.write, os.open, time.time, time.monotonic)",
        ),
        "Passed",
        "1 run",
    ),
    "mocks": Row(
        case(
            "self.assertEqual(os.write.call_count, 0)",
            "    def run(self, result):\n"
            "        names = 'os.write os.open os.getpid os.environ time.time time.monotonic builtins.open'\n"
            "        patches = [mock.patch(name) for name in names.split()]\n"
            "        for patch in patches: patch.start()\n"
            "        super().run(result)\n"
            "        mock.patch.stopall()",
        ),
        "Passed",
        "1 run",
    ),
}
LAUNCHERS = {
    "discover": Row(case("pass"), "Passed", "1 run", launcher="python -m unittest discover"),
    "pytest_folder": Row("def test_it(): pass", "Passed", "1 run", launcher="pytest ."),
    "pytest_workers": Row("def test_a(): pass\ndef test_b(): pass", "Passed", "2 run", launcher="pytest -p xdist -n 1"),
    "our_launch": Row(case("pass", MAIN), "Passed", "our_launch passed: 1 run", launcher="gen-tests launch test_*.py"),
    "subtest_leaves": Row(case(LEAVES_IN_A_SUBTEST, MAIN), "Failed", r"during \S+test_it", launcher=RUN),
    "starts_no_python": Row(case("pass", MAIN), "Failed", "defines tests, but none ran", launcher="true"),
    "functions_not_run": Row("def test_it(tmp_path): pass", "Failed", "defines tests, but none ran", launcher=RUN),
    "leaves_at_the_top": Row("import os\nos._exit(0)\n" + case("pass", MAIN), "Failed", "left before", launcher=RUN),
    "plain_script": Row(
        "import os\nos.mkdir('once')\ndef test_step(model): pass",
        "Passed",
        "it has no cases",
        launcher=f"{RUN} && ls once",
    ),
    "calls_its_own": Row("def test_it(): pass\nglobals()['test' + '_it']()", "Passed", "it has no cases", launcher=RUN),
    "hands_its_own_on": Row(
        "import multiprocessing\ndef test_it(): pass\nmultiprocessing.Process(target=test_it).start()",
        "Passed",
        "it has no cases",
        launcher=RUN,
    ),
    "makes_its_own": Row(case("pass", "T().test_it()"), "Passed", "it has no cases", launcher=RUN),
    "below_a_case": Row(
        case("assert subprocess.run([sys.executable, 'inner.py']).returncode == 1", MAIN),
        "Passed",
        "1 run",
        {"inner.py": case("self.fail()", MAIN)},
        launcher=RUN,
    ),
    "own_result_class": Row(
        case("self.fail('unheard')")
        + "class Result(unittest.TestResult):\n    def addFailure(self, test, error): pass\n"
        "unittest.defaultTestLoader.loadTestsFromTestCase(T).run(Result())",
        "Failed",
        "unheard",
        launcher=RUN,
    ),
}
LAUNCHES = {
    "from_pytest": Row(
        "from gen_tests.testing import launch\ndef test_it(): launch('script.py')",
        "Passed",
        "1 run",
        {"script.py": "import pytest\n" + case("pass", MAIN)},
    ),
    "of_functions": Row(
        launches("'script.py'"),
        "Failed",
        r"script.test_b.*assert 3 == 4",
        {
            "script.py": ONCE
            + "import pytest\n@pytest.mark.skip\ndef test_a(): pass\ndef test_b():\n    size = 3\n    assert size == 4"
        },
    ),
    "without_main": Row(launches("'script.py'"), "Skipped", "none ran", {"script.py": case("pass")}),
    "all_leave": Row(
        launches("'script.py'"),
        "Skipped",
        "left before",
        {"script.py": "import os; os._exit(0)\n" + case("pass", MAIN)},
    ),
    "rank_leaves": Row(
        launches("'script.py'"),
        "Failed",
        "rank 1 exited",
        {"script.py": "import os, sys\nif os.environ['GEN_TESTS_RANK'] == '1': sys.exit()\n" + case("pass", MAIN)},
    ),
}
ROWS = WHICH_CASES | WHAT_PASSES | LAUNCHERS | LAUNCHES


def project_of(project, rows):
    for name, row in rows.items():
        cells = f"test_{name},300,{'run.sh' if row.launcher else ''}"
        files = {"testslist.csv": f"name,timeout,launcher\n{cells}\n", "run.sh": row.launcher}
        write(project.source / name, files | {f"test_{name}.py": row.module} | (row.files or {}))
    lists = "".join(f"gen_tests_add({name}/testslist.csv)\n" for name in rows)
    return project.write(top=f"{PROJECT}find_package(GenTests REQUIRED)\n{lists}")


def check(outcome, status, says):
    assert outcome.status == status and re.search(says, outcome.output, re.DOTALL), outcome.output


@pytest.fixture(scope="module")
def outcomes(module_project):
    return project_of(module_project, ROWS).ctest("-j3", env=QUICK_PYTEST)


@pytest.mark.parametrize("name", ROWS)
def test_outcome(outcomes, name):
    check(outcomes[f"test_{name}"], ROWS[name].status, ROWS[name].says)


def test_the_sources_are_not_written_to(outcomes, module_project):
    assert [path for path in module_project.source.rglob("*") if "cache" in path.name] == []


SETS_SIZE = "import pytest\n@pytest.fixture(autouse=True)\ndef size(monkeypatch): monkeypatch.setenv('SIZE', '2')"


@pytest.mark.parametrize(
    ("files", "status"),
    [
        ({"my project/conftest.py": SETS_SIZE}, "Passed"),
        ({"conftest.py": SETS_SIZE, "pytest.ini": ""}, "Passed"),
        ({"conftest.py": SETS_SIZE}, "Failed"),
    ],
    ids=["at the top", "above the top", "a stranger's"],
)
def test_a_conftest_above_the_list(project, tmp_path, files, status):
    write(tmp_path, files)
    outcome = project.write("name\ntest_a", test_a=case("assert os.environ['SIZE'] == '2'")).ctest(env=QUICK_PYTEST)[
        "test_a"
    ]
    assert outcome.status == status, outcome.output


def test_a_configuration_above_the_top_leaves_the_module_in_the_mirror(project, tmp_path):
    write(tmp_path, {"pytest.ini": ""})
    project.write("name\ntest_a", test_a=case("open(os.path.dirname(__file__) + '/written.txt', 'x').close()"))
    assert project.ctest(env=QUICK_PYTEST)["test_a"].status == "Passed"
    assert not list(project.source.rglob("written.txt"))


SELECTABLE = {
    "unittest": Row(TWO, "", ""),
    "pytest": Row("class T:\n    def test_it(self): pass\n    def test_other(self): assert 0\nTestT = T", "", ""),
    "launcher": Row(TWO, "", "", launcher=RUN),
    "pytest_launcher": Row(TWO, "", "", launcher="pytest"),
    "launch": Row(launches("'script.py'"), "", "", {"script.py": case("pass", MAIN, name="test_in_rank")}),
}


@pytest.fixture(scope="module")
def selectable(tmp_path_factory):
    return project_of(Project(tmp_path_factory.mktemp("selectable")), SELECTABLE)


def test_an_expression_selects(selectable):
    outcomes = selectable.ctest("-j3", env=QUICK_PYTEST | {"_GEN_TESTS_SELECT": "TEST_IT and .py and not other"})
    for name in SELECTABLE:
        check(outcomes[f"test_{name}"], "Passed", "1 run, 0 skipped")


def test_ids_select_exactly(selectable):
    ids = ["test_unittest.T.test_it", "test_pytest.TestT.test_it", "test_launcher.T.test_i"]
    outcomes = selectable.ctest(
        "-j3", "-E", "launch$|pytest_", env=QUICK_PYTEST | {"_GEN_TESTS_SELECT_IDS": json.dumps(ids)}
    )
    check(outcomes["test_unittest"], "Passed", "1 run, 0 skipped")
    check(outcomes["test_pytest"], "Passed", "1 run, 0 skipped")
    check(outcomes["test_launcher"], "Failed", "has none of the selected cases")


def test_selecting_nothing_fails(selectable):
    outcomes = selectable.ctest("-j3", env=QUICK_PYTEST | {"_GEN_TESTS_SELECT": "misspelt"})
    for name in SELECTABLE:
        check(outcomes[f"test_{name}"], "Failed", '-k "misspelt" selects no case')


def test_a_bad_expression_is_explained(selectable):
    outcomes = selectable.ctest("-R", "test_unittest|test_launcher", env=QUICK_PYTEST | {"_GEN_TESTS_SELECT": "a and"})
    for name in ("test_unittest", "test_launcher"):
        check(outcomes[name], "Failed", '-k "a and" is not an expression: at column 6')
        assert "Traceback" not in outcomes[name].output
