"""The same mechanism serves Paddle without simulated GPUs, and MPI."""

import sys

import pytest

import installed_mpi

RANK = """
    import ctypes
    {join}
    if rank == 1:
        ctypes.string_at(0)
    barrier()
"""
PADDLE = "import paddle.distributed as dist; dist.init_parallel_env(); rank, barrier = dist.get_rank(), dist.barrier"
PADDLE_STARTER = """
    import os, subprocess, sys

    def test_ranks():
        port = int(os.environ["PADDLE_DIST_UT_PORT"])
        ends = [f"127.0.0.1:{port + rank}" for rank in (0, 1)]
        env = os.environ | {"PADDLE_TRAINERS_NUM": "2", "PADDLE_TRAINER_ENDPOINTS": ",".join(ends)}
        env["PADDLE_DISTRI_BACKEND"] = "gloo"
        owns = [{"PADDLE_TRAINER_ID": str(rank), "PADDLE_CURRENT_ENDPOINT": ends[rank]} for rank in (0, 1)]
        ranks = [subprocess.Popen([sys.executable, "rank.py"], env=env | own) for own in owns]
        assert [rank.wait() for rank in ranks] == [0, 0]
"""
MPI = "from mpi4py import MPI; rank, barrier = MPI.COMM_WORLD.rank, MPI.COMM_WORLD.Barrier"
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def assert_rank_one_is_blamed(project, env=None):
    status, output = project.ctest(env=env)["test_starts"]
    report = output.partition("gen_tests: failed in test_starts.test_ranks:\n")[2]
    assert status == "Failed" and report.startswith("rank 1 was killed by SIGSEGV"), output
    assert 'rank.py", line 4' in report and "; 2 ranks;" in output.splitlines()[-1]
    assert not project.processes()


def test_paddle_through_popen(project):
    pytest.importorskip("paddle")
    project.write("name,num_port\ntest_starts,2\n", test_starts=PADDLE_STARTER, rank=RANK.format(join=PADDLE))
    assert_rank_one_is_blamed(project)


@pytest.mark.parametrize("mpi", installed_mpi.NAMES)
def test_mpi_through_mpiexec(project, mpi):
    command = [str(installed_mpi.tool(mpi, "mpiexec")), "-n", "2", sys.executable, "rank.py"]
    starter = f"import subprocess\ndef test_ranks():\n    assert subprocess.run({command}).returncode == 0\n"
    project.write("name\ntest_starts\n", test_starts=starter, rank=RANK.format(join=MPI))
    env = {"MPI4PY_LIBMPI": installed_mpi.library(mpi), "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    assert_rank_one_is_blamed(project, installed_mpi.ON_LOOPBACK | AS_ROOT | env)
