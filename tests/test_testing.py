"""launch() and the drop-in classes, with real Paddle."""

import json
import os
import sys
import unittest

import pytest

from gen_tests import testing
from gen_tests.testing import launch, matrix_value
from support import run, wait_until, write

pytest.importorskip("paddle")

# Writes down what would show that a launch had not started clean.
WITNESS = """
    import json, os, random, sys
    import numpy as np
    import paddle
    import paddle.distributed as dist
    dist.init_parallel_env()
    total = paddle.to_tensor([dist.get_rank() + 1.0])
    dist.all_reduce(total)
    facts = {
        "sum": total.item(), "args": sys.argv[2:], "dtype": paddle.get_default_dtype(), "mark": hasattr(paddle, "mark"),
        "random": [random.random(), np.random.rand(), paddle.rand([1]).item()], "cwd": os.getcwd(),
        "forked": "forkserver.parent" in open("/proc/self/cmdline").read(),
        **paddle.get_flags(["FLAGS_call_stack_level", "FLAGS_allocator_strategy"]),
    }
    paddle.mark = paddle.set_default_dtype("float64")
    open(f"{sys.argv[1]}/{dist.get_rank()}.json", "w").write(json.dumps(facts))
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GEN_TESTS_GPUS", "")
    write(tmp_path, {"witness.py": WITNESS})


def witnessed(tmp_path, script="witness.py", ranks=2, args=(), **options):
    launch(script, ranks, [tmp_path, *args], timeout=100, **options)
    return [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(ranks)]


def test_every_launch_starts_clean(tmp_path):
    facts = witnessed(tmp_path) + witnessed(tmp_path, ranks=3, args=["a b", 7])
    assert [each["sum"] for each in facts] == [3, 3, 6, 6, 6]
    assert facts[-1]["args"] == ["a b", "7"]
    assert {(each["dtype"], each["mark"], each["forked"], each["cwd"]) for each in facts} == {
        ("float32", False, True, str(tmp_path))
    }
    assert len({number for each in facts for number in each["random"]}) == 15


def test_flags_are_honoured(tmp_path, monkeypatch):
    assert witnessed(tmp_path, env={"FLAGS_call_stack_level": 2})[1]["FLAGS_call_stack_level"] == 2
    assert witnessed(tmp_path)[1]["FLAGS_call_stack_level"] == 1
    write(
        tmp_path,
        {
            "sets.py": "import os; os.environ['FLAGS_call_stack_level'] = '0'",
            "late.py": "import sets\n" + (tmp_path / "witness.py").read_text(),
        },
    )
    assert witnessed(tmp_path, "late.py")[1]["FLAGS_call_stack_level"] == 0


@pytest.mark.parametrize(
    "call", ["dist.all_reduce(value)", "dist.recv(value, 0) if dist.get_rank() else dist.send(value, 1)"]
)
def test_a_peer_that_leaves_while_rank_0_exits_does_not_abort_it(tmp_path, call):
    """It does if a group is kept alive past Python's end, and with it Paddle's store."""
    script = f"""
        import ctypes, os, time
        if os.environ["PADDLE_TRAINER_ID"] == "0":  # it lingers once Paddle's static objects are gone
            libc = ctypes.CDLL(None)
            libc.__cxa_atexit(libc.sleep, ctypes.c_void_p(2), None)
        import paddle, paddle.distributed as dist
        dist.init_parallel_env()
        value = paddle.to_tensor([1.0])
        {call}
        time.sleep(dist.get_rank())
    """
    write(tmp_path, {"lingers.py": script})
    launch("lingers.py")  # raises if a rank is killed


def test_forking_can_be_turned_off(tmp_path):
    assert [(each["forked"], each["sum"]) for each in witnessed(tmp_path, env={"GEN_TESTS_FORK": 0})] == [
        (False, 3)
    ] * 2


def test_coverage_reaches_the_ranks(project):
    from coverage import CoverageData

    script = "import os\nif os.environ['PADDLE_TRAINER_ID'] == '0':\n    print('zero')\nelse:\n    print('one')\n"
    module = "from gen_tests.testing import launch\ndef test_it(): launch('ranks.py')"
    project.write("name\ntest_a", test_a=module, ranks=script).configure("-DWITH_COVERAGE=ON")
    assert project.ctest()["test_a"].status == "Passed"
    lines = set()
    for path in project.build.glob("python-coverage.data.*"):
        (data := CoverageData(path)).read()
        lines.update(data.lines(str(project.suite / "ranks.py")) or ())
    assert lines == {1, 2, 3, 5}


def test_a_failure_opens_with_its_rank(tmp_path):
    write(
        tmp_path,
        {"fails.py": "import paddle.distributed as d\nd.init_parallel_env()\nassert not d.get_rank()\nd.barrier()"},
    )
    with pytest.raises(AssertionError, match=r"(?s)\Arank 1 failed.*AssertionError"):
        launch("fails.py")


def test_a_timeout_shows_the_stacks(tmp_path):
    write(tmp_path, {"hangs.py": "import time\ndef stuck(): time.sleep(99)\nstuck()"})
    with pytest.raises(AssertionError, match=r"(?s)timed out.*rank 0.*in stuck.*rank 1.*in stuck"):
        launch("hangs.py", timeout=2)


def test_the_drop_in_classes(tmp_path):
    write(
        tmp_path,
        {
            "strategy.py": "import os\n"
            "assert os.environ['FLAGS_allocator_strategy'] + os.environ['A'] == 'naive_best_fit1'"
        },
    )
    accelerators = testing.TestMultipleAccelerators()
    accelerators.run_mnist_2accelerators("strategy.py", "naive_best_fit", {"A": "1"}, accelerator_type="gpu")
    with pytest.raises(AssertionError):
        accelerators.run_mnist_2accelerators("strategy.py", need_envs={"A": "1"})
    with pytest.raises(FileNotFoundError, match=r"gone\.py"):
        testing.TestMultipleWithGloo().run_mnist_2cpu("gone.py")


@pytest.mark.parametrize(("ending", "reason"), [("", "defines tests, but none ran"), ("u.main()", "no GPU")])
def test_a_script_that_runs_no_test_is_a_skip(tmp_path, ending, reason):
    write(
        tmp_path,
        {
            "idle.py": f"import unittest as u\nclass T(u.TestCase):\n"
            f" def test_it(self): self.skipTest('no GPU')\n{ending}"
        },
    )
    with pytest.raises(unittest.SkipTest, match=reason):
        testing.TestMultipleWithGloo().run_mnist_2cpu("idle.py")


def test_a_script_is_found_beside_its_caller(tmp_path):
    write(
        tmp_path,
        {
            "deep/caller.py": "from gen_tests.testing import launch\nlaunch('beside.py', 1)",
            "deep/beside.py": "print('found')",
        },
    )
    assert "[rank 0] found" in run(sys.executable, "deep/caller.py")


@pytest.mark.parametrize(("code", "status"), [("print(sys.argv[1:])", 0), ("1 / 0", 1), ("sys.exit(77)", 77)])
def test_the_command(tmp_path, code, status):
    write(tmp_path, {"script.py": f"import sys; {code}"})
    output = run(sys.executable, "-m", "gen_tests", "launch", "-n", 3, "script.py", "-n", "x", status=status)
    assert "3 ranks" in output and (status or "[rank 2] ['-n', 'x']" in output)


def test_ranks_do_not_outlive_a_killed_caller(project, tmp_path):
    write(tmp_path, {"waits.py": "import os, time\nos.system('setsid sleep 99 &')\nopen('ready', 'w')\ntime.sleep(99)"})
    with project.started(sys.executable, "-m", "gen_tests", "launch", "waits.py", env={"TMPDIR": tmp_path}) as caller:
        wait_until(lambda: os.path.exists("ready"))
        caller.kill()
        wait_until(lambda: not project.processes(), 5)
    assert list(tmp_path.glob("gen_tests-*")) == []


def test_matrix_value(monkeypatch):
    monkeypatch.setenv("GEN_TESTS_MATRIX_RTS", "False")
    assert (matrix_value("rts"), matrix_value("rts", bool)) == ("False", False)
    with pytest.raises(ValueError, match="rts=False is no int"):
        matrix_value("rts", int)
    with pytest.raises(LookupError, match="GEN_TESTS_MATRIX_OPT is not set"):
        matrix_value("opt")
