"""Real mpirun or Slurm, and real Paddle, across two network namespaces. `./dev hosts` runs this."""

import contextlib
import os
import re
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import stand_ins
from cluster import cluster
from support import run, wait_until

pytestmark = pytest.mark.slow

MODULE = """
    import os, socket, subprocess, time, unittest
    import paddle, paddle.distributed as dist

    def stuck():
        open(os.environ["TEST_MARK"] + "/stuck", "w").write(str(os.getpid()))
        time.sleep(999)

    class T(unittest.TestCase):
        def test_it(self):
            dist.init_parallel_env()
            everyone = []
            dist.all_gather_object(everyone, (socket.gethostname(), os.environ["PADDLE_DIST_UT_PORT"]))
            self.assertEqual([host for host, _ in everyone], ["alpha", "alpha", "beta", "beta"])
            self.assertEqual(len({port for _, port in everyone}), 1)
            if dist.get_rank() == 3:
                subprocess.Popen(["sleep", "987"], start_new_session=True)
                exec(os.environ["LAST_RANK"])
            total = paddle.to_tensor([dist.get_rank() + 1.0])
            dist.all_reduce(total)
            print("sum", total.item())
"""
SHOWS = """
    import os, unittest
    class T(unittest.TestCase):
        def test_it(self):
            names = "CUDA_VISIBLE_DEVICES FLAGS_selected_gpus PADDLE_GLOBAL_RANK PADDLE_GLOBAL_SIZE PADDLE_NNODES"
            print("sees", *(os.environ[name] for name in names.split()))
            self.assertEqual(os.environ["PADDLE_MASTER"], os.environ["PADDLE_TRAINER_ENDPOINTS"].split(",")[0])
"""


@pytest.fixture(params=["mpirun", "slurm"])
def hosts(request, project):
    program = {"mpirun": "mpirun", "slurm": "slurmctld"}[request.param]
    if os.geteuid() or not shutil.which(program):
        pytest.skip(f"needs root and {program}; ./dev hosts {request.param} installs it")
    testlist = "name,ranks,nodes,timeout\ntest_four,4,2,100\ntest_brief,4,2,20\ntest_wide,3,3,100\ntest_gpus,4,2,100"
    project.write(testlist, test_four=MODULE, test_brief=MODULE, test_wide=MODULE, test_gpus=SHOWS).configure()
    # Slurm's sockets need a short path.
    with tempfile.TemporaryDirectory() as folder, cluster(Path(folder), request.param) as (hosts, project.prefix):
        yield hosts
        wait_until(lambda: not project.processes() and not any(map(agents_on, hosts)), 10)


def agents_on(host):
    found = []
    with contextlib.suppress(psutil.Error):
        for process in host.init.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                found += [process] * ("gen_tests.supervisor.groups.hosts" in " ".join(process.cmdline()))
    return found


def outcome(project, last_rank, name="test_four"):
    return project.ctest("-R", name, env={"LAST_RANK": last_rank})[name]


def test_ranks_compute_together(project, hosts):
    status, output = outcome(project, "pass")
    assert status == "Passed", output
    assert sorted(re.findall(r"\[rank (\d)\] .*sum 10.0", output)) == list("0123")
    assert "on beta, sleep 987" in output and "4 ranks; device cpu on alpha, beta" in output
    assert "(alpha, beta: would use 2 GPUs, this machine has 0)" in output
    status, output = outcome(project, "pass", "test_wide")
    assert status == "Skipped" and re.search("needs 3 hosts, .* has 2", output)


def test_each_host_has_all_its_gpus(project, hosts, tmp_path):
    env = stand_ins.paddle_build(tmp_path, cuda="12.6") | stand_ins.nvml(tmp_path, [None, None])
    start = project.prefix
    if "salloc" not in start:
        env["GEN_TESTS_GPUS"] = "0,1"  # mpirun does not take the stand-in for NVML to the other host
    requests = ["--ntasks-per-node=2 --gpus-per-task=1", "--gpus=4", "--gpus=4 --ntasks-per-gpu=1", "--gres=gpu:2"]
    for options in requests if "salloc" in start else [""]:
        project.prefix = [*start, *options.split()]
        status, output = project.ctest("-R", "gpus", env=env)["test_gpus"]
        assert status == "Passed" and "device gpu 0,1 on alpha, gpu 0,1 on beta" in output, output
        assert sorted(re.findall(r"sees (.*)", output)) == sorted(f"0,1 {rank % 2} {rank} 4 2" for rank in range(4))


def test_the_first_failure_is_on_the_other_host(project, hosts):
    status, output = outcome(project, "os._exit(7)")
    assert status == "Failed" and output.startswith("gen_tests: rank 3 exited with status 7"), output


def test_ranks_on_different_hosts_disagree(project, hosts):
    status, output = outcome(project, "dist.barrier()")
    says = r"gen_tests: the ranks disagree on call 3 of .*\n +rank.* all_reduce.*\n +rank 3 +barrier"
    assert status == "Failed" and re.match(says, output), output


def test_a_hang_shows_both_hosts_stacks(project, hosts):
    status, output = outcome(project, "stuck()", "test_brief")
    says = r"timed out.*--- rank 0, pid \d+, on alpha.*in all_reduce.*--- rank 3, pid \d+, on beta.*in stuck"
    assert status == "Timeout" and re.search(says, output, re.DOTALL), output


@pytest.mark.parametrize("how", ["cable pulled", "power off"])
def test_a_host_vanishes(project, hosts, tmp_path, how):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(outcome, project, "stuck()")
        wait_until((tmp_path / "stuck").exists)
        if how == "power off":
            hosts[1].power_off()
        else:
            run(*hosts[1].enter, "ip", "link", "set", "wire", "down")
        status, output = running.result()
    assert status == "Failed" and output.startswith("gen_tests: the host beta was lost, with rank 2, 3"), output


def test_the_supervisor_is_killed(project, hosts, tmp_path):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(outcome, project, "stuck()")
        wait_until((tmp_path / "stuck").exists)
        for process in [each for each in project.processes() if each.cmdline()[1:3] == ["-m", "gen_tests.run"]]:
            process.kill()
        wait_until(lambda: not agents_on(hosts[1]), 5)
        assert running.result().status == "Failed"
