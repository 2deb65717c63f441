"""What one real NVIDIA GPU can show, through real ctest. It needs nothing of conftest.py."""

import importlib.util
import os
import re
import subprocess
import sys

import pynvml
import pytest

from support import Project, environment, run

CUDA = "CUDA_VISIBLE_DEVICES"
LIST = """
    name,framework,gpus,timeout
    test_all,torch,all,60
    test_sees,torch,1,60
    test_computes,torch,1,60
    test_two,torch,2,60
    test_counts,torch,1,60
    test_counts_none,torch,0,60
    test_compiles,torch,1,120
"""
SEES = """
    import os
    def test_it():
        print(f"sees <{os.environ['CUDA_VISIBLE_DEVICES']}> in order <{os.environ['CUDA_DEVICE_ORDER']}>")
"""
COMPUTES = """
    import torch
    def test_it():
        ones = torch.ones(64, 64, device="cuda")
        assert (ones @ ones).sum().item() == 64**3
        print(f"computed on <GPU-{torch.cuda.get_device_properties(0).uuid}>")
"""
COUNTS = """
    import os, torch
    def test_it():
        counts = []
        for value in ("0,1,2,3", "1", "-1"):
            os.environ["CUDA_VISIBLE_DEVICES"] = value
            counts.append(torch.cuda.device_count())
        del os.environ["CUDA_VISIBLE_DEVICES"]
        counts.append(torch.cuda.device_count())
        assert not torch.cuda.is_initialized()
        print("counts", *counts, "and CUDA's own", torch._C._cuda_getDeviceCount())
"""
COMPILES = """
    import torch
    def test_it():
        assert torch.compile(lambda x: x.sin() + 1)(torch.zeros(4, device="cuda")).sum().item() == 4
        print("events", *(name for name, count in torch._dynamo.utils.counters["inductor"].items() if count))
"""
HOLDS = """
import sys, torch
held = torch.empty(int(torch.cuda.mem_get_info()[1] * 0.6), dtype=torch.uint8, device="cuda")
print("holding", flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def gpus():
    """The handles of those that we may use, by the name that a test will see."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        pytest.skip(f"needs an NVIDIA GPU: {error}")
    found = {str(index): pynvml.nvmlDeviceGetHandleByIndex(index) for index in range(pynvml.nvmlDeviceGetCount())}
    if CUDA in os.environ:
        found |= {pynvml.nvmlDeviceGetUUID(handle): handle for handle in found.values()}
        found = {name: found[name] for name in os.environ[CUDA].split(",") if name in found}
    if not found:
        pytest.skip("needs a whole NVIDIA GPU, and none is visible")
    yield found
    pynvml.nvmlShutdown()


@pytest.fixture(scope="module")
def gpu(gpus):
    return next(iter(gpus))


@pytest.fixture(scope="module")
def project(gpu, tmp_path_factory):
    """On a machine that has only the first of them."""
    version = "import torch; print(torch.version.cuda)"
    if not importlib.util.find_spec("torch") or run(sys.executable, "-c", version).split()[-1] == "None":
        pytest.skip("needs PyTorch's CUDA build")
    project = Project(folder := tmp_path_factory.mktemp("gpu"))
    project.build = folder / "build"  # with a space in its path, torch.compile's cache would not be kept
    project.mark |= dict.fromkeys(["GEN_TESTS_GPUS", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"]) | {CUDA: gpu}
    modules = dict.fromkeys(["test_all", "test_sees", "test_two"], SEES)
    modules |= dict.fromkeys(["test_counts", "test_counts_none"], COUNTS)
    return project.write(LIST, test_computes=COMPUTES, test_compiles=COMPILES, **modules)


def output_of(project, name, env=None):
    status, output = project.ctest("-R", f"^{name}$", env=env)[name]
    assert status == "Passed", output
    return output


def test_nvml_finds_every_gpu(project, gpus):
    output = output_of(project, "test_all", {CUDA: os.environ.get(CUDA)})
    names, order = re.search("sees <(.*)> in order <(.*)>", output).groups()
    assert (sorted(names.split(",")), order) == (sorted(gpus), "PCI_BUS_ID")
    assert "gen_tests: warning" not in project.log and "is full" not in project.log, project.log


def test_a_row_computes_on_the_gpu_that_it_was_given(project, gpus, gpu):
    output = output_of(project, "test_computes")
    assert f"computed on <{pynvml.nvmlDeviceGetUUID(gpus[gpu])}>" in output and f"device gpu {gpu};" in output, output


def test_a_row_that_needs_two_is_skipped(project):
    status, output = project.ctest("-R", "two")["test_two"]
    assert status == "Skipped" and "needs 2 GPUs, this machine has 1" in output, output


def test_pytorch_counts_as_cuda_does(project):
    outcomes = project.ctest("-R", "counts", "-j2")
    assert {name: re.findall("counts ([0-9].*)", each.output) for name, each in outcomes.items()} == {
        "test_counts": ["1 1 0 1 and CUDA's own 1"],
        "test_counts_none": ["0 0 0 0 and CUDA's own 0"],
    }, outcomes


def test_a_gpu_that_another_process_fills(project, gpus, gpu):
    env = environment({CUDA: gpu, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"})
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", HOLDS], env=env, **streams) as holder:
        assert holder.stdout.readline() == "holding\n"
        output = output_of(project, "test_sees")
        assert f"GPU {gpu} is full, and is left out unless a test cannot do without it" in project.log, project.log
        # There is no other, so the test gets it.
        assert re.search(rf"device gpu {gpu} \(GPU {gpu} was full: \S+ of its \S+ GiB are held by", output), output
        # In a container NVML may give the host's number for the process, or none.
        pids = [each.pid for each in pynvml.nvmlDeviceGetComputeRunningProcesses(gpus[gpu])]
        assert any(f"pid {pid}" in output for pid in pids) if pids else "NVML does not show" in output, output

        output = output_of(project, "test_sees", {"GEN_TESTS_GPUS": gpu})
        assert f"device gpu {gpu};" in output and "is full" not in project.log, output


def test_a_second_run_finds_what_the_first_has_compiled(project):
    assert "fxgraph_cache_miss" in output_of(project, "test_compiles")
    assert list((project.build / ".gen_tests-cache").rglob("*.cubin"))
    output = output_of(project, "test_compiles")
    assert "fxgraph_cache_hit" in output and "fxgraph_cache_miss" not in output, output
