"""adopt on test files that no CMake registers."""

import ast
import sys
import textwrap

import pytest

from gen_tests.adopt.from_files.launchers import sign_in
from gen_tests.frameworks.registry import adapter_for
from support import HEADER, PASSES, run, snapshot, write

FILES = {
    "tests/unit/test_util.py": PASSES,
    "tests/unit/ops_test.py": "def test_it():\n    return\n    import torch",
    "tests/unit/test_helpers.py": "def make(): pass",
    "tests/unit/test_a.b.py": PASSES,
    "tests/deep/er/test_util.py": PASSES,
    "tests/deep/er/test_script.py": "assert 1 + 1 == 2",
    "tests/dist/test_ddp.py": """
        # torchrun --nproc-per-node 3 -m pytest test_ddp.py
        import os
        def test_it():
            assert os.environ["WORLD_SIZE"] == "3"
        def unused():
            import torch
    """,
    "tests/data/readme.txt": "",
}


def gen_tests(folder, *arguments, **options):
    return run(sys.executable, "-m", "gen_tests", *arguments, cwd=folder, **options)


@pytest.fixture(scope="module")
def adopted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files") / "my project"
    write(folder, FILES)
    before = snapshot(folder)
    assert "+test_ddp,torch,3" in gen_tests(folder, "adopt", "tests", "--check", status=1)
    assert snapshot(folder) == before
    return folder, gen_tests(folder, "adopt", "tests")


def test_every_folder_with_tests_has_a_list(adopted):
    lists = {path.parent.name: path.read_text().splitlines() for path in adopted[0].rglob("testslist.csv")}
    assert lists == {
        "unit": ["name,framework,ranks,timeout,matrix", "ops_test,torch,,,", "test_util,torch,,,in=unit"],
        "er": [
            "name,framework,ranks,timeout,command,matrix",
            "test_script,torch,,,python test_script.py,",
            "test_util,torch,,,,in=er",
        ],
        "dist": [
            "name,framework,ranks,timeout,notes",
            "test_ddp,torch,3,,\"ranks is a proposal, since it reads os.environ['WORLD_SIZE']\"",
        ],
    }


def test_it_accounts_for_every_file_and_its_next_command_works(adopted):
    folder, output = adopted
    assert "proposal: ranks 3, since it reads os.environ['WORLD_SIZE']: test_ddp\n" in output
    assert "proposal: framework torch, since it imports none" in output
    assert "left out (its text shows no test): tests/unit/test_helpers.py\n" in output
    assert "rename the file): tests/unit/test_a.b.py\n" in output
    assert output.endswith("7 test files found, 5 listed, 2 left out\nnext: gen-tests run tests\n")
    assert "\n5 tests: 5 passed\n" in gen_tests(folder, "run", "tests", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1})


def test_later_files_are_seen(tmp_path):
    write(tmp_path, {"test_a.py": PASSES, "sub/test_s.py": PASSES})
    gen_tests(tmp_path, "adopt", ".")
    assert gen_tests(tmp_path, "adopt", ".", "--check") == gen_tests(tmp_path, "--check") == ""
    assert "add_subdirectory(sub)" in (tmp_path / "CMakeLists.txt").read_text()
    write(tmp_path, {"test_b.py": PASSES, "new/er/test_c.py": PASSES})
    assert "no row names new/er/test_c.py" in gen_tests(tmp_path, "--check")
    preview = gen_tests(tmp_path, "adopt", ".", "--check", status=1)
    assert "+test_b," in preview and "+test_c," in preview and "add these folders yourself" in preview
    with open(tmp_path / "testslist.csv", "a") as file:
        file.write("# gen_tests: unlisted test_b.py new/*\n")
    assert gen_tests(tmp_path, "--check") == ""
    assert "4 test files found, 2 listed, 2 left out" in gen_tests(tmp_path, "adopt", ".", "--check")


def test_other_names_and_main_blocks(tmp_path):
    main = "if __name__ == '__main__':\n    "
    files = {
        "pytest.ini": "[pytest]\npython_files = check_*.py",
        "tests/check_it.py": PASSES + main + "unittest.main()",
        "tests/build/test_wheel.py": PASSES,
        "tests/test_more.py": f"def test_it(): pass\n{main}import torch; torch.distributed.init_process_group()",
        "tests/test_fed.py": f"import os, torch\ndef test_it(rank): pass\n{main}test_it(os.environ['RANK'])",
    }
    write(tmp_path, files)
    output = gen_tests(tmp_path, "adopt", "tests")
    assert "set command to python FILE: test_more\n" in output and "folder): tests/build/test_wheel.py\n" in output
    rows = [line.split(",")[:5] for line in (tmp_path / "tests/testslist.csv").read_text().splitlines()[1:]]
    assert rows == [
        ["check_it", "torch", "", "", ""],
        ["test_fed", "torch", "2", "", "python test_fed.py"],
        ["test_more", "torch", "", "", ""],
    ]


def test_what_cmake_decides_gets_no_row(tmp_path):
    files = {"paddle/testslist.csv": HEADER, "globbed/CMakeLists.txt": "my_test(${all})"}
    write(tmp_path, files | dict.fromkeys(("paddle/test_a.py", "paddle/sub/test_b.py", "globbed/py/test_c.py"), PASSES))
    output = gen_tests(tmp_path, "adopt", ".")
    assert "3 test files found, 0 listed, 3 left out" in output and "adopt it with --build): globbed/py/" in output
    assert "--build" in gen_tests(tmp_path, "adopt", "globbed", status=2)


def test_a_glob_is_not_called_proven(project):
    cmake = "file(GLOB all RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)\n"
    cmake += "foreach(each ${all})\n  py_test_modules(${each} MODULES ${each})\nendforeach()\n"
    before = snapshot(project.write(None, {"CMakeLists.txt": cmake}, test_a=PASSES, test_b=PASSES).source)
    output = project.gen_tests("adopt", "suite", status=1)
    assert "none of the 2 tests became a row" in output and "adopt suite --build" in output and "proven" not in output
    assert snapshot(project.source) == before


JOINS = "dist.init_process_group('gloo')"
FIXTURE = f"@pytest.fixture({{}})\ndef world():\n    join()\ndef join():\n    {JOINS}"


@pytest.mark.parametrize(
    ("framework", "module", "conftest", "is_for_a_launcher"),
    [
        ("torch", JOINS, "", True),
        ("torch", "mesh = init_device_mesh('cpu', (2,))", "", True),
        ("torch", "dist.init_process_group(rank=int(os.getenv('RANK', 0)), world_size=n)", "", True),
        ("torch", f"os.environ['MASTER_PORT'] = '29500'\n{JOINS}", "", True),
        ("torch", "def test_it(world): pass", FIXTURE.format(""), True),
        ("torch", "def test_it(): pass", FIXTURE.format("autouse=True"), True),
        ("torch", "def test_it(): pass", FIXTURE.format(""), False),
        ("torch", "dist.init_process_group('gloo', rank=0, world_size=1)", "", False),
        ("torch", "dist.init_process_group(rank=0, world_size=1)\ninit_device_mesh('cpu', (1,))", "", False),
        ("torch", f"{JOINS}\nmp.spawn(work, nprocs=2)", "", False),
        ("torch", f"class T(MultiProcessTestCase):\n    def test_it(self): {JOINS}", "", False),
        ("torch", f"monkeypatch.setenv('RANK', '0')\n{JOINS}", "", False),
        ("torch", "size = os.environ['WORLD_SIZE'] if 'WORLD_SIZE' in os.environ else 1", "", False),
        ("torch", f"# {JOINS}\nmock.patch('dist.init_process_group')", "", False),
        ("paddle", "fleet.init(is_collective=True)", "", True),
        ("paddle", "dist.init_parallel_env()\ndist.spawn(train)", "", False),
        ("mpi", "rank = MPI.COMM_WORLD.Get_rank()", "", True),
        ("mpi", "subprocess.run(['mpiexec', script])\nMPI.COMM_WORLD", "", False),
    ],
)
def test_which_modules_are_for_a_launcher(framework, module, conftest, is_for_a_launcher):
    texts = [ast.parse(textwrap.dedent(text)) for text in (module, conftest)]
    assert bool(sign_in(texts[0], texts[1:], adapter_for(framework).habits())) is is_for_a_launcher
