"""A project that knows nothing of gen_tests, with gen-tests-mpiexec in place of the mpiexec of Open MPI and MPICH."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import psutil
import pytest

import installed_mpi
from support import TOOLS, Project, environment, run, wait_until

DROP_IN = TOOLS / "gen-tests-mpiexec"
TOP = r"""
    cmake_minimum_required(VERSION 3.25)
    project(stranger C)
    find_package(MPI REQUIRED)
    execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE version COMMAND_ERROR_IS_FATAL ANY)
    message(STATUS "${version}")
    enable_testing()
    add_executable(acts suite/acts.c)
    target_link_libraries(acts MPI::MPI_C)

    function(mpi_test name words)
      separate_arguments(words)
      add_test(NAME ${name} COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 2 ${words})
      if(ARGN)
        set_tests_properties(${name} PROPERTIES ${ARGN})
      endif()
    endfunction()
    mpi_test(passes "./acts echo" ENVIRONMENT A=1 FAIL_REGULAR_EXPRESSION gen_tests)
    mpi_test(its_twin "./acts echo" ENVIRONMENT A=2 PASS_REGULAR_EXPRESSION "2 ranks in [^\n]*my build with A=2")
    mpi_test(fails "acts exit 3")
    mpi_test(must_fail "./acts abort 5" WILL_FAIL ON)
    mpi_test(skips "./acts exit 125" SKIP_RETURN_CODE 125)
    mpi_test(only_we_say_it "./acts return 4" PASS_REGULAR_EXPRESSION "exited with status 4")
    mpi_test(hangs "./acts hang" TIMEOUT 10 WILL_FAIL ON)
    mpi_test(unwatched "./acts echo : -n 1 ./acts echo")
    add_test(NAME script COMMAND sh ${PROJECT_SOURCE_DIR}/suite/twice.sh ${MPIEXEC_EXECUTABLE})
    set_tests_properties(passes its_twin fails must_fail skips only_we_say_it hangs unwatched script
                         PROPERTIES PROCESSORS 2)
"""
TWICE = """
    "$1" -n 1 ./acts echo > first.txt && "$1" -np 3 ./acts echo > second.txt || exit
    echo "the files differ"
    cmp -s first.txt second.txt
"""


@pytest.fixture(scope="module", params=installed_mpi.NAMES)
def project(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp(request.param))
    project.mpi, project.mpiexec = request.param, installed_mpi.tool(request.param, "mpiexec")
    source = (Path(__file__).parent / "inputs" / "acts.c").read_text()
    project.write(top=TOP, files={"acts.c": source, "twice.sh": TWICE})
    project.mark |= installed_mpi.ON_LOOPBACK | {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1}
    project.mark |= {"PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe", "OMPI_MCA_rmaps_base_oversubscribe": 1}
    compiler = installed_mpi.tool(request.param, "mpicc")
    env = {"OMPI_CC": "cc", "MPICH_CC": "cc", "GEN_TESTS_MPIEXEC": project.mpiexec}
    said = project.configure(
        f"-DMPIEXEC_EXECUTABLE={DROP_IN}", f"-DMPI_C_COMPILER={compiler}", "-DCMAKE_C_FLAGS=-g", env=env
    )
    assert re.search("Open ?(MPI|RTE)|HYDRA", said), said
    run("cmake", "--build", project.build)
    return project


def reported(project, build=None, *options):
    data = json.loads(project.gen_tests("report", build or project.build, "--json", *options, status=None))
    assert not data["problems"]
    return {test["name"]: test for test in data["tests"]}


@pytest.fixture(scope="module")
def whole_run(project, tmp_path_factory):
    """With a copy of its records, since other tests run ctest again."""
    outcomes = project.ctest("-j4")
    wait_until(lambda: not project.processes())
    copy = tmp_path_factory.mktemp("copy")
    for folder in ("GenTests", "Testing"):
        shutil.copytree(project.build / folder, copy / folder)
    return outcomes, reported(project), copy


def call(project, *words, env=None, **options):
    env = environment(project.mark | (env or {}))
    return subprocess.run([DROP_IN, *words], cwd=project.build, env=env, capture_output=True, timeout=300, **options)


@pytest.mark.parametrize(
    ("name", "in_ctest", "in_the_report", "ranks", "cause"),
    [
        ("passes", "Passed", "passed", 2, "^$"),
        ("its_twin", "Passed", "passed", 2, "^$"),
        ("fails", "Failed", "failed", 2, "^rank 1 exited with status 3"),
        ("must_fail", "Passed", "passed", 2, "^$"),
        ("skips", "Skipped", "skipped", 2, "status 125"),
        ("only_we_say_it", "Failed", "failed", 2, "^rank 1 exited with status 4"),
        ("hangs", "Timeout", "timed out", 2, ""),
        ("unwatched", "Passed", "passed", 1, "^$"),
        ("script", "Failed", "failed", 3, "^Failed$"),
    ],
)
def test_outcome(whole_run, name, in_ctest, in_the_report, ranks, cause):
    outcomes, report, _ = whole_run
    assert outcomes[name].status == in_ctest, outcomes[name].output
    (attempt,) = report[name]["attempts"]
    assert (attempt["status"], attempt["ranks"]) == (in_the_report, ranks)
    assert re.search(cause, attempt["cause"]), attempt["cause"]


def test_a_script_that_fails_after_mpiexec_has_its_output_in_the_report(whole_run):
    (attempt,) = whole_run[1]["script"]["attempts"]
    assert "the files differ" in attempt["logs"][0]["tail"]


def test_ctest_shows_the_cause_and_what_goes_unwatched(whole_run):
    outcomes = whole_run[0]
    assert re.search(
        r"gen_tests: rank 1 exited with status 3.*rerun: ctest .* -R '\^fails\$'", outcomes["fails"].output, re.S
    )
    assert "unwatched, since its ranks run different commands" in outcomes["unwatched"].output


def test_a_hang_has_stacks(whole_run):
    if not (shutil.which("eu-stack") or shutil.which("gdb")):
        pytest.skip("needs eu-stack or gdb")
    (attempt,) = whole_run[1]["hangs"]["attempts"]
    assert attempt["timeout"] == 10
    if "hang_here" not in attempt["report"] and os.getloadavg()[0] > os.cpu_count():
        pytest.skip("the machine was too busy to read the stacks within the test's timeout")
    assert "hang_here" in attempt["report"]


def test_a_copy_has_the_same_report_in_each_form(project, whole_run, tmp_path):
    report = reported(project, whole_run[2], "--junit", tmp_path / "j.xml", "--html", tmp_path / "r.html")
    assert report["fails"]["attempts"][0]["cause"] == whole_run[1]["fails"]["attempts"][0]["cause"]
    failures = [each.get("message") for each in ElementTree.parse(tmp_path / "j.xml").iter("failure")]
    for text in (
        "\n".join(failures),
        (tmp_path / "r.html").read_text(),
        project.gen_tests("report", whole_run[2], status=1),
    ):
        assert "rank 1 exited with status 3" in text


def test_an_earlier_runs_attempt_is_not_shown(project, whole_run):
    assert project.ctest("-R", "^passes$", env={"SLURM_JOB_NUM_NODES": 2, "GEN_TESTS_MPIEXEC": "true"})
    report = reported(project)
    assert list(report) == ["passes"] and not report["passes"]["attempts"][0]["folder"]


def test_an_error_of_ours_is_not_the_failure_that_will_fail_expects(project):
    outcome = project.ctest("-R", "must_fail", env={"GEN_TESTS_MPIEXEC": "absent"})["must_fail"]
    assert outcome.status == "Failed" and 'GEN_TESTS_MPIEXEC is "absent"' in outcome.output


def test_nothing_is_left_when_the_test_is_killed(project, tmp_path):
    """As CTest does it: the whole tree of processes at once."""
    logs = project.build / "GenTests/tests/mpiexec+hangs"
    shutil.rmtree(logs, ignore_errors=True)
    with project.started("ctest", "--test-dir", project.build, "-R", "hangs") as ctest:
        wait_until(lambda: ctest.poll() is not None or any(log.stat().st_size for log in logs.glob("*/rank1.log")))
        held = {
            each.path for process in project.processes() for each in process.memory_maps() if "/dev/shm/" in each.path
        }
        for process in psutil.Process(ctest.pid).children(recursive=True) if ctest.poll() is None else ():
            process.kill()
        ctest.wait()
    wait_until(lambda: not project.processes())
    assert not [path for path in held if Path(path).exists()]
    assert reported(project)["hangs"]["status"] != "passed"


def test_streams_folder_and_options_are_as_under_mpiexec(project):
    setting = ["-x", "A=mine", "--map-by", "slot:OVERSUBSCRIBE"] if project.mpi == "openmpi" else ["-genv", "A", "mine"]
    words = [*setting, "-np", "3", "-wdir", project.suite, "--bind-to", "none", "env", project.build / "acts", "echo"]
    done = call(project, *words, env={"A": "inherited"}, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, f"3 ranks in {project.suite} with A=mine\n", "a remark\n")


def test_input_reaches_rank_0_and_bytes_come_back_unchanged(project):
    data = b"one\r\ntwo\n\xff\0 and no end of line"
    done = call(project, "-n", "2", "./acts", "cat", input=data)
    assert (done.returncode, done.stdout) == (0, data)


@pytest.mark.parametrize(
    ("ranks", "act", "statuses"),
    [("2", "exit 77", [77]), ("2", "abort 0", [0]), ("1", "abort 4", [4]), ("2", "crash", [11, 11 | 9, 139])],
)
def test_exit_status(project, ranks, act, statuses):
    done = call(project, "-n", ranks, "./acts", *act.split())
    assert done.returncode in statuses, done.stderr
    assert (b"last words" in done.stdout) == (act == "crash")


def test_a_failed_case_does_not_stop_the_others_and_is_not_hidden_by_status_0(project, tmp_path):
    (tmp_path / "cases.cpp").write_text("""
        #include <gtest/gtest.h>
        #include <unistd.h>
        TEST(Hidden, Fails) { FAIL(); }
        TEST(Later, Runs) { sleep(1), puts("the later case has run"); }
        int main(int argc, char** argv) { testing::InitGoogleTest(&argc, argv); return RUN_ALL_TESTS() > 1; }
    """)
    if subprocess.run(["c++", tmp_path / "cases.cpp", "-o", tmp_path / "cases", "-lgtest"]).returncode:
        pytest.skip("needs GoogleTest; ./dev --frameworks installs it")
    done = call(project, "-n", "2", tmp_path / "cases", env={"GEN_TESTS_MPIEXEC": project.mpiexec}, text=True)
    assert done.returncode == 1 and "failed in Hidden.Fails" in done.stderr
    assert done.stdout.count("the later case has run") == 2


def test_it_never_takes_itself_for_the_real_one(tmp_path):
    (tmp_path / "mpiexec").symlink_to(DROP_IN)
    env = {"PATH": tmp_path, "GEN_TESTS_MPIEXEC": DROP_IN}
    assert "the real mpiexec is not on PATH" in run(DROP_IN, "-n", "2", sys.executable, env=env, status=2)
    (tmp_path / "mpirun").write_text(f'#!/bin/sh\n[ "$DEPTH" != xxxx ] && DEPTH=x$DEPTH "{DROP_IN}" "$@"\n')
    (tmp_path / "mpirun").chmod(0o755)
    assert "leads back to gen-tests-mpiexec" in run(DROP_IN, "--version", env=env, status=2)
    assert "leads back to gen-tests-mpiexec" in run(DROP_IN, "-n", "2", sys.executable, env=env, status=1)
