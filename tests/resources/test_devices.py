"""GPUs as CTest's resources. The devices are pretended."""

import json
import re
import sys

import pytest

import stand_ins
from support import WITH_OUR_MACROS, Project, run, write

SHOWS = """
    import os, unittest
    class T(unittest.TestCase):
        def test_it(self):
            names = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "FLAGS_selected_gpus", "PADDLE_DISTRI_BACKEND")
            print("sees", *(f"[{os.environ.get(name, '-')}]" for name in names))
"""
LIST = """
    name,arch,run_type,ranks,gpus
    test_plain,,,,
    test_dist,,DIST,,
    test_hybrid,,HYBRID,,
    test_ranks,,DIST,3,
    test_none,,DIST,,0
    test_half,,,,0.5
    test_two,,,,2
    test_four,,,,4
    test_arch,gpu,DIST,,
"""
NAMES = re.findall(r"test_\w+", LIST)


@pytest.fixture(scope="module")
def project(module_project):
    return module_project.write(LIST, **dict.fromkeys(NAMES, SHOWS))


def seen(outcome):
    return [re.findall(r"\[(.*?)\]", line) for line in re.findall(r"sees (.*)", outcome.output)]


def counts(outcomes):
    """How many different devices each test saw, or its status if it did not pass."""
    return {
        name[5:]: len(set(re.findall(r"[\w-]+", seen(each)[0][0])) - {"-"}) if each.status == "Passed" else each.status
        for name, each in outcomes.items()
    }


def test_each_gets_what_it_needs(project, tmp_path):
    outcomes = project.ctest("-j8", env=paddle_built_for(tmp_path, "12.6"))
    assert counts(outcomes) == {
        "plain": 1,
        "dist": 2,
        "hybrid": 3,
        "ranks": 3,
        "none": 0,
        "half": 1,
        "two": 2,
        "four": "Skipped",
        "arch": 2,
    }
    assert "needs 4 GPUs, this machine has 3" in outcomes["test_four"].output


def test_one_gpu_runs_what_none_does(project):
    outcomes = project.ctest("-j8", env={"GEN_TESTS_GPUS": "0"})
    assert [name for name, each in outcomes.items() if each.status != "Passed"] == [
        "test_two",
        "test_four",
        "test_arch",
    ]
    assert "device cpu (would use 2 GPUs, this machine has 1)" in outcomes["test_dist"].output
    assert seen(outcomes["test_ranks"]) == [["", "-", "-", "gloo"]] * 3


def paddle_built_for(tmp_path, cuda):
    return stand_ins.paddle_build(tmp_path, cuda=cuda) | {"GEN_TESTS_GPUS": "4,5,6"}


def test_each_rank_selects_its_own(project, tmp_path):
    outcome = project.ctest("-R", "ranks", env=paddle_built_for(tmp_path, "12.6"))["test_ranks"]
    assert [each[2:] for each in seen(outcome)] == [[str(rank), "-"] for rank in range(3)]
    assert re.search(r"device gpu [456],[456],[456]", outcome.output)


def test_a_paddle_without_gpus(project, tmp_path):
    env = paddle_built_for(tmp_path, "False")
    assert "device cpu (the installed Paddle cannot use GPU" in project.ctest("-R", "dist", env=env)["test_dist"].output
    assert project.ctest("-R", "dist", env=env | {"GEN_TESTS_DEVICE": "gpu"})["test_dist"].status == "Failed"
    status, output = project.ctest("-R", "arch", env=env)["test_arch"]
    assert status == "Skipped" and "needs a GPU, and the installed Paddle cannot use one" in output


def test_device_gpu_and_cpu(project, tmp_path):
    env = paddle_built_for(tmp_path, "12.6") | {"GEN_TESTS_GPUS": "0"}
    chosen = ("-R", "plain|dist|four")
    assert counts(project.ctest(*chosen, env=env | {"GEN_TESTS_DEVICE": "gpu"})) == {
        "plain": 1,
        "dist": "Failed",
        "four": "Failed",
    }
    assert counts(project.ctest(*chosen, env=env | {"GEN_TESTS_DEVICE": "cpu"})) == {
        "plain": 0,
        "dist": 0,
        "four": "Skipped",
    }


def test_an_nvidia_node_under_slurm(project, tmp_path):
    env = paddle_built_for(tmp_path, "12.6") | stand_ins.nvml(tmp_path, [None] * 4)
    env |= {"CUDA_VISIBLE_DEVICES": "2,3", "ROCR_VISIBLE_DEVICES": "2,3"}
    project.configure(env=env)
    outcomes = project.ctest("-R", "arch|plain", env=env)
    assert seen(outcomes["test_arch"])[0][0] == "2,3" and seen(outcomes["test_plain"])[0][0] in ("2", "3")


def test_an_amd_node_under_slurm(tmp_path):
    project = Project(tmp_path).write("name,arch\ntest_gpu,gpu\ntest_rocm,rocm", test_gpu=SHOWS, test_rocm=SHOWS)
    env = stand_ins.paddle_build(tmp_path, hip="6.3") | stand_ins.nvml(tmp_path, error="LIBRARY_NOT_FOUND")
    env |= {"CUDA_VISIBLE_DEVICES": "3", "ROCR_VISIBLE_DEVICES": "3"}
    project.configure(env=env)
    ((name, outcome),) = project.ctest(env=env).items()
    assert name == "test_rocm" and "device gpu 3" in outcome.output and seen(outcome)[0][0] == "0"


def test_a_broken_driver_is_named(project, tmp_path):
    outcomes = project.ctest("-R", "plain|two", env=stand_ins.nvml(tmp_path, error="LIB_RM_VERSION_MISMATCH"))
    assert counts(outcomes) == {"plain": 0, "two": "Skipped"}
    for text in (project.log, *(each.output for each in outcomes.values())):
        assert 'NVML says "Driver/library version mismatch"' in text


def test_a_full_gpu_goes_only_to_tests_that_need_it(project, tmp_path):
    env = paddle_built_for(tmp_path, "12.6") | stand_ins.nvml(tmp_path, [None] * 3, users={0: [("C", 7, 70)]})
    holder = "70.0 of its 80.0 GiB are held by trainer pid 7"
    outcomes = project.ctest("-j8", "-R", "plain|two|ranks|hybrid|four", env=env)
    assert f"GPU 0 is full, and is left out unless a test cannot do without it: {holder}" in project.log
    assert counts(outcomes) == {"plain": 1, "two": 2, "ranks": 3, "hybrid": 3, "four": "Skipped"}
    for name, outcome in outcomes.items():
        has_it = any("0" in each[0] for each in seen(outcome))
        assert has_it == (f"(GPU 0 was full: {holder})" in outcome.output) == (name in ("test_ranks", "test_hybrid"))
    alone = [name for name, properties in planned(project, env).items() if "RUN_SERIAL" in properties]
    assert alone == ["test_hybrid", "test_ranks"]
    named = project.ctest("-R", "plain", env=env | {"GEN_TESTS_GPUS": "0"})["test_plain"]
    assert seen(named)[0][0] == "0" and "full" not in project.log + named.output


def test_no_shares_in_exclusive_mode(project, tmp_path):
    for mode, groups in (("DEFAULT", "1,gpus:1800"), ("EXCLUSIVE_PROCESS", "1,gpus:3600")):
        env = stand_ins.nvml(tmp_path, [None], modes={0: mode})
        assert planned(project, env)["test_half"]["RESOURCE_GROUPS"] == groups
    assert project.ctest("-R", "half", env=env)["test_half"].status == "Passed"
    assert "GPU 0 is in exclusive mode, so a test that asks for a share gets a whole GPU" in project.log


def planned(project, env):
    """Each test's properties in a run, which a listing does not show."""
    code = (
        "import json, sys; from gen_tests.schedule.plan import plan_run;"
        "print(json.dumps(plan_run(sys.argv[1], '', None).properties))"
    )
    if not project.build.exists():
        project.configure()
    return json.loads(run(sys.executable, "-c", code, project.build, cwd=project.build, env=env).splitlines()[-1])


def test_gpus_are_numbered_as_by_nvidia_smi(tmp_path):
    module = """
        import os, subprocess
        def test_it():
            print("order", os.environ["CUDA_DEVICE_ORDER"], flush=True)
            subprocess.run("echo order $CUDA_DEVICE_ORDER", shell=True, env={})
            os.environ.clear()
            os.system("echo order $CUDA_DEVICE_ORDER")
    """
    testlist = "name,envs\ntest_unset,\ntest_set,CUDA_DEVICE_ORDER=FASTEST_FIRST"
    project = Project(tmp_path).write(testlist, test_unset=module, test_set=module)
    outcomes = project.ctest("-j2", env={"GEN_TESTS_GPUS": "0,1"})
    assert {name: re.findall(r"order (\w*)", each.output) for name, each in outcomes.items()} == {
        "test_unset": ["PCI_BUS_ID"] * 3,
        "test_set": ["FASTEST_FIRST"] * 3,
    }


def test_each_rank_sees_one_mig_instance(project, tmp_path):
    env = paddle_built_for(tmp_path, "12.6") | stand_ins.nvml(tmp_path, [["MIG-A", "MIG-B", "MIG-C"]])
    outcome = project.ctest("-R", "ranks", env=env)["test_ranks"]
    assert sorted(seen(outcome)) == [[f"MIG-{letter}", "-", "0", "-"] for letter in "ABC"]


@pytest.mark.parametrize(
    ("build", "kind", "variable", "backend"),
    [
        ({"xpu_xre": "5.0"}, "xpu", "XPU_VISIBLE_DEVICES", ""),
        ({"plugin": "libpaddle-custom-npu.so"}, "npu", "ASCEND_RT_VISIBLE_DEVICES", "xccl npu"),
    ],
)
def test_other_kinds_of_device(tmp_path, build, kind, variable, backend):
    names = [variable, f"FLAGS_selected_{kind}s", "FLAGS_selected_gpus", "PADDLE_DISTRI_BACKEND", "PADDLE_XCCL_BACKEND"]
    script = f"echo ${' $'.join(names)}"
    write(tmp_path, {"rank.py": f"import os; os.system({script!r})"})
    env = stand_ins.paddle_build(tmp_path, **build) | {"GEN_TESTS_GPUS": "4,5", "GEN_TESTS_FORK": "0"}
    output = run(sys.executable, "-m", "gen_tests", "launch", tmp_path / "rank.py", env=env)
    assert sorted(re.findall(r"\] (4,5.*)", output)) == [f"4,5 {rank} {backend}".strip() for rank in range(2)]
    assert f"device {kind} 4,5" in output


def test_a_rows_own_variables(tmp_path):
    testlist = """
        name,ranks,gpus,envs
        test_second,,2,CUDA_VISIBLE_DEVICES=1
        test_hidden,2,,CUDA_VISIBLE_DEVICES=
        test_gloo,2,,PADDLE_DISTRI_BACKEND=gloo
        test_nccl,3,,PADDLE_DISTRI_BACKEND=nccl;PADDLE_TRAINER_ID=7
        test_property,2,,
    """
    variables = "CUDA_VISIBLE_DEVICES=1,0;PADDLE_DISTRI_BACKEND=x"
    more = f'set_tests_properties(test_property PROPERTIES ENVIRONMENT "{variables}")'
    project = Project(tmp_path)
    project.write(testlist, top=WITH_OUR_MACROS + more, **dict.fromkeys(re.findall(r"test_\w+", testlist), SHOWS))
    outcomes = project.ctest(env=paddle_built_for(tmp_path, "12.6") | {"GEN_TESTS_GPUS": "4,5"})
    assert {name[5:]: seen(each)[0] for name, each in outcomes.items()} == {
        "second": ["5", "-", "-", "-"],
        "hidden": ["", "-", "-", "gloo"],
        "gloo": ["4,5", "-", "-", "gloo"],
        "nccl": ["", "-", "-", "gloo"],
        "property": ["5,4", "-", "0", "x"],
    }
    for name, says in (
        ("second", 'the row\'s CUDA_VISIBLE_DEVICES=1 is replaced by "5"'),
        ("hidden", "device cpu (the row's CUDA_VISIBLE_DEVICES hides every device)"),
        ("gloo", "device cpu (PADDLE_DISTRI_BACKEND is gloo)"),
        ("nccl", 'the row\'s PADDLE_DISTRI_BACKEND=nccl is replaced by "gloo"'),
        ("nccl", "the row's PADDLE_TRAINER_ID=7 is replaced by each rank's own"),
    ):
        assert says in outcomes[f"test_{name}"].output


def test_the_users_resource_file_wins(project, tmp_path):
    spec = {
        "version": {"major": 1, "minor": 0},
        "local": [{"gpus": [{"id": "8", "slots": 4}, {"id": "9", "slots": 4}]}],
    }
    write(tmp_path, {"spec.json": json.dumps(spec)})
    outcomes = project.ctest(
        "-R", "two|four", "--resource-spec-file", tmp_path / "spec.json", env={"GEN_TESTS_GPUS": "0,1,2,3"}
    )
    assert sorted(seen(outcomes["test_two"])[0][0]) == [",", "8", "9"]
    assert "needs 4 GPUs, this machine has 2" in outcomes["test_four"].output
    allocation = {"CUDA_VISIBLE_DEVICES": "4,8"}
    status, output = project.ctest("-R", "two", "--resource-spec-file", tmp_path / "spec.json", env=allocation)[
        "test_two"
    ]
    assert status == "Failed" and "resource file names GPU 9, but CUDA_VISIBLE_DEVICES allows 4,8" in output


@pytest.mark.parametrize(
    ("name", "value"), [("GEN_TESTS_GPUS", "0,0"), ("GEN_TESTS_DEVICE", "tpu"), ("GEN_TESTS_SHARD", "9/8")]
)
def test_a_wrong_setting_runs_nothing(project, name, value):
    assert project.ctest(env={name: value}) == {}
    assert f'{name} is "{value}"' in project.log and "Traceback" not in project.log
