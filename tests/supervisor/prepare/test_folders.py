"""A test's working directory and its temporary folder, through real ctest."""

import os
import re
import sys

import pytest

from support import snapshot, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links and /dev/shm")

TESTS = {
    "walks": "assert sum(len(files) for _, _, files in os.walk('golden')) == 2100",
    "hidden": "assert [each.name for each in Path('.').rglob('*.dat')] == ['a.dat']",
    "siblings": "assert {each.name for each in Path(__file__).parent.parent.rglob('*.csv')} >= {'far.csv'}",
    "overwrites": "assert Path('data/in.txt').read_text() == 'source'; Path('data/in.txt').write_text('mine')",
    "overwrites_too": "assert Path('data/in.txt').read_text() == 'source'; os.system('echo mine > data/in.txt')",
    "writes_beside": "Path('../other/deep/new.txt').write_text('new'); Path('../../above.txt').write_text('up')",
    "sees_git": "assert Path('../.git/HEAD').read_text() == 'head'",
    "temporary": """
        print("folder", tempfile.gettempdir())
        assert os.listdir(tempfile.gettempdir()) == []
        deep = tempfile.mkdtemp(prefix="pymp-")
        socket.socket(socket.AF_UNIX).bind(deep + "/listener-" + "x" * 40)
        os.chmod(deep, 0)
    """,
}
HEAD = "import os, socket, tempfile, unittest\nfrom pathlib import Path\n"
HEAD += "class T(unittest.TestCase):\n    def test_it(self):\n"


@pytest.fixture(scope="module")
def ran(module_project):
    project = module_project
    project.build = project.source / "build"
    files = {f"golden/{n % 7}/{n}.txt": "" for n in range(2100)} | {"data/in.txt": "source", ".secret/a.dat": ""}
    modules = {f"test_{name}": f"{HEAD}        {body}" for name, body in TESTS.items()}
    project.write("\n".join(["name", *modules]), files, **modules)
    write(project.source, {"other/deep/far.csv": "", ".git/HEAD": "head"})
    project.configure()
    project.before = snapshot(project.suite) | snapshot(project.source / "other")
    project.long_temporary = project.source.parent / ("long" * 20)
    project.long_temporary.mkdir()
    project.outcomes = project.ctest("-j2", "--repeat", "until-fail:2", env={"TMPDIR": project.long_temporary})
    return project


@pytest.mark.parametrize("name", TESTS)
def test_it_sees_what_it_would_see_in_the_sources(ran, name):
    assert ran.outcomes[f"test_{name}"].status == "Passed", ran.outcomes[f"test_{name}"].output


def test_what_it_writes_stays_in_the_build_tree(ran):
    assert snapshot(ran.suite) | snapshot(ran.source / "other") == ran.before
    kept = ran.build / "GenTests/tests"
    assert (kept / "test_overwrites/1/work/suite/data/in.txt").read_text() == "mine"
    assert (kept / "test_writes_beside/2/work/other/deep/new.txt").read_text() == "new"
    assert not (kept / "test_walks/1/work").exists() and not (ran.source.parent / "above.txt").exists()


def test_no_link_to_a_folder_stays_in_the_build_tree(ran):
    folders = [os.path.join(parent, name) for parent, names, _ in os.walk(ran.build) for name in names]
    assert list(filter(os.path.islink, folders)) == []


def test_the_temporary_folder_is_removed(ran):
    folder = re.search(r"folder (\S+)", ran.outcomes["test_temporary"].output)[1]
    assert not os.path.exists(folder) and os.listdir(ran.long_temporary) == []
