"""What the supervisor says and removes when real ranks go wrong. One suite, run once."""

import json
import os
import re
import sys
import textwrap

import pytest

pytest.importorskip("paddle")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and /dev/shm")

HEAD = """import os, signal, socket, time, unittest
import numpy as np
import paddle
from gen_tests.testing import launch
RANK, MARK = int(os.environ.get("GEN_TESTS_RANK", 0)), os.environ["TEST_MARK"]
class Data(paddle.io.Dataset):
    def __len__(self): return 64
    def __getitem__(self, index): return np.ones(2**16, "float32")
class T(unittest.TestCase):
    def test_it(self):
"""
MAIN = "\nif __name__ == '__main__': unittest.main()"
# name: the cells ranks,launcher; the case's body
SUITE = {
    "own_server": (
        "2,",
        """
        paddle.distributed.init_parallel_env()
        if RANK == 1:
            socket.create_connection(("127.0.0.1", int(os.environ["PADDLE_DIST_UT_PORT"])))
        paddle.distributed.barrier()
        """,
    ),
    "skips_a_call": (
        "2,",
        """
        paddle.distributed.init_parallel_env()
        if RANK == 0:
            paddle.distributed.all_reduce(paddle.ones([2]))
        time.sleep(0.5)
        self.fail("the total is wrong")
        """,
    ),
    "out_of_memory": ("2,", "if RANK == 1:\n    held = b'x' * 2**30\n    os.kill(os.getpid(), 9)\ntime.sleep(99)"),
    "segfault": ("2,", "if RANK == 1: __import__('ctypes').string_at(0)\ntime.sleep(99)"),
    "allclose": (",", "np.testing.assert_allclose([1.0, 2.0], [1.0, 2.5])"),
    "noisy_launcher": (",noisy.sh", "self.fail('the cause')"),
    "launch_leaks": (",", "launch('leaks.py', 1)"),
    "loader_killed": (
        "1,",
        """
        batches = iter(paddle.io.DataLoader(Data(), batch_size=4, num_workers=1))
        next(batches)
        mine = lambda: [name for name in os.listdir("/dev/shm") if name.startswith("paddle_")]
        while not mine(): time.sleep(0.05)
        print("workers", *(worker.pid for worker in batches._workers))
        # Somebody else's, as far as anyone can tell.
        open("/dev/shm/paddle_1_" + os.path.basename(MARK) + str(os.getuid()), "w").close()
        os.killpg(0, signal.SIGKILL)
        """,
    ),
}
FILES = {
    "noisy.sh": "seq 500; python $TEST_TARGET_NAME.py",
    "leaks.py": "import os, time\nif not os.fork(): time.sleep(99)",
}


@pytest.fixture(scope="module")
def outcomes(module_project):
    rows = "".join(f"test_{name},{cells}\n" for name, (cells, _) in SUITE.items())
    modules = {
        f"test_{name}": HEAD + textwrap.indent(textwrap.dedent(body), " " * 8) + MAIN
        for name, (_, body) in SUITE.items()
    }
    return module_project.write(f"name,ranks,launcher\n{rows}", FILES, **modules).ctest("-j3")


def result_of(project, name):
    return json.loads((project.build / f"GenTests/tests/test_{name}/1/result.json").read_text())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("own_server", r"rank 1 failed in \S+: ConnectionRefusedError"),
        ("segfault", r'rank 1 was killed by SIGSEGV during \S+: File ".*/suite/test_segfault.py", line 11, in test_it'),
        ("out_of_memory", r"rank 1 was killed by SIGKILL during \S+ \(its peak memory was 1,\d{3} MiB\)"),
        ("allclose", r"failed in \S+: AssertionError: Not equal to tolerance.*; Max absolute difference.*: 0.5"),
    ],
)
def test_the_cause(outcomes, module_project, name, cause):
    assert re.match(cause, result_of(module_project, name)["cause"])


def test_a_launchers_cause_comes_first(outcomes):
    assert re.match(
        r"(?s)gen_tests: failed in \S+:\nTraceback.*the cause\n1\n2\n", outcomes["test_noisy_launcher"].output
    )


def test_a_launchs_leak_is_named(outcomes, module_project):
    (leak,) = result_of(module_project, "launch_leaks")["leaks"]
    assert leak.startswith("a fork of the test's Python (pid") and leak in outcomes["test_launch_leaks"].output
    assert module_project.processes() == []


def test_a_killed_ranks_shared_memory_is_removed(outcomes, module_project):
    output = outcomes["test_loader_killed"].output
    strangers = f"/dev/shm/paddle_1_{os.path.basename(module_project.mark['TEST_MARK'])}{os.getuid()}"
    os.unlink(strangers)  # which fails if it has been removed
    worker = re.search(r"workers (\d+)", output)[1]
    assert f"shared memory leaked and was removed: /dev/shm/paddle_{worker}_" in output
    assert [name for name in os.listdir("/dev/shm") if name.startswith(f"paddle_{worker}_")] == []


def test_the_call_in_which_a_peer_waited(outcomes):
    says = r"(?s)gen_tests: rank 1 failed.*the total is wrong.*rank 0 waited in all_reduce\(float32\[2\], SUM\), at "
    assert re.match(says, outcomes["test_skips_a_call"].output), outcomes["test_skips_a_call"].output
