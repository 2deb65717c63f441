"""PyTorch and both MPIs across two network namespaces. `./dev --frameworks hosts mpirun` runs this."""

import importlib.util
import os
import re
import shutil

import pytest

import installed_mpi
from cluster import cluster
from support import run, wait_until

pytestmark = pytest.mark.slow

TORCH = """
    import os, socket, unittest
    import torch.distributed as dist

    class T(unittest.TestCase):
        def test_it(self):
            dist.init_process_group()
            everyone = [None] * 4
            dist.all_gather_object(everyone, socket.gethostname() + os.environ["LOCAL_RANK"] + os.environ["GROUP_RANK"])
            self.assertEqual(everyone, ["alpha00", "alpha10", "beta01", "beta11"])
"""
MPI = """
    import array, os, socket, unittest
    from mpi4py import MPI

    class T(unittest.TestCase):
        def test_it(self):
            everyone = MPI.COMM_WORLD.allgather((socket.gethostname(), os.environ["PADDLE_DIST_UT_PORT"]))
            self.assertEqual([host for host, _ in everyone], ["alpha", "alpha", "beta", "beta"])
            self.assertEqual(len({port for _, port in everyone}), 1)
            self.assertNotEqual(str(MPI.COMM_WORLD.rank), os.environ["FAILING"])
            MPI.COMM_WORLD.barrier()
            is_odd = f"reduction_{MPI.COMM_WORLD.rank}" == os.environ["FAILING"]
            MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, array.array("i", [1]), MPI.MAX if is_odd else MPI.SUM)
"""
TESTLIST = """
    name,ranks,nodes,timeout,framework,envs
    test_torch,4,2,200,torch,
    test_mpi,4,2,100,mpi,FAILING=none
    test_mpi_fails,4,2,200,mpi,FAILING=3
    test_mpi_differs,4,2,200,mpi,FAILING=reduction_2
"""


@pytest.fixture
def on_two_hosts(project, tmp_path):
    if os.geteuid() or not shutil.which("mpirun") or not all(map(importlib.util.find_spec, ("torch", "mpi4py"))):
        pytest.skip("needs root, and all that ./dev --frameworks installs")
    project.write(TESTLIST, test_torch=TORCH, test_mpi=MPI, test_mpi_fails=MPI, test_mpi_differs=MPI).configure()
    with cluster(tmp_path, "mpirun") as (hosts, project.prefix):
        for host in hosts:  # UCX looks there for the host's network devices
            run(*host.enter, "mount", "-t", "sysfs", "sysfs", "/sys")
        yield project
        wait_until(lambda: not project.processes(), 10)


def test_torch_under_mpirun(on_two_hosts):
    status, output = on_two_hosts.ctest("-R", "torch")["test_torch"]
    assert status == "Passed" and "1 run, 0 skipped, 0 failed; 4 ranks; device cpu on alpha, beta" in output, output


@pytest.mark.parametrize("mpi", installed_mpi.NAMES)
def test_mpi_under_its_own_mpirun(on_two_hosts, mpi):
    env = {"GEN_TESTS_MPIEXEC": installed_mpi.tool(mpi, "mpiexec"), "MPI4PY_LIBMPI": installed_mpi.library(mpi)}
    env |= {"UCX_TLS": "self,tcp", "UCX_NET_DEVICES": "wire"}  # it would take the two namespaces for one host
    found = on_two_hosts.ctest("-R", "mpi", env=env)
    status, output = found["test_mpi"]
    assert status == "Passed" and "1 run, 0 skipped, 0 failed; 4 ranks; device cpu on alpha, beta" in output, output
    status, output = found["test_mpi_fails"]
    assert status == "Failed" and re.match("gen_tests: rank 3 failed in test_mpi_fails.T.test_it", output), output
    status, output = found["test_mpi_differs"]
    assert status == "Failed" and re.search(r"rank 2 +MPI_Allreduce\(int32\[1\], MAX\) +test_mpi_differs.py", output), (
        output
    )
