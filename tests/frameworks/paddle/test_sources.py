"""GEN_TESTS_PADDLE_SOURCES, with a checkout that is made from the installed wheel's files."""

import contextlib
import importlib.metadata
import importlib.util
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from support import PASSES, PROJECT, Project, run, write

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("paddle"), reason="needs Paddle")

ON = {"GEN_TESTS_PADDLE_SOURCES": "1"}
BUILT = ("__pycache__", "*.so*", "include", "version", "version.py", "cuda_env.py", "proto", "*_pb2.py")
BUILT += ("generated_tensor_methods_patch.py", "phi_ops_map.py")
LAYERS = "distributed/fleet/layers/mpu/mp_layers.py"
LIST = """
    name,timeout,launcher,ranks,gpus,envs
    test_split_layer,200,,2,,
    test_children,400,,,,
    test_shell,200,test_shell.sh,,,
    test_on_gpus,300,,,2,
    test_files,200,,,,GEN_TESTS_PADDLE_SOURCES=1
"""
SPLIT_LAYER = """
    import unittest
    import paddle
    from paddle.distributed import fleet

    class T(unittest.TestCase):
        def test_each_rank_gets_the_whole_product(self):
            strategy = fleet.DistributedStrategy()
            strategy.hybrid_configs = {"dp_degree": 1, "mp_degree": 2, "pp_degree": 1}
            fleet.init(is_collective=True, strategy=strategy)
            layer = fleet.meta_parallel.RowParallelLinear(4, 1, has_bias=False, input_is_parallel=True)
            layer.weight.set_value(paddle.ones([2, 1]))
            self.assertEqual(float(layer(paddle.ones([1, 2]))), 4)
"""
WORKER = """
    import sys
    import paddle

    def tell(way):
        from paddle import only_in_the_checkout
        print(f"reached: {way}", flush=True)

    if __name__ == "__main__":
        tell(sys.argv[1])
"""
CHILDREN = """
    import os, subprocess, sys, unittest, unittest.mock
    import paddle
    import worker
    from gen_tests.testing import launch

    class T(unittest.TestCase):
        def test_every_way(self):
            script = [sys.executable, worker.__file__]
            subprocess.run([*script, "own environment"], env={"PATH": os.defpath}, check=True)
            subprocess.run([*script, "own path"], env={**os.environ, "PYTHONPATH": "."}, check=True)
            with unittest.mock.patch.dict(os.environ, {"PATH": os.defpath}, clear=True):
                subprocess.run([*script, "cleared"], check=True)
            paddle.distributed.spawn(worker.tell, args=("spawn",), nprocs=2, backend="gloo")
            launch(worker.__file__, 2, args=["launch"])
"""
ON_GPUS = """
    import os, subprocess, sys, unittest
    import worker

    class T(unittest.TestCase):
        def test_every_way(self):
            rank = {"PATH": os.defpath, "PADDLE_TRAINER_ID": "0", "PADDLE_TRAINERS_NUM": "1"}
            subprocess.run([sys.executable, worker.__file__, "own rank"], env=rank, check=True)
            launcher = [sys.executable, "-m", "paddle.distributed.launch", "--gpus", "0,1"]
            subprocess.run([*launcher, worker.__file__, "launcher"], check=True)
"""
FILES = """
    import os, unittest
    import paddle

    class T(unittest.TestCase):
        def test_what_a_build_makes_is_found(self):
            self.assertIn("libphi.so", os.listdir(paddle.sysconfig.get_lib()))
            self.assertIn("paddle", os.listdir(paddle.sysconfig.get_include()))
            paddle.base.trainer_desc.MultiTrainer()

        def test_a_new_file(self):
            from paddle import only_in_the_checkout
            self.assertEqual(only_in_the_checkout.answer(), 1)

        def test_a_deleted_file(self):
            with self.assertRaises(ModuleNotFoundError):
                import paddle.check_import_scipy
"""


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    made = Project(tmp_path_factory.mktemp("sources"))
    made.checkout = made.source.with_name("my checkout")
    made.package = made.checkout / "python/paddle"
    made.wheel = Path(importlib.util.find_spec("paddle").origin).parent
    shutil.copytree(made.wheel, made.package, ignore=shutil.ignore_patterns(*BUILT))
    write(made.package, {"only_in_the_checkout.py": "def answer(): return 1 // 1\n"})
    (made.package / "check_import_scipy.py").unlink()
    start = made.package / "__init__.py"
    start.write_text(re.sub(r"(?m)^.*check_import_scipy.*$", "", start.read_text()))
    modules = {"test_split_layer": SPLIT_LAYER, "test_children": CHILDREN, "test_on_gpus": ON_GPUS}
    made.write(
        LIST, {"test_shell.sh": "PYTHONPATH= python worker.py shell\n"}, worker=WORKER, test_files=FILES, **modules
    )
    made.configure(f"-DPADDLE_SOURCE_DIR={made.checkout}")
    made.version = importlib.metadata.version(importlib.metadata.packages_distributions()["paddle"][0])
    return made


@contextlib.contextmanager
def edited(path, change):
    """The time stays, as it may for an edit in the same second."""
    before, status = path.read_text(), path.stat()
    assert change(before) != before
    path.write_text(change(before))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    try:
        yield
    finally:
        path.write_text(before)


def outcome(tree, name, env=ON):
    return tree.ctest("-R", f"^{name}$", env=env)[name]


def stamps(*folders):
    return {path: path.stat().st_mtime_ns for folder in folders for path in folder.rglob("*")}


def without_the_all_reduce(text):
    before, name, layer = text.partition("class RowParallelLinear")
    return before + name + layer.replace("mp_ops._mp_allreduce(", "(lambda part, **options: part)(")


def test_a_dropped_all_reduce_is_red_and_the_closing_line_says_whose_python_ran(tree):
    status, output = outcome(tree, "test_split_layer")
    assert status == "Passed", output
    whose = f"Paddle's Python from the checkout {tree.checkout}, on the wheel {tree.version}"
    assert output.rstrip().endswith(f"; warm start; {whose}; Paddle patched")
    with edited(tree.package / LAYERS, without_the_all_reduce):
        status, output = outcome(tree, "test_split_layer")
        assert status == "Failed" and "2.0 != 4" in output and "; warm start" in output, output
        summary = tree.gen_tests("report", tree.build, status=1)
        assert "rerun: GEN_TESTS_PADDLE_SOURCES=1 gen-tests run test_split_layer" in summary
        status, output = outcome(tree, "test_split_layer", env={})
        assert status == "Passed" and f"from the wheel {tree.version}, not from the checkout" in output, output


def test_a_run_of_several_tests_says_it_too(tree):
    output = tree.gen_tests("run", "test_files", "test_shell", "--build", tree.build, env=ON)
    assert f"In each test that passed: Paddle's Python from the checkout {tree.checkout}" in output


def test_an_unpatched_paddle_is_not_called_patched(tree):
    output = outcome(tree, "test_split_layer", env={"GEN_TESTS_CPU_PATCHES": "0"}).output
    assert "2 ranks" in output and "Paddle patched" not in output


def test_every_process_has_the_checkout_and_writes_nothing(tree):
    before = stamps(tree.checkout, tree.wheel)
    outcomes = tree.ctest("-R", "test_children|test_shell", env=ON)
    outcomes |= tree.ctest("-R", "test_on_gpus", env=ON | {"GEN_TESTS_DEVICE": "simulate"})
    output = "".join(each.output for each in outcomes.values())
    assert [each.status for each in outcomes.values()] == ["Passed"] * 3, output
    ways = {"own environment", "own path", "cleared", "spawn", "launch", "shell", "own rank", "launcher"}
    assert set(re.findall(r"reached: ([a-z ]+)", output)) == ways
    assert stamps(tree.checkout, tree.wheel) == before


def test_new_deleted_and_built_files_and_nothing_is_compiled_twice(tree):
    status, output = outcome(tree, "test_files", env={})
    assert status == "Passed" and "3 run" in output, output
    cache = tree.build / ".gen_tests-checkout"
    before = stamps(cache)
    assert len(before) > 500 and outcome(tree, "test_files", env={}).status == "Passed" and stamps(cache) == before


def test_an_edit_of_the_same_size_counts_and_its_traceback_names_the_checkout(tree):
    assert outcome(tree, "test_files").status == "Passed"
    with edited(path := tree.package / "only_in_the_checkout.py", lambda text: text.replace("// 1", "// 0")):
        status, output = outcome(tree, "test_files")
    assert status == "Failed" and f'File "{path}", line 1, in answer' in output, output


def test_a_misfit_is_one_message_with_both_versions(tree):
    git = ["git", "-C", tree.checkout, "-c", "user.name=A", "-c", "user.email=a@localhost"]
    for words in (["init"], ["commit", "--allow-empty", "-m", "Begin"], ["tag", "v9.1.0"]):
        run(*git, *words)
    with edited(tree.package / "batch.py", lambda text: f"{text}\nfrom paddle.base.libpaddle import NextYear\n"):
        status, output = outcome(tree, "test_split_layer")
    assert status == "Failed" and "Traceback" not in output and output.count("cannot import name 'NextYear'") == 1
    assert f"Python (v9.1.0) does not fit the compiled part of the wheel {tree.version} (commit " in output


def test_a_syntax_error_is_shown_as_that(tree):
    with edited(tree.package / "batch.py", lambda text: f"def broken(:\n{text}"):
        status, output = outcome(tree, "test_split_layer")
    assert status == "Failed" and f"{tree.package}/batch.py:1: SyntaxError" in output and "not fit" not in output


@pytest.mark.parametrize(
    ("switch", "source", "cause"),
    [
        ("1", "", "PADDLE_SOURCE_DIR is not set"),
        ("1", "${CMAKE_SOURCE_DIR}", "my project, has no python/paddle"),
        ("1", "..", "is a relative path"),
        ("yes", "", 'GEN_TESTS_PADDLE_SOURCES is "yes"; set it to 1'),
    ],
)
def test_the_wheel_never_runs_in_place_of_the_checkout(project, switch, source, cause):
    top = f'{PROJECT}find_package(GenTests)\nset(PADDLE_SOURCE_DIR "{source}")\ngen_tests_add(suite/testslist.csv)\n'
    project.write("name\ntest_it\n", top=top, test_it=PASSES)
    status, output = outcome(project, "test_it", env={"GEN_TESTS_PADDLE_SOURCES": switch})
    assert status == "Failed" and cause in output and "Traceback" not in output, output
    status, output = outcome(project, "test_it", env={"GEN_TESTS_PADDLE_SOURCES": "0"})
    assert status == "Passed" and "Paddle's Python" not in output, output


def test_a_launch_outside_a_row_refuses_the_switch(tmp_path):
    write(tmp_path, {"script.py": "print('it ran')"})
    output = run(sys.executable, "-m", "gen_tests", "launch", tmp_path / "script.py", env=ON, status=1)
    assert "only a row's test can" in output and "it ran" not in output
