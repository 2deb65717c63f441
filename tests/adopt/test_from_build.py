"""adopt --build: the tests of a configured tree become rows, which end as the tests did."""

import csv
import re
import sys
import textwrap

import pytest

import installed_mpi
from support import PASSES, PROJECT, ROOT, Project, run, snapshot, write

MAIN = PASSES + "if __name__ == '__main__':\n    unittest.main()\n"
MODULES = {
    "test_m.py": MAIN,
    "test_setup.py": PASSES + "if __name__ == '__main__':\n    enable_static()\n    unittest.main()\n",
    "sub/test_deep.py": "import torch\n" + MAIN,
}
HERE, SUITE = "${CMAKE_CURRENT_SOURCE_DIR}", "${CMAKE_SOURCE_DIR}/suite"
# A command or properties, and the cells that they give or the reason why they give none.
FORMS = {
    "target": ('prog -n 2 "a b" "c;d" ""', {"command": "prog -n 2 'a b' 'c;d' ''"}),
    "named_otherwise": ("$<TARGET_FILE:other>", {"command": "other"}),
    "mpi": (
        "${MPIEXEC_EXECUTABLE} -np 3 --oversubscribe -x A=1 --mca btl self $<TARGET_FILE:prog> -n 1",
        {"framework": "mpi", "ranks": "3", "command": "prog -n 1"}
        | {"envs": "A=1;OMPI_MCA_btl=self;GEN_TESTS_MPIEXEC=${MPIEXEC_EXECUTABLE}"},
    ),
    "mpi4py": (f"mpirun -n 2 python3 -m pytest -v {HERE}/test_m.py", {"framework": "mpi", "ranks": "2", "command": ""}),
    "torchrun": (
        f"torchrun --standalone --nproc_per_node=4 {HERE}/test_setup.py --steps 2",
        {"framework": "torch", "ranks": "4", "command": "python ${CMAKE_SOURCE_DIR}/suite/test_setup.py --steps 2"},
    ),
    "torch_run": (
        f"python -m torch.distributed.run --nproc-per-node 2 -m pytest -k it {HERE}/test_m.py",
        {"name": "test_m", "ranks": "2", "envs": "PYTEST_ADDOPTS=-k it;PYTHONPATH=${CMAKE_BINARY_DIR}/suite"},
    ),
    "paddle": (
        f"python -u -m paddle.distributed.launch --gpus 0,1,2 --log_dir log {HERE}/test_m.py",
        {"name": "test_m", "framework": "paddle", "ranks": "3"},
    ),
    "unittest": (
        f"python -m unittest -v test_m WORKING_DIRECTORY {HERE}",
        {"name": "test_m", "working_directory": "."},
    ),
    "copied": ("python /tools/test_runner.py test_m", {"name": "test_m", "command": ""}),
    "own_main": (f"python {HERE}/test_setup.py", {"command": "python ${CMAKE_SOURCE_DIR}/suite/test_setup.py"}),
    "folder": (f"pytest {HERE}/sub", {"command": "pytest ${CMAKE_SOURCE_DIR}/suite/sub"}),
    "test_deep": (f"pytest {HERE}/sub/test_deep.py", {"name": "test_deep", "framework": "torch", "matrix": ""}),
    "env": (
        f"${{CMAKE_COMMAND}} -E env PYTHONPATH={HERE}/lib:$ENV{{PYTHONPATH}} "
        "D=--in=${DATA}/x CUDA_VISIBLE_DEVICES= prog",
        {"envs": "PYTHONPATH=lib;D=--in=${DATA}/x;CUDA_VISIBLE_DEVICES=", "gpus": "0", "command": "prog"},
    ),
    "Suite.Case/0": ("prog /group/data /dev/null", {"name": "Suite_Case_0", "command": "prog /group/data /dev/null"}),
    "glued": (
        f'sh -c "cat <{HERE}/a >${{CMAKE_BINARY_DIR}}/b" @{HERE} --x=-I{HERE}',
        {"command": f"sh -c 'cat <{SUITE}/a >${{CMAKE_BINARY_DIR}}/b' @{SUITE} --x=-I{SUITE}"},
    ),
    "both_options": (
        f"env PYTEST_ADDOPTS=-Werror python -m pytest -x suite/test_m.py WORKING_DIRECTORY {HERE}/..",
        {"envs": "PYTEST_ADDOPTS=-Werror -x;PYTHONPATH=..", "working_directory": ".."},
    ),
    "glued_machine": ("prog -isystem/usr/include", "/usr/include is a path of this machine"),
    "two_programs": ("mpiexec -n 1 ./prog : -n 1 ./prog", "its ranks run different commands"),
    "hostfile": ("mpiexec -n 2 --hostfile hosts ./prog", "no cell stands for mpiexec's --hostfile"),
    "per_gpu": ("torchrun --nproc-per-node gpu x.py", "it leaves the number of ranks to torchrun"),
    "machine": ("prog --in=/usr/share/data", "/usr/share/data is a path of this machine"),
    "dollar": ("prog \\${HOME}", "a cell would expand"),
}
PROPERTIES = """
add_test(NAME full COMMAND prog)
set_tests_properties(full PROPERTIES TIMEOUT 7.5 LABELS "RUN_TYPE=DIST;slow" RUN_SERIAL ON ENVIRONMENT "A=1,2"
                     DEPENDS Suite.Case/0 ENVIRONMENT_MODIFICATION "PATH=path_list_prepend:${CMAKE_BINARY_DIR}")
foreach(name regex no_regex)
  add_test(NAME ${name} COMMAND prog)
endforeach()
set_tests_properties(regex PROPERTIES PASS_REGULAR_EXPRESSION passed DEPENDS Suite.Case/0)
"""
IN_C = "cmake_minimum_required(VERSION 3.25)\nproject(stranger C)\nenable_testing()\nadd_subdirectory(suite)\n"
TARGETS = (
    "add_executable(prog main.c)\nadd_executable(other main.c)\nset_property(TARGET other PROPERTY OUTPUT_NAME x)\n"
)


def rows_in(folder):
    return [row for path in folder.rglob("testslist.csv") for row in csv.DictReader(path.read_text().splitlines())]


@pytest.fixture(scope="module", params=["Ninja Multi-Config", "oldest"])
def adopted(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("build"))
    is_oldest = request.param == "oldest"
    cmake = ROOT / ".venv/oldest-cmake/cmake/data/bin/cmake" if is_oldest else "cmake"
    if is_oldest and not cmake.exists():
        pytest.skip("needs CMake 3.25; ./dev test installs it")
    tests = "".join(f"add_test(NAME {name} COMMAND {command})\n" for name, (command, _) in FORMS.items())
    files = MODULES | {"CMakeLists.txt": TARGETS + tests + PROPERTIES, "main.c": "int main(void) { return 0; }"}
    project.env = {"PYTHONPATH": "/usr/lib/inherited"}
    project.write(None, files, IN_C).configure(
        *("-G", "Ninja" if is_oldest else request.param, "-DMPIEXEC_EXECUTABLE=/opt/mpi/bin/mpiexec"),
        f"-DDATA:PATH={project.source.parent}/data",
        cmake=cmake,
        env=project.env,
    )
    project.before = snapshot(project.source)
    project.gen_tests("adopt", "suite", "--build", project.build, "--check", env=project.env, status=1)
    assert snapshot(project.source) == project.before
    project.output = project.gen_tests("adopt", "suite", "--build", project.build, env=project.env)
    return project


def row_of(project, name):
    rows = rows_in(project.source)
    new_name = re.search(rf"renamed: {re.escape(name)} is (.*)|$", project.output)[1] or name
    return next(row for row in rows if ".".join(filter(None, [row["name"], row.get("matrix")])) == new_name)


@pytest.mark.parametrize("name", FORMS)
def test_each_form_of_command(adopted, name):
    expected = FORMS[name][1]
    if isinstance(expected, str):
        assert re.search(f"left in CMake, since {re.escape(expected)}.*: {name}\n", adopted.output)
    else:
        assert {column: row_of(adopted, name).get(column, "") for column in expected} == expected


def test_properties(adopted):
    cells = [row_of(adopted, "full")[column] for column in ("timeout", "run_type", "labels", "run_serial", "envs")]
    assert cells == ["8", "DIST", "slow", "1", "A=1,2"]
    assert row_of(adopted, "no_regex")["timeout"] == "1500"
    cmake = (adopted.suite / "testslist.cmake").read_text()
    assert 'DEPENDS "Suite_Case_0")' in cmake and '"PATH=path_list_prepend:${CMAKE_BINARY_DIR}")' in cmake
    assert "no cell stands for PASS_REGULAR_EXPRESSION: regex\n" in adopted.output
    assert "in the DEPENDS of regex, write Suite_Case_0 for Suite.Case/0\n" in adopted.output
    assert re.search(r"keep the add_test\(\) on line \d+ only for regex\n", adopted.output)


def test_it_only_adds_lists_and_they_name_no_path_of_the_machine(adopted):
    after = snapshot(adopted.source)
    assert adopted.before.items() <= after.items()
    new = {str(path.relative_to(adopted.suite)): after[path].decode() for path in after.keys() - adopted.before.keys()}
    assert new.keys() == {"testslist.csv", "testslist.cmake", "sub/testslist.csv"}
    assert not re.search(f"{adopted.source.parent.name}|/opt|/usr", "".join(new.values()))
    assert "    gen_tests_add(testslist.csv)\n    gen_tests_add(sub/testslist.csv)\n" in adopted.output
    assert "25 tests found, 18 listed, 7 left in CMake\n" in adopted.output
    assert "this one configuration" in adopted.output and "proven" not in adopted.output.lower()


def test_a_second_run_changes_nothing(adopted):
    before = snapshot(adopted.source)
    output = adopted.gen_tests("adopt", "suite", "--build", adopted.build, env=adopted.env)
    assert "0 rows added" in output and "stays as it is" not in output
    assert snapshot(adopted.source) == before


def test_what_is_no_tree_with_tests(project):
    tests = "add_test(a srun a)\nadd_test(b false)\nset_tests_properties(b PROPERTIES WILL_FAIL ON)"
    project.write(None, top=f"{PROJECT}enable_testing()\n{tests}")
    assert "not a configured build tree" in project.gen_tests("adopt", ".", "--build", project.build, status=2)
    project.configure()
    assert "adopt a folder that does" in project.gen_tests("adopt", "suite", "--build", project.build, status=2)
    assert "0 listed, 2 left in CMake" in project.gen_tests("adopt", ".", "--build", project.build, status=1)


def test_a_call_that_other_folders_need_and_a_tree_behind_a_link(project):
    top = PROJECT + "enable_testing()\nfunction(own name)\n  add_test(NAME ${name} COMMAND true)\nendfunction()\n"
    project.write(None, {"CMakeLists.txt": "own(inside)"}, top + "own(outside)\nadd_subdirectory(suite)")
    link = project.source.with_name("link")
    link.symlink_to(project.source)
    run("cmake", "-S", link, "-B", link / "build")
    assert "keep the add_test() on line 5 only for outside" in project.gen_tests("adopt", "suite", "--build", "build")
    assert rows_in(project.source)[0]["working_directory"] == "${CMAKE_BINARY_DIR}/suite"
    write(project.suite, {"testslist.csv": "name,command\ninside,false"})
    assert "has other command, working_directory\n" in project.gen_tests("adopt", "suite", "--build", "build")


def test_the_next_command_works_with_several_configurations(project):
    files = {"CMakeLists.txt": TARGETS + "add_test(NAME a COMMAND other)", "main.c": "int main(void) { return 0; }"}
    project.write(None, files, IN_C).configure("-G", "Ninja Multi-Config")
    project.gen_tests("adopt", "suite", "--build", project.build)
    write(project.suite, {"CMakeLists.txt": TARGETS + "find_package(GenTests REQUIRED)\ngen_tests_add(testslist.csv)"})
    for more, built in (((), "Debug/x"), (("--", "-C", "Release"), "Release/x")):
        assert "1 test: 1 passed" in project.gen_tests("run", "--build", project.build, *more)
        assert (project.build / "suite" / built).exists()


RING = """
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  int size;
  MPI_Init(&argc, &argv);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  MPI_Finalize();
  return size != atoi(argv[1]) || !fopen("made.txt", "r");
}
"""
OWN_TESTS = """
foreach(size 1 2)
  add_test(NAME ring-${size} COMMAND ${MPIEXEC_EXECUTABLE} -n ${size} ./ring 2)
endforeach()
add_test(NAME must-fail COMMAND ${CMAKE_COMMAND} -E false)
set_tests_properties(must-fail PROPERTIES WILL_FAIL ON)
add_test(NAME python COMMAND ${PYTHON} -m unittest test_m WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
"""


@pytest.mark.parametrize("mpi", installed_mpi.NAMES)
def test_an_mpi_project_ends_as_it_did(project, mpi):
    builds = "add_executable(ring ring.c)\ntarget_link_libraries(ring MPI::MPI_C)\nconfigure_file(ring.c made.txt)\n"
    top = IN_C.replace("enable_testing()", "enable_testing()\nfind_package(MPI REQUIRED)")
    project.write(None, {"CMakeLists.txt": builds + OWN_TESTS, "ring.c": RING}, top, test_m=PASSES)
    tools = {"MPI_C_COMPILER": "mpicc", "MPIEXEC_EXECUTABLE": "mpiexec"}
    env = installed_mpi.ON_LOOPBACK | {"OMPI_CC": "cc", "MPICH_CC": "cc"}
    env |= {"OMPI_ALLOW_RUN_AS_ROOT": 1, "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1, "OMPI_MCA_rmaps_base_oversubscribe": 1}
    env["PRTE_MCA_rmaps_default_mapping_policy"] = ":oversubscribe"
    definitions = [f"-D{name}={installed_mpi.tool(mpi, tool)}" for name, tool in tools.items()]
    project.configure(*definitions, f"-DPYTHON={sys.executable}", env=env)
    run("cmake", "--build", project.build, env=env)
    before = {name: each.status for name, each in project.ctest(env=env).items()}
    assert before == {"ring-1": "Failed", "ring-2": "Passed", "must-fail": "Passed", "python": "Passed"}

    output = project.gen_tests("adopt", "suite", "--build", project.build, env=env)
    assert "remove the add_test() on lines 6, 8, 10\n" in output
    advice = textwrap.dedent(re.search(r"add at its end\n((?:    .*\n)+)", output)[1])
    write(project.suite, {"CMakeLists.txt": builds + advice})
    project.configure(env=env)
    after = project.ctest(env=env)
    assert "2 ranks" in after["ring-2"].output and "1 run" in after["test_m"].output
    assert {name.replace("test_m", "python"): each.status for name, each in after.items()} == before
    assert "4 tests found, 4 listed" in project.gen_tests("adopt", "suite", "--build", project.build, env=env)
