"""The check of calls on compiled programs and on mpi4py, under Open MPI and MPICH."""

import json
import re
from pathlib import Path

import pytest

import installed_mpi
from support import Project, environment

INPUTS = Path(__file__).parent / "inputs"
STRICT = "GEN_TESTS_STRICT=1"
COUNTS = """
    import numpy as np
    from mpi4py import MPI

    world = MPI.COMM_WORLD

    def test_before():
        assert world.allreduce(1) == 2

    def test_table_arrives():
        world.Bcast(np.ones(6) if world.rank == 0 else np.zeros(8))
"""
BOTH_RECEIVE = """
    from mpi4py import MPI

    def test_swap():
        MPI.COMM_WORLD.recv(source=1 - MPI.COMM_WORLD.rank)
"""
INNOCENT = """
    import os, threading, time
    import numpy as np
    import pytest
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    peer = 1 - world.rank

    def test_objects():
        request = world.isend("x" * (world.rank + 1), peer)
        assert world.recv() == "x" * (peer + 1)
        request.wait()
        assert world.gather(list(range(world.rank))) == ([[], [0]] if world.rank == 0 else None)

    def test_a_thread_sends_late():
        sender = threading.Timer(1.5, world.send, [1, peer, 4])
        sender.start()
        assert world.recv(source=peer, tag=4) == 1
        sender.join()

    def test_an_expected_error():
        if world.rank == 0:
            world.Send(np.ones(4), 1, 5)
        else:
            with pytest.raises(MPI.Exception):
                world.Recv(np.ones(2), 0, 5)
        world.Barrier()

    def test_iagree_has_an_order_of_its_own():
        if world.rank == 1:
            world.Barrier()
        flag = np.ones(1, "i")
        request = world.Iagree(flag)
        if world.rank == 0:
            world.Barrier()
        request.Wait()

    def test_children_are_left_alone():
        assert "LD_PRELOAD" not in os.environ
"""
# Its name, ranks, variables, command, whether it passes, and what its output has. @mark is that line of calls.c.
ROWS = [
    ("correct", 3, "", "calls correct", True, r"3 ranks; .* \(it is a command\)$"),
    ("correct_strictly", 3, STRICT, "calls correct", True, r"strict, seed \d+$"),
    ("not_judged", 3, STRICT, "calls not_judged", True, r"not judged: MPI's one-sided calls, MPI's calls on intercomm"),
    ("lucky", 3, "", "calls lucky", True, ""),
    (
        "unlucky",
        3,
        STRICT,
        "calls lucky",
        False,
        r"deadlock: ranks 0, 1.*\n.*MPI_Isend\(.*tag 1\) +@lucky.*\n.*\nStrict",
    ),
    ("returns_early", 2, STRICT, "calls returns_early", False, r"deadlock.*\n +rank 0 +MPI_Ibcast\(.*@returns_early"),
    ("misuses", 2, "", "calls misuses", True, r"; nobody waited for MPI_Isend\(.*\) at @never_waits$"),
    ("writes_input", 2, STRICT, "calls misuses", False, r"on rank 0, a buffer of .* at @writes_its_input was written"),
    ("other_reduction", 3, "", "calls other_reduction", False, r"rank 1 +MPI_Allreduce\(int32\[4\], MAX\) +@other_red"),
    ("turned_off", 2, "GEN_TESTS_CHECK_CALLS=0", "calls other_reduction", True, r"\(it is a command\)$"),
    ("wrapped", 2, "", "env A=1 ./calls other_root", False, r"rank 1 +MPI_Bcast\(int32\[4\], root 1\) +@other_root"),
    ("other_counts", 3, "", "calls other_counts", False, r"\(sends int32\[1\], receives int32\[1, 2, 3\], root 0\)"),
    ("other_fields", 2, "", "calls other_fields", False, r"MPI_Recv\({int32\[2\], float32}\[2\], from rank 0, tag 3\)"),
    ("too_long", 2, "", "calls too_long", False, r"^gen_tests: the ranks disagree on message 1 .*\n.*\n.*@too_long"),
    ("root_leaves", 3, "", "calls root_leaves", False, r"for rank 0, which has finished.*\n.*\n.*@root_leaves"),
    ("nobody_receives", 2, "", "calls nobody_receives", False, r"nobody receives message 1 .*\n.*@nobody_receives"),
    ("other_comm", 2, "", "calls other_communicator", False, r"deadlock.*\n.*\] #1\n.*@other_communicator.*\] #2\n"),
    ("all_receive", 3, "", "calls all_receive", False, r"deadlock: ranks 0, 1, 2.*\n.*from any rank.*@all_receive"),
    ("from_itself", 2, "", "calls from_itself", False, r"deadlock: rank 0 waits for good:\n.*@from_itself"),
    ("to_itself", 2, "", "calls to_itself", False, r"disagree on message 1 from rank 1 to rank 1 .*\n.*@to_itself"),
    ("after_a_flood", 2, "", "calls after_a_flood", False, r"disagree on call 200001 .*\n.*float32.*@after_a_flood"),
    ("left_after", 2, "", "calls left_after_a_flood", False, r"nobody receives message 1 .*\n.*@left_after_a_flood"),
    ("at_length", 2, "", "calls at_length", True, ""),
    ("one_buffer", 2, STRICT, "calls one_buffer", False, r"a buffer of MPI_Isend.* at @one_buffer was written"),
    ("raises", 2, "", "python raises.py", False, r"^gen_tests: rank 1 failed:\n(.*\n)*ZeroDivisionError"),
    ("stripped", 2, "", "stripped other_root", False, r"rank 1 +MPI_Bcast\(int32\[4\], root 1\) +stripped\+0x\w+\n"),
    ("profiled", 3, "", "profiled not_judged", True, r"not judged: MPI's calls \(no rank kept a record"),
    ("fortran", 2, "", "fortran other_reduction", True, r"not judged: MPI's calls \(no rank kept a record"),
    ("test_counts", 2, "", "", False, r"in test_counts.test_table_arrives:\n.*\n.*float64\[8\].* test_counts.py:10\n"),
    ("test_both_receive", 2, "", "", False, r"deadlock.*test_swap:\n.*from rank 1.* test_both_receive.py:4 "),
    ("test_shuffled", 2, "", "", True, r"\(MPI is not forked\)$"),
    ("test_shuffled_strictly", 2, STRICT, "", True, r"strict, seed \d+$"),
    ("test_shuffled_wrongly", 2, "WRONG_ROUND=41", "", False, r"disagree on message .*\n.*\n.*float64\[3\]"),
    ("test_innocent", 2, STRICT, "", True, "5 run"),
]


def with_lines(pattern):
    lines = (INPUTS / "calls.c").read_text().splitlines()

    def place(mark):
        (number,) = (number for number, line in enumerate(lines, 1) if re.search(rf"; /\* {mark[1]}\w* \*/$", line))
        return rf"calls\.c:{number}\b"

    return re.sub(r"@(\w+)", place, pattern)


@pytest.fixture(scope="module", params=installed_mpi.NAMES)
def suite(request, tmp_path_factory):
    installed_mpi.needs_mpi4py()
    project = Project(tmp_path_factory.mktemp(request.param))
    rows = [f"{name},mpi,{ranks},60,{envs},{command}" for name, ranks, envs, command, *_ in ROWS]
    modules = {"test_counts": COUNTS, "test_both_receive": BOTH_RECEIVE, "test_innocent": INNOCENT}
    modules["raises"] = "from mpi4py.MPI import COMM_WORLD as world\n1 / (1 - world.rank)\nworld.Barrier()"
    modules |= {name: (INPUTS / "shuffled.py").read_text() for name, *_ in ROWS if "shuffled" in name}
    project.write("\n".join(["name,framework,ranks,timeout,envs,command", *rows]), **modules)
    for name, options in {
        "calls": ["-g"],
        "stripped": ["-s"],
        "profiled": [INPUTS / "goes_round.c"],
        "fortran": [INPUTS / "goes_round.c", "-DAS_FORTRAN", "-rdynamic"],
    }.items():
        installed_mpi.compile_with(
            request.param, "mpicc", INPUTS / "calls.c", "-pthread", *options, "-o", project.suite / name
        )
    project.mark |= installed_mpi.variables_for(request.param)
    return project


@pytest.fixture(scope="module")
def outcomes(suite):
    return suite.ctest("-j8")


@pytest.mark.parametrize(
    ("name", "passes", "says"), [(row[0], *row[-2:]) for row in ROWS], ids=[row[0] for row in ROWS]
)
def test_outcome(outcomes, name, passes, says):
    status, output = outcomes[name]
    assert status == ("Passed" if passes else "Failed"), output
    assert re.search(with_lines(says), output.strip()), output


def test_strict_mode_names_each_misuse(outcomes):
    for says in (
        "on rank 1, a buffer of .* at @writes_its_output was",
        "on rank 0, nobody waited for .* at @never_waits",
    ):
        assert re.search(with_lines(says), outcomes["writes_input"].output), outcomes["writes_input"].output


def test_the_result_counts_what_was_judged(suite, outcomes):
    (stored,) = (suite.build / "GenTests/tests").glob("*test_shuffled/*/result.json")
    assert json.loads(stored.read_text())["judged_calls"] == 600


def test_a_finding_is_not_the_failure_that_a_plain_test_expects(suite, tmp_path):
    words = f'"{suite.suite / "calls"}" other_reduction'
    tests = {"plain": (words, "ENVIRONMENT A=1"), "inverted": (words, "WILL_FAIL ON ENVIRONMENT A=2")}
    project = installed_mpi.under_the_drop_in(tmp_path, suite.mark["GEN_TESTS_MPIEXEC"], tests)
    for status, output in map(project.ctest("-j2").get, tests):
        assert status == "Failed" and re.search(with_lines(r"MAX\) +@other_reduction"), output), output
    assert "the ranks disagree on call 1" in project.gen_tests("report", project.build, status=1)


def test_the_recorder_is_compiled_once_and_needs_a_compiler_for_that(suite, outcomes, tmp_path):
    (library,) = suite.build.glob(".gen_tests-cache/recorder-*")
    (tmp_path / "cc").write_text("#!/bin/sh\necho 'fatal error: no such luck' >&2; exit 1")
    (tmp_path / "cc").chmod(0o755)
    broken = {"PATH": f"{tmp_path}:{environment()['PATH']}"}
    assert suite.ctest("-R", "other_reduction", env=broken)["other_reduction"].status == "Failed"
    library.unlink()
    status, output = suite.ctest("-R", "other_reduction", env=broken)["other_reduction"]
    assert status == "Passed" and re.search(r"not judged: MPI's calls \(.*cannot compile .*no such luck\)$", output), (
        output
    )
