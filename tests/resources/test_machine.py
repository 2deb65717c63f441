"""Which devices are found, and whose they are."""

import os
import sys
import types

import pytest

import stand_ins
from gen_tests.base.errors import InputError
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol.placement import Need
from gen_tests.resources.devices import place
from gen_tests.resources.machine import discover
from support import write

CUDA, ROCR, HIP, XPU = (f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "ROCR", "HIP", "XPU"))
SLURM = {CUDA: "2,3", ROCR: "2,3", "GPU_DEVICE_ORDINAL": "2,3"}
FOUR = [None] * 4


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(gpus=(), error="", **more):
        stand_ins.nvml(tmp_path, gpus, error, **more)
        module = types.ModuleType("pynvml")
        monkeypatch.setitem(sys.modules, "pynvml", module)
        exec((tmp_path / "pynvml.py").read_text(), vars(module))
        return module

    install(error="LIBRARY_NOT_FOUND")
    return install


@pytest.mark.parametrize("built_for", [[], ["nvidia"], ["amd"], ["amd", "nvidia"]])
def test_slurms_variables_on_an_nvidia_node(driver, built_for):
    driver(FOUR)
    machine = discover(SLURM, built_for)
    assert (machine.vendor, machine.devices, machine.showing(["3"])) == ("nvidia", ["2", "3"], {CUDA: "3"})


@pytest.mark.parametrize(
    ("env", "built_for", "vendor", "devices", "showing_the_last"),
    [
        # ROCr filters first, and HIP counts within what is left.
        (SLURM, ["amd"], "amd", "2,3", {ROCR: "3", CUDA: "0", "GPU_DEVICE_ORDINAL": "0"}),
        ({ROCR: "4,5,6", HIP: "1,2"}, [], "amd", "5,6", {ROCR: "6", HIP: "0", CUDA: "0"}),
        ({HIP: "6,7"}, [], "amd", "6,7", {HIP: "7", CUDA: "7"}),
        ({CUDA: "6,7"}, ["amd"], "amd", "6,7", {CUDA: "7"}),
        ({"GEN_TESTS_GPUS": "6,7"}, ["amd"], "amd", "6,7", {ROCR: "7", CUDA: "0"}),
        ({"GEN_TESTS_GPUS": "6,7"}, ["xpu"], "xpu", "6,7", {XPU: "7"}),
        ({XPU: "6,7", CUDA: "6,7"}, [], "xpu", "6,7", {XPU: "7", CUDA: "7"}),
        ({"XPULINK_VISIBLE_DEVICES": "4,5"}, ["xpu"], "xpu", "4,5", {"XPULINK_VISIBLE_DEVICES": "5"}),
        ({CUDA: "6,7"}, ["xpu"], "xpu", "6,7", {CUDA: "7"}),
        ({"ASCEND_RT_VISIBLE_DEVICES": "4,5"}, ["npu"], "npu", "4,5", {"ASCEND_RT_VISIBLE_DEVICES": "5"}),
        ({"GEN_TESTS_GPUS": "4,5"}, ["mlu"], "mlu", "4,5", {"MLU_VISIBLE_DEVICES": "5"}),
        (SLURM, ["nvidia"], "nvidia", "", {CUDA: ""}),
    ],
)
def test_without_nvidias_driver(driver, env, built_for, vendor, devices, showing_the_last):
    machine = discover(env, built_for)
    assert (machine.vendor, ",".join(machine.devices), machine.problem) == (vendor, devices, "")
    assert machine.showing(machine.devices[-1:]) == showing_the_last


def test_the_build_chooses_between_two_vendors(driver):
    driver([None])
    assert [discover({HIP: "0,1"}, [vendor]).devices for vendor in ("nvidia", "amd")] == [["0"], ["0", "1"]]


@pytest.mark.parametrize(
    ("gpus", "visible", "devices"),
    [
        (FOUR, None, "0,1,2,3"),
        (FOUR, "3,1,9,2", "3,1"),
        (FOUR, "", ""),
        (FOUR, "-1,0", ""),
        (FOUR, "NoDevFiles", ""),
        (FOUR, "GPU-1a,GPU-2abc", "GPU-1a,GPU-2abc"),
        ([["MIG-a", "MIG-b"], None, []], None, "MIG-a,MIG-b,GPU-1abc"),
        ([["MIG-a", "MIG-b"], ["MIG-c"]], "0,1,2", "MIG-a,MIG-b,MIG-c"),
        ([["MIG-a", "MIG-b"]], "MIG-b", "MIG-b"),
    ],
)
@pytest.mark.parametrize("is_old", [False, True], ids=["str", "bytes"])
def test_nvidias_devices(driver, gpus, visible, devices, is_old):
    driver(gpus, is_old=is_old)
    machine = discover({} if visible is None else {CUDA: visible})
    assert (",".join(machine.devices), machine.problem) == (devices, "")


@pytest.mark.parametrize(
    ("gpus", "error", "devices", "problem"),
    [
        (FOUR, "DRIVER_NOT_LOADED", [], ""),
        (FOUR, "LIB_RM_VERSION_MISMATCH", [], 'NVML says "Driver/library version mismatch"'),
        (FOUR, "UNKNOWN", [], 'NVML says "Unknown Error"'),
        (["GPU_IS_LOST", None], "", ["GPU-1abc"], 'NVML says "GPU is lost" of GPU 0'),
    ],
)
def test_only_an_absent_driver_is_quiet(driver, gpus, error, devices, problem):
    driver(gpus, error)
    machine = discover({})
    assert (machine.devices, machine.problem) == (devices, problem)


def test_a_binding_from_before_mig(driver):
    binding = driver([None, None], users={0: [("C", 7, 70)]}, is_old=True)
    del binding.nvmlDeviceGetMigMode, binding.nvmlDeviceGetGraphicsRunningProcesses
    machine = discover({})
    assert (machine.devices, machine.full) == (["0", "1"], {"0": "70.0 of its 80.0 GiB are held by trainer pid 7"})


@pytest.mark.parametrize(
    ("visible", "devices"),
    # CUDA numbers only those that it may open.
    [(None, "GPU-1abc,GPU-2abc"), ("0,1", "GPU-1abc,GPU-2abc"), ("1", "GPU-2abc"), ("GPU-2abc,GPU-0abc", "GPU-2abc")],
)
def test_a_forbidden_gpu_is_left_out(driver, visible, devices):
    driver(["NO_PERMISSION", None, None])
    machine = discover({} if visible is None else {CUDA: visible})
    assert (",".join(machine.devices), machine.problem) == (devices, 'NVML says "Insufficient Permissions" of GPU 0')


def test_a_gpu_that_will_not_answer_is_still_handed_out(driver):
    binding = driver([None, None])

    def refuse(handle):
        raise binding.NVMLError(binding.NVML_ERROR_NO_PERMISSION)

    for question in ("MemoryInfo", "ComputeMode", "UUID"):
        setattr(binding, f"nvmlDeviceGet{question}", refuse)
        machine = discover({})
        assert (machine.devices, machine.full, machine.problem) == (["0", "1"], {}, "")


def test_compute_modes(driver):
    driver([None] * 3, modes={0: "PROHIBITED", 1: "EXCLUSIVE_PROCESS"})
    machine = discover({})
    assert (machine.devices, machine.exclusive, machine.full) == (["GPU-1abc", "GPU-2abc"], ["GPU-1abc"], {})
    assert machine.problem == 'the compute mode of GPU 0 is "Prohibited"'
    assert discover({"GEN_TESTS_GPUS": "2"}).exclusive == []
    assert discover({"GEN_TESTS_GPUS": "2", "CUDA_DEVICE_ORDER": "FASTEST_FIRST"}).exclusive == ["2"]


@pytest.mark.parametrize(
    ("users", "mode", "holder"),
    [
        ([("C", 7, 40)], "DEFAULT", ""),
        ([("C", 7, 1), ("C", 8, 40)], "DEFAULT", "41.0 of its 80.0 GiB are held by trainer pid 8, trainer pid 7"),
        ([("G", 7, 60), ("C", 8, 1)], "DEFAULT", ""),
        ([("C+G", 7, 60)], "DEFAULT", "60.0 of its 80.0 GiB are held by trainer pid 7"),
        ([("", 7, 60)], "DEFAULT", "60.0 of its 80.0 GiB are held by a process that NVML does not show here"),
        ([("C", "caller", 60)], "DEFAULT", ""),
        ([("C", 7, 1)], "EXCLUSIVE_PROCESS", "it is held in exclusive mode by trainer pid 7"),
        ([("G", 7, 1)], "EXCLUSIVE_PROCESS", ""),
    ],
)
def test_when_a_gpu_is_full(driver, users, mode, holder):
    users = [(kind, os.getpid() if pid == "caller" else pid, size) for kind, pid, size in users]
    driver([None, None], users={0: users}, modes={0: mode})
    assert discover({}).full == ({"0": holder} if holder else {})


@pytest.mark.parametrize(
    ("env", "count", "says"),
    [
        ({}, 1, "gpu 1 (GPU 0 was full: 70.0 of its 80.0 GiB are held by trainer pid 7)"),
        ({}, 2, "gpu 0,1 (GPU 0 was full: 70.0 of its 80.0 GiB are held by trainer pid 7)"),
        ({CUDA: "GPU-0a,GPU-1a"}, 1, "gpu GPU-1a (GPU GPU-0a was full: "),
        ({CUDA: "1"}, 1, "gpu 1"),
        ({"GEN_TESTS_GPUS": "0,1"}, 1, "gpu 0"),
        ({"CUDA_DEVICE_ORDER": "FASTEST_FIRST"}, 1, "gpu 0"),
        ({"_GEN_TESTS_DEVICES": f"nvidia:{CUDA}=0,1"}, 1, "gpu 0"),
    ],
)
def test_a_launch_or_a_host_takes_a_full_gpu_last(driver, env, count, says):
    driver([None, None], users={0: [("C", 7, 70)]})
    found = place(Need(count=count), discover(env), None, env, adapter_for("mpi")).description
    assert found.startswith(says) and ("full" in found) == ("full" in says)


def test_a_full_mig_instance(driver):
    driver([["MIG-a", "MIG-b"]], users={"MIG-a": [("C", 7, 70)], 0: [("C", 7, 70)]})
    assert discover({}).preferred == ["MIG-b"]


@pytest.mark.parametrize(
    ("env", "says"),
    [
        ({CUDA: "4,5"}, f"GPU 0,1, but {CUDA} allows 4,5"),
        ({CUDA: "1,2"}, f"GPU 0, but {CUDA} allows 1,2"),
        ({CUDA: ""}, "allows none"),
        ({ROCR: "4,5"}, f"{ROCR} allows 4,5"),
        ({XPU: "4,5"}, f"{XPU} allows 4,5"),
    ],
)
def test_devices_named_by_hand_stay_within_the_allocation(driver, env, says):
    with pytest.raises(InputError, match=says):
        discover(env | {"GEN_TESTS_GPUS": "0,1"})
    assert discover(dict.fromkeys(env, "4,5") | {"GEN_TESTS_GPUS": "5"}).devices == ["5"]


@pytest.mark.parametrize(
    ("env", "vendor", "devices"),
    [
        ({"_GEN_TESTS_DEVICES": f"nvidia:{CUDA}=2,3", ROCR: "2,3,4", CUDA: "1,0"}, "nvidia", ["3", "2"]),
        ({"_GEN_TESTS_DEVICES": f"nvidia:{CUDA}=2,3", "GEN_TESTS_GPUS": "1"}, "nvidia", ["3"]),
        ({"_GEN_TESTS_DEVICES": f"amd:{ROCR}=2,3", ROCR: "2,3", CUDA: "1"}, "amd", ["3"]),
    ],
)
def test_inside_a_test(driver, env, vendor, devices):
    machine = discover({"GEN_TESTS_GPUS": "2,3"} | env)
    assert (machine.vendor, machine.devices) == (vendor, devices)


@pytest.mark.parametrize(
    ("build", "vendors"),
    [
        ({}, []),
        ({"cuda": "12.6"}, ["nvidia"]),
        ({"hip": "6.3"}, ["amd"]),
        ({"xpu_xre": "5.0.21"}, ["xpu"]),
        ({"plugin": "libpaddle-custom-npu.so"}, ["npu"]),
        ({"plugin": "libpaddle-intel-hpu.so"}, ["intel_hpu"]),
        ({"plugin": "__init__.py"}, []),
    ],
)
def test_paddles_build(tmp_path, build, vendors):
    stand_ins.paddle_build(tmp_path, **build)
    assert adapter_for("paddle").vendors({"PYTHONPATH": str(tmp_path)}) == vendors


@pytest.mark.parametrize(
    ("cuda", "hip", "vendors"), [(None, None, []), ("12.8", None, ["nvidia"]), (None, "6.4.43482", ["amd"])]
)
def test_pytorchs_build(tmp_path, cuda, hip, vendors):
    write(tmp_path, {"torch/version.py": f"cuda: Optional[str] = {cuda!r}\nhip: Optional[str] = {hip!r}\n"})
    assert adapter_for("torch").vendors({"PYTHONPATH": str(tmp_path)}) == vendors
