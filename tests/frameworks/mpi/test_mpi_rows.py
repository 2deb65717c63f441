"""Rows for MPI, under the real mpiexec of Open MPI and of MPICH."""

import re
import shutil
import sys
from pathlib import Path

import pytest

import installed_mpi
from support import TOOLS, Project, run, wait_until, write
from terminal import on_terminal

MODULE = """
    import os, signal, subprocess, time, unittest
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    print("holds", *{line.split()[5] for line in open("/proc/self/maps") if "/dev/shm/" in line})
    time.sleep(0.3)  # its supervisor looks at what it holds ten times a second

    def daemon():
        subprocess.Popen(["sleep", "987"], start_new_session=True)

    def fail():
        raise ValueError("wrong halo")

    def crash():
        os.kill(os.getpid(), signal.SIGKILL)

    def abort():
        world.Abort(0)
        signal.pause()  # MPICH returns from it, and counts on being killed

    def bad_call():
        world.Set_errhandler(MPI.ERRORS_ARE_FATAL)
        world.send(1, dest=77)

    class T(unittest.TestCase):
        def test_it(self):
            if world.rank == 1:
                globals()[os.environ["RANK_1"]]()
            ports = world.allgather(os.environ["PADDLE_DIST_UT_PORT"])
            print("rank", world.rank, os.environ["GEN_TESTS_RANK"], "of", len(ports), "ports", len(set(ports)))
"""
UNFINALIZED = """
    import os
    from mpi4py import MPI
    if MPI.COMM_WORLD.rank == 1:
        os._exit(0)
    MPI.COMM_WORLD.recv(source=1)
"""
TESTLIST = """
    name,timeout,ranks,framework,envs,command
    test_sums,,3,mpi,RANK_1=daemon,
    test_fails,,2,mpi,RANK_1=fail,
    test_crashes,,2,mpi,RANK_1=crash,
    test_aborts,,2,mpi,RANK_1=abort,
    test_bad_call,,2,mpi,RANK_1=bad_call,
    test_blank,,2,,OMPI_MCA_btl=self,
    unfinalized,,2,mpi,,python unfinalized.py
    compiled,,2,mpi,GEN_TESTS_MPIEXEC=,cases --gtest_filter=Good.*
    compiled_fails,,2,mpi,GEN_TESTS_MPIEXEC=,cases --gtest_filter=Bad.*
    compiled_blank,,2,,,cases
    compiled_for_another,,2,mpi,GEN_TESTS_MPIEXEC={other},cases
"""


@pytest.fixture(scope="module", params=installed_mpi.NAMES)
def suite(request, tmp_path_factory):
    installed_mpi.needs_mpi4py()
    (other,) = set(installed_mpi.NAMES) - {request.param}
    project = Project(tmp_path_factory.mktemp(request.param))
    modules = dict.fromkeys(re.findall(r"test_\w+", TESTLIST), MODULE)
    project.write(TESTLIST.format(other=installed_mpi.tool(other, "mpiexec")), unfinalized=UNFINALIZED, **modules)
    source = Path(__file__).parent / "inputs" / "cases.cpp"
    installed_mpi.compile_with(request.param, "mpicxx", source, "-o", project.suite / "cases", "-lgtest")
    project.mark |= installed_mpi.variables_for(request.param)
    return project


@pytest.fixture(scope="module")
def outcomes(suite):
    # As inside a batch job, of which a row on one host must take no notice.
    stale = {"PMI_RANK": 7, "PMI_FD": 77, "SLURM_JOBID": 1, "SLURM_NODELIST": "elsewhere", "SLURM_TASKS_PER_NODE": 1}
    return suite.ctest("-j6", env=stale)


@pytest.mark.parametrize(
    ("name", "status", "says"),
    [
        (
            "test_sums",
            "Passed",
            r"\[rank 2\] [^\n]*rank 2 2 of 3 ports 1.*sleep 987 \(pid \d+\) leaked.*1 run.*3 ranks",
        ),
        ("test_fails", "Failed", r"^gen_tests: rank 1 failed in test_fails.T.test_it.*wrong halo.*stopped: rank 0"),
        ("test_crashes", "Failed", r"^gen_tests: rank 1 was killed by SIGKILL during test_crashes.T.test_it"),
        ("test_aborts", "Failed", r"^gen_tests: rank 1 [^\n]*test_aborts.T.test_it"),
        ("test_bad_call", "Failed", r"^gen_tests: rank 1 [^\n]*test_bad_call.T.test_it.*[Ii]nvalid rank"),
        ("test_blank", "Failed", r"^gen_tests: each of the 2 ranks is a world of one to mpi; set the row's framework"),
        ("unfinalized", "Failed", r"^gen_tests: rank 1 failed: it exited with status 0 without calling MPI_Finalize"),
        ("compiled", "Passed", r"2 run, 0 skipped, 0 failed; 2 ranks"),
        ("compiled_fails", "Failed", r"^gen_tests: rank 1 failed in Bad.LeavesRankZeroWaiting.*cases.cpp:17"),
        ("compiled_blank", "Failed", r"would be a world of one to mpi.*set the row's framework cell to mpi"),
        ("compiled_for_another", "Failed", r"the program is linked to .* would be a world of one"),
    ],
)
def test_outcome(outcomes, name, status, says):
    assert outcomes[name].status == status, outcomes[name].output
    assert re.search(says, outcomes[name].output, re.DOTALL), outcomes[name].output


def test_nothing_is_left(suite, outcomes):
    assert not suite.processes()
    held = [
        path for each in outcomes.values() for line in re.findall("holds (.*)", each.output) for path in line.split()
    ]
    assert held and not [path for path in held if Path(path).exists()]


def test_a_compiled_case_is_selected(suite, outcomes):
    status, output = suite.ctest("-R", "^compiled$", env={"_GEN_TESTS_SELECT": "counts"})["compiled"]
    assert status == "Passed" and re.findall(r"\[ RUN +\] (\S+)", output) == ["Good.Counts"], output


def launch(folder, script, *options, env, status):
    write(folder, {"script.py": script})
    command = [sys.executable, "-m", "gen_tests", "launch", "--framework", "mpi", *options, "script.py"]
    return run(*command, cwd=folder, env=installed_mpi.ON_LOOPBACK | {"TMPDIR": folder} | env, status=status)


def test_a_hang_shows_each_ranks_stack(tmp_path):
    script = """
        import os, time
        def stuck():
            time.sleep(999)
        stuck()
    """
    env = {"GEN_TESTS_MPIEXEC": installed_mpi.tool("mpich", "mpiexec")}
    output = launch(tmp_path, script, "--timeout", 8, env=env, status=1)
    assert re.search(r"timed out.*--- rank 0, pid \d+\n.*in stuck.*--- rank 1, .*in stuck", output, re.DOTALL), output


def test_the_debugger_reaches_a_rank(tmp_path):
    installed_mpi.needs_mpi4py()
    module = """
        import unittest
        from mpi4py import MPI
        class T(unittest.TestCase):
            def test_chosen(self):
                mine = 100 + MPI.COMM_WORLD.rank
                if MPI.COMM_WORLD.rank == 1:
                    breakpoint()
                print("sum", MPI.COMM_WORLD.allreduce(mine))
            def test_other(self):
                self.fail()
    """
    write(tmp_path, {"testslist.csv": "name,ranks,framework\ntest_it,2,mpi", "test_it.py": module})
    env = installed_mpi.variables_for("openmpi")
    with on_terminal("gen-tests", "run", "test_it", "-k", "chosen", cwd=tmp_path, env=env) as terminal:
        terminal.expect("(Pdb rank 1) ")
        assert "101" in terminal.command("p mine", "(Pdb rank 1) ")
        terminal.type("continue\n")
        assert terminal.finish() == 0, terminal.screen
    assert "sum 201" in terminal.screen


@pytest.mark.parametrize("mpi", installed_mpi.NAMES)
def test_nothing_outlives_a_killed_launch(project, mpi):
    script = "import os, time; open(os.environ['TEST_MARK'] + '/' + os.environ['GEN_TESTS_RANK'], 'w'); time.sleep(999)"
    project.write(script=script)
    folder = Path(project.mark["TEST_MARK"])
    env = {"GEN_TESTS_MPIEXEC": installed_mpi.tool(mpi, "mpiexec"), "TMPDIR": folder}
    with project.started("gen-tests", "launch", "--framework", "mpi", project.suite / "script.py", env=env):
        wait_until(lambda: (folder / "0").exists() and (folder / "1").exists(), 100)
    wait_until(lambda: not project.processes())


def test_the_library_of_another_mpi_is_no_world(tmp_path):
    installed_mpi.needs_mpi4py()
    env = {
        "GEN_TESTS_MPIEXEC": installed_mpi.tool("mpich", "mpiexec"),
        "MPI4PY_LIBMPI": installed_mpi.library("openmpi"),
    }
    env["OMPI_MCA_btl"] = "self"  # alone, Open MPI would leave its shared memory behind
    output = launch(tmp_path, "from mpi4py import MPI", env=env, status=1)
    assert "a world of one to mpi: mpiexec is of another MPI" in output, output


def test_without_mpi_it_skips(tmp_path):
    if shutil.which("mpiexec", path=TOOLS):
        pytest.skip("this Python comes with an mpiexec")
    assert "skipped: needs MPI, and mpiexec is not on PATH" in launch(tmp_path, "", env={"PATH": ""}, status=77)


def test_a_wrong_mpiexec_is_no_skip(tmp_path):
    output = launch(tmp_path, "", env={"GEN_TESTS_MPIEXEC": "mpiexce"}, status=1)
    assert 'GEN_TESTS_MPIEXEC is "mpiexce", which is no program' in output


def test_under_gen_tests_mpiexec_a_case_that_breaks_the_job_is_the_cause(suite, tmp_path):
    tests = {name: (f'"{suite.suite / "cases"}" --gtest_filter={name}.*', "") for name in ("Bad", "Aborts")}
    found = installed_mpi.under_the_drop_in(tmp_path, suite.mark["GEN_TESTS_MPIEXEC"], tests).ctest("-j2")
    assert [each.status for each in found.values()] == ["Failed", "Failed"], found
    assert "gen_tests: rank 1 failed in Bad.LeavesRankZeroWaiting" in found["Bad"].output
