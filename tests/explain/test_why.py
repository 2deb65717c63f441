import pytest

from support import PASSES, WITH_HOST_MACROS, Project, run, write

LIST = """
    name,arch,timeout,launcher,num_port,conditions,disabled
    test_pair,gpu,10,,,,
    test_pair,rocm,20,run.sh,3,,
    test_nccl,,,,,WITH_NCCL;${NCCL_VERSION} VERSION_GREATER_EQUAL 2212,
    test_env,,,,,"$ENV{MODE}" STREQUAL "full",
    test_off,,,,,,hangs on A100
"""


@pytest.fixture(scope="module")
def project(module_project):
    modules = dict.fromkeys(["test_pair", "test_nccl", "test_env", "test_forgotten", "test_late"], "")
    top = WITH_HOST_MACROS.replace("add_subdirectory", "set(NCCL_VERSION 2100)\nadd_subdirectory")
    write(module_project.source, {"apart/testslist.csv": "name\ntest_apart", "apart/test_apart.py": ""})
    module_project.write(LIST, {"run.sh": ""}, top, **modules).gen_tests()
    module_project.configure("-DWITH_ROCM=ON", "-DWITH_NCCL=ON", env={"MODE": "quick"})
    return module_project.write(LIST + "    test_late,,,,,,\n", top=top)


@pytest.mark.parametrize(
    ("name", "says"),
    [
        (
            "test_nccl",
            "testslist.csv:4: the guard ${NCCL_VERSION} VERSION_GREATER_EQUAL 2212 is false\n"
            '    NCCL_VERSION is "2100"',
        ),
        ("test_env", 'ENV{MODE} is "quick"'),
        ("test_off", "testslist.csv:6: it is disabled: hangs on A100"),
        ("suite/test_forgotten.py", "suite/test_forgotten.py exists, but no row names it"),
        ("test_apart", "this build did not reach the list"),
        ("test_late", "the build may be older than the row"),
        ("test_piar", "did you mean test_pair?"),
    ],
)
def test_not_registered(project, name, says):
    assert says in project.gen_tests("why", name, "--build", project.build, status=1)


def test_registered_under_a_hosts_macro(project):
    output = project.gen_tests("why", "test_pair", "--build", project.build)
    for fact in ("registered, from suite/testslist.csv:3", "ports:   3 from 21200, fixed", "timeout: 20 s"):
        assert fact in output
    assert run("sh", "-c", output.partition("run it:")[2]).startswith("bash_test_modules run.sh")


def test_the_command_reproduces_a_test_and_spares_the_last_run(tmp_path):
    project = Project(tmp_path).write(
        "name,ranks,gpus,envs\ntest_a,2,0,A=1", test_a=PASSES + "import os; os.environ['A']"
    )
    project.ctest()
    output = project.gen_tests("why", "test_a", "--build", project.build)
    assert "ranks:   2" in output and "GPUs:    none" in output
    assert "test_a passed: 1 run, 0 skipped, 0 failed; 2 ranks" in run("sh", "-c", output.partition("run it:")[2])
    assert '"ranks": 2' in project.gen_tests("report", project.build, "--json")
