"""A test's working directory and its temporary folder, through real ctest."""

import os
import re
import shutil
import sys

import pytest

from support import PASSES, run, snapshot, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs links and /dev/shm")

TESTS = {
    "walks": "assert sum(len(files) for _, _, files in os.walk('golden')) == 2100",
    "hidden": "assert [each.name for each in Path('.').rglob('*.dat')] == ['a.dat']",
    "siblings": "assert {each.name for each in Path(__file__).parent.parent.rglob('*.csv')} >= {'far.csv'}",
    "overwrites": "assert Path('data/in.txt').read_text() == 'source'; Path('data/in.txt').write_text('mine')",
    "overwrites_too": "assert Path('data/in.txt').read_text() == 'source'; os.system('echo mine > data/in.txt')",
    "writes_beside": "Path('../other/deep/new.txt').write_text('new'); Path('../../above.txt').write_text('up')",
    "edits_a_copy": "os.system('cp -r ../other $TMPDIR && echo mine > $TMPDIR/other/deep/far.csv') and self.fail()",
    "resolves": "Path(__file__).resolve().with_name('beside.txt').write_text('new')",
    "above_the_project": "assert (Path(__file__).resolve().parents[2] / 'outside.txt').read_text() == 'outside'",
    "python_path": "import deep; Path(deep.__path__[0], 'model.bin').open('x')",
    "pwd": "Path(os.environ['PWD'], 'by_pwd.txt').open('x'); assert os.path.exists('by_pwd.txt')",
    "link": "assert os.readlink('latest') == 'data/in.txt' and Path('latest').read_text() == 'source'",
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
    project.write("\n".join(["name,envs", *(f"{name},PYTHONPATH=../other" for name in modules)]), files, **modules)
    (project.suite / "latest").symlink_to("data/in.txt")
    write(project.source, {"other/deep/far.csv": "", ".git/HEAD": "head"})
    write(project.source.parent, {"outside.txt": "outside"})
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


@pytest.mark.slow
def test_a_hundred_thousand_files_are_not_the_tests_time(project):
    project.write("name,timeout\ntest_a,4", test_a=PASSES)
    for number in range(100):
        (folder := project.suite / "data" / str(number)).mkdir(parents=True)
        for name in range(1000):
            os.close(os.open(folder / str(name), os.O_CREAT))
    status, output = project.ctest()["test_a"]
    shutil.rmtree(project.source.parent)
    assert status == "Passed" and re.search(r"working directory took \d+ s to prepare, for 100,", output), output


def test_a_conftest_above_a_list_that_lies_in_no_project(tmp_path):
    conftest = "def pytest_generate_tests(metafunc): metafunc.parametrize('size', [1, 2])"
    files = {"conftest.py": conftest, "a/b/testslist.csv": "name\ntest_a", "a/b/test_a.py": "def test_it(size): pass"}
    write(tmp_path / "top", files)
    assert "passed: 2 run" in run(sys.executable, "-m", "gen_tests", "run", cwd=tmp_path / "top")


@pytest.mark.parametrize("flags", [["-I"], []])
def test_the_hooks_variable_is_only_a_switch(tmp_path, flags):
    write(tmp_path, {"sitecustomize.py": "print('a stranger')"})
    env = {"_GEN_TESTS_PACKAGES": f"{tmp_path}=paddle", "_GEN_TESTS_HOOK": tmp_path}
    program = "import sys; print('gen_tests.rank.startup' in sys.modules)"
    assert run(sys.executable, *flags, "-c", program, env=env) == "True\n"
