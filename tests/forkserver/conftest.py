import sys
import textwrap

import pytest

from support import write

# In Paddle's place. It is quick, it counts its imports, and a test can change it.
FRAMEWORK = """
    import os, sys
    with open(os.environ["TEST_MARK"] + "/imports", "a") as imports:
        imports.write("x")
    print("the import speaks", file=sys.stderr)
    os.environ["SET_BY_THE_IMPORT"] = "1"
    FLAG, VERSION, held = os.environ.get("FLAGS_x"), 1, []
    try:
        import optional_helper
    except ImportError:
        optional_helper = None
    exec(os.environ.get("AT_IMPORT", ""))
"""


@pytest.fixture(autouse=True)
def _only_on_linux():
    if sys.platform != "linux":
        pytest.skip("ranks are forked on Linux only")


class Suite:
    """Rows whose modules import that framework."""

    def __init__(self, project):
        self.project = project
        self.folder = project.source.parent
        write(self.folder, {"site/paddle/__init__.py": FRAMEWORK})
        self.env = {"PYTHONPATH": self.folder / "site"}

    @staticmethod
    def module(body="pass", before=""):
        head = "import os, signal, subprocess, sys, time, unittest\n"
        says = "print('warm' if b'forkserver.parent' in open('/proc/self/cmdline', 'rb').read() else 'cold', 'rank')"
        case = textwrap.indent(f"{says}\n{textwrap.dedent(body)}", " " * 8)
        top = f"{head}{textwrap.dedent(before)}\nimport paddle\nMARK = os.environ['TEST_MARK']\n"
        return f"{top}class T(unittest.TestCase):\n    def test_it(self):\n{case}\n"

    def ctest(self, *arguments, **env):
        return self.project.ctest(*arguments, env=self.env | env)

    def started(self, *arguments, **env):
        return self.project.started("ctest", "--test-dir", self.project.build, *arguments, env=self.env | env)

    @property
    def imports(self):
        return len((self.folder / "imports").read_text())

    def named(self, name):
        return [each for each in self.project.processes_with_warm_parents() if each.name() == f"gen_tests:{name}"]


@pytest.fixture
def suite(project):
    return Suite(project)


@pytest.fixture(scope="module")
def module_suite(module_project):
    return Suite(module_project)
