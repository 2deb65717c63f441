"""Hundreds of tests at once: in two build trees beside a stranger's listeners, and warm while being killed."""

import collections
import contextlib
import itertools
import json
import os
import random
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from support import Project, snapshot, wait_until

NEEDS = {"0.25": 0.25, "0.5": 0.5, "1": 1, "2": 2, "0": 0, "0.1": 0.1}
MODULE = """
    import json, os, socket, time, unittest
    class T(unittest.TestCase):
        def test_it(self):
            first = int(os.environ["PADDLE_DIST_UT_PORT"])
            ports = list(range(first, first + int(os.environ["PORTS"])))
            held = [socket.create_server(("127.0.0.1", port)) for port in ports]
            start = time.time()
            time.sleep(0.3)
            devices = os.environ["CUDA_VISIBLE_DEVICES"]
            print("used", json.dumps([start, time.time(), ports, devices, os.environ["NEED"]]))
"""


@pytest.mark.slow
def test_no_clash_and_no_leftover(tmp_path, short_temporary):
    rows = [
        f"test_{n},{20 + n % 40},{need},PORTS={20 + n % 40};NEED={need}"
        for n, need in zip(range(200), itertools.cycle(NEEDS))
    ]
    projects = [Project(tmp_path / name) for name in "ab"]
    for project in projects:
        project.write(
            "\n".join(["name,num_port,gpus,envs", *rows]), **{f"test_{n}": MODULE for n in range(200)}
        ).configure()
    sources = [snapshot(project.source) for project in projects]
    # CTest shares devices out within one run, so each tree has its own.
    envs = [{"GEN_TESTS_GPUS": gpus, "TMPDIR": short_temporary} for gpus in ("0,1,2,3,4,5", "6,7,8,9,10,11")]
    with contextlib.ExitStack() as strangers, ThreadPoolExecutor(2) as pool:
        for port in range(23000, 32768, 200):
            with contextlib.suppress(OSError):
                strangers.enter_context(socket.create_server(("127.0.0.1", port)))
        runs = list(pool.map(lambda project, env: project.ctest("-j16", env=env), projects, envs))

    outcomes = [outcome for run in runs for outcome in run.values()]
    assert [each.status for each in outcomes] == ["Passed"] * 400
    uses = [json.loads(each.output.partition("used ")[2].partition("\n")[0]) for each in outcomes]
    most_at_once = most_sharing = 0
    for moment, _, _, devices, need in uses:
        assert len(set(filter(None, devices.split(",")))) == -(-NEEDS[need] // 1)
        running = [use for use in uses if use[0] <= moment < use[1]]
        ports = [port for use in running for port in use[2]]
        assert len(ports) == len(set(ports))
        for device in filter(None, devices.split(",")):
            shares = [min(NEEDS[use[4]], 1) for use in running if device in use[3].split(",")]
            assert sum(shares) <= 1.000001
            most_sharing = max(most_sharing, len(shares))
        most_at_once = max(most_at_once, len(running))
    assert most_at_once > 4 and most_sharing > 1
    assert [project.processes() for project in projects] == [[], []]
    assert [snapshot(project.source) for project in projects] == sources
    assert list(short_temporary.iterdir()) == [] and list(tmp_path.glob("*/*/GenTests/tests/*/*/work")) == []


WARM_MODULE = """
    import os, subprocess, unittest
    import paddle
    import paddle.distributed as dist
    class T(unittest.TestCase):
        def test_it(self):
            number = int(os.environ["GEN_TESTS_MATRIX_N"])
            print("a fork" if b"forkserver.parent" in open("/proc/self/cmdline", "rb").read() else "a new Python")
            self.assertFalse(hasattr(paddle, "spoiled"))
            paddle.spoiled = open(os.environ["TMPDIR"] + "/litter", "w")
            if number % 25 == 0:
                subprocess.Popen(["sleep", "987"], start_new_session=True)
            if "GEN_TESTS_RANK" in os.environ:
                dist.init_parallel_env()
                dist.all_reduce(total := paddle.to_tensor([number]))
                self.assertEqual(total.item(), 2 * number)
            self.assertNotEqual(number % 10, 3)
"""


def has_forked(parent):
    """Then it has done its importing. The import itself starts other children."""
    return any(child.name() == "gen_tests:reap" for child in parent.children())


class Saboteur:
    """Kills tests and parents of one project at random moments, and watches the parents' memory."""

    def __init__(self, project):
        self.project, self.random = project, random.Random(7)
        self.killed_tests, self.killed_parents, self.memory = set(), 0, collections.defaultdict(list)

    def run_until(self, is_over):
        while not is_over():
            time.sleep(self.random.uniform(0.2, 0.8))
            with contextlib.suppress(psutil.Error):  # its victim has ended by itself
                self.strike(self.project.processes_with_warm_parents())

    def strike(self, everyone):
        parents = [each for each in everyone if each.name() == "gen_tests:warm"]
        for parent in [each for each in parents if each.pid in self.memory or has_forked(each)]:
            self.memory[parent.pid].append(parent.memory_info().rss)
        tests = [each for ctest in everyone if ctest.name() == "ctest" for each in ctest.children()]
        tests = [each for each in tests if "gen_tests.run" in each.cmdline()]
        if parents and self.killed_parents < min(len(self.killed_tests) // 8, 6):
            self.random.choice(parents).kill()
            self.killed_parents += 1
        elif tests and len(self.killed_tests) < 80:
            test = self.random.choice(tests)
            self.killed_tests.add(test.cmdline()[-1])
            test.suspend()
            with_all_below = self.random.random() < 0.5  # as CTest does it
            for victim in [*(test.children(recursive=True) if with_all_below else []), test]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    victim.kill()


@pytest.mark.slow
def test_warm_tests_while_tests_and_parents_are_killed(project, short_temporary):
    pytest.importorskip("paddle")
    numbers = "|".join(map(str, range(250)))
    rows = f"name,ranks,matrix\ntest_ranks,2,n={numbers}\ntest_one,,n={numbers}"
    project.write(rows, test_ranks=WARM_MODULE, test_one=WARM_MODULE).configure()
    saboteur, shared_memory = Saboteur(project), set(os.listdir("/dev/shm"))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(project.ctest, "-j8", env={"TMPDIR": short_temporary})
        saboteur.run_until(running.done)
    outcomes = running.result()
    wait_until(lambda: not project.processes_with_warm_parents(), 5)
    assert os.listdir(short_temporary) == []
    assert len(outcomes) == 500 and len(saboteur.killed_tests) > 15 and saboteur.killed_parents > 1
    for name, outcome in outcomes.items():
        if name.endswith("3"):
            assert outcome.status == "Failed" and (name in saboteur.killed_tests or "3 == 3" in outcome.output)
        elif name not in saboteur.killed_tests:
            assert outcome.status == "Passed", outcome.output
    assert sum("a fork" in outcome.output for outcome in outcomes.values()) > 350
    assert max(max(sizes) - sizes[0] for sizes in saboteur.memory.values()) < 2 * 2**20
    assert not {name for name in os.listdir("/dev/shm") if name.startswith("paddle")} - shared_memory
