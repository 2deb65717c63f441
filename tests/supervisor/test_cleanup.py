"""Nothing is left behind, however a test ends."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from support import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt its orphans")

STUBBORN = """
    import os, signal, subprocess, time, unittest
    class T(unittest.TestCase):
        def test_it(self):
            signal.signal(signal.SIGTERM, signal.SIG_IGN)
            subprocess.run("setsid sh -c '(sleep 987 &) &'", shell=True)
            subprocess.Popen(["sleep", "987"], start_new_session=True)
            open(os.environ["TEST_MARK"] + "/ready" + os.environ["PADDLE_TRAINER_ID"], "w").write(str(os.getppid()))
            exec(os.environ.get("THEN", "time.sleep(987)"))
"""


@pytest.fixture
def project(project):
    project.write("name,ranks,timeout\ntest_a,2,60\n", test_a=STUBBORN).configure()
    with subprocess.Popen(["sleep", "987"]) as bystander:
        yield project
        is_alive = bystander.poll() is None
        bystander.kill()
    assert is_alive


@pytest.mark.parametrize(("then", "status"), [("pass", "Passed"), ("1 / 0", "Failed")])
def test_after_it_ends_by_itself(project, then, status):
    outcome = project.ctest(env={"THEN": then})["test_a"]
    assert outcome.status == status and "sleep 987" in outcome.output
    assert project.processes() == []


@pytest.mark.parametrize("how", ["Ctrl-C", "the watchdog", "its group", "its supervisor", "ctest"])
def test_after_a_signal(project, tmp_path, how):
    with project.started("ctest", "--test-dir", project.build) as ctest:
        wait_until(
            lambda: all(
                (tmp_path / f"ready{rank}").exists() and (tmp_path / f"ready{rank}").read_text() for rank in (0, 1)
            )
        )
        supervisor = psutil.Process(int((tmp_path / "ready0").read_text()))
        wait_until(lambda: len(project.processes()) >= 9)
        if how in ("Ctrl-C", "its group"):
            os.killpg(ctest.pid, signal.SIGINT if how == "Ctrl-C" else signal.SIGKILL)
        else:
            os.kill(
                {"the watchdog": supervisor.ppid(), "its supervisor": supervisor.pid, "ctest": ctest.pid}[how],
                signal.SIGKILL,
            )
        wait_until(lambda: not project.processes(), 5)
    project.gen_tests("report", project.build, status=1)
