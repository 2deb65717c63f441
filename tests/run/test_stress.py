"""Two build trees at once, each with 200 tests at -j16, beside a stranger's listeners."""

import contextlib
import itertools
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Project, snapshot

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
def test_no_clash_and_no_leftover(tmp_path):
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
    (temporary := tmp_path / "tmp").mkdir()
    # CTest shares devices out within one run, so each tree has its own.
    envs = [{"GEN_TESTS_GPUS": gpus, "TMPDIR": temporary} for gpus in ("0,1,2,3,4,5", "6,7,8,9,10,11")]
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
    assert list(temporary.iterdir()) == [] and list(tmp_path.glob("*/*/GenTests/tests/*/*/work")) == []
