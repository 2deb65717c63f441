"""Crashes and sanitizers' reports under each MPI, which has signal handlers of its own."""

import re
import sys
from pathlib import Path

import pytest

import installed_mpi
from native_programs import check
from support import Project, run, write

SOURCE = Path(__file__).parent / "inputs" / "faults.c"
OVERFLOW = "UndefinedBehaviorSanitizer reported on rank 1: @overflow: signed integer overflow: .*"
CAUSES = {
    "crash": "rank 1 was killed by SIGSEGV: @crash, in main",
    "recursion": "rank 1 was killed by SIGSEGV: @recursion, in descend",
    "in_mpi": "rank 1 was killed by SIGSEGV: @in_mpi, in main",
    "overflow": OVERFLOW,
    "overflow and_its_peer_aborts": OVERFLOW,
}


@pytest.fixture(scope="module", params=installed_mpi.NAMES)
def suite(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp(request.param))
    rows = "".join(f"{words.split()[-1]},2,mpi,faults {words}\n" for words in CAUSES)
    project.write(f"name,ranks,framework,command\n{rows}")
    compiler = installed_mpi.tool(request.param, "mpicc")
    options = ["-g", "-fsanitize=signed-integer-overflow", f"-Wl,-rpath,{compiler.parents[1] / 'lib'}"]
    run(compiler, SOURCE, "-o", project.suite / "faults", *options, env={"OMPI_CC": "cc", "MPICH_CC": "cc"})
    project.outcomes = project.ctest("-j4", env=installed_mpi.ON_LOOPBACK)
    return project


@pytest.mark.parametrize("words", CAUSES)
def test_the_cause(suite, words):
    check(suite, suite.outcomes, words.split()[-1], SOURCE, CAUSES[words])


def test_a_python_rank_that_waits_in_the_shutdown(tmp_path):
    pytest.importorskip("mpi4py")
    write(tmp_path, {"script.py": "import time\nfrom mpi4py import MPI\ntime.sleep(999 * MPI.COMM_WORLD.rank)"})
    env = installed_mpi.ON_LOOPBACK | {"GEN_TESTS_MPIEXEC": installed_mpi.tool("openmpi", "mpiexec")}
    env |= {"MPI4PY_LIBMPI": installed_mpi.library("openmpi"), "TMPDIR": tmp_path}
    command = [sys.executable, "-m", "gen_tests", "launch", "--framework", "mpi", "--timeout", 10, "script.py"]
    output = run(*command, cwd=tmp_path, env=env, status=1)
    assert re.search(r"--- rank 0, .*\nits Python has ended, .* MPI_Finalize", output), output
    assert "PYTHONPATH" not in output
