"""Which devices are found, and whose they are."""

import sys
import types

import pytest

import stand_ins
from gen_tests.base.errors import InputError
from gen_tests.frameworks.registry import adapter_for
from gen_tests.resources.machine import discover
from support import write

CUDA, ROCR, HIP, XPU = (f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "ROCR", "HIP", "XPU"))
SLURM = {CUDA: "2,3", ROCR: "2,3", "GPU_DEVICE_ORDINAL": "2,3"}
FOUR = [None] * 4


@pytest.fixture
def driver(tmp_path, monkeypatch):
    def install(gpus=(), error=""):
        stand_ins.nvml(tmp_path, gpus, error)
        module = types.ModuleType("pynvml")
        monkeypatch.setitem(sys.modules, "pynvml", module)
        exec((tmp_path / "pynvml.py").read_text(), vars(module))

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
        ([None, "NO_PERMISSION"], None, "0,1"),
    ],
)
def test_nvidias_devices(driver, gpus, visible, devices):
    driver(gpus)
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
