"""What PyTorch makes of a test's own devices and of its own temporary folder."""

import importlib.util
import re

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="./dev --frameworks installs PyTorch")

COUNTS = """
    import os, unittest
    import torch

    class T(unittest.TestCase):
        def test_it(self):
            # A CUDA build, before it has initialised CUDA, on a machine with eight GPUs.
            torch.cuda._is_compiled, torch.cuda._raw_device_count_nvml = lambda: True, lambda: 8
            counts = []
            for value in ("0,1,2,3", "-1", "1"):
                os.environ["CUDA_VISIBLE_DEVICES"] = value
                counts.append(torch.cuda.device_count())
            asked_about = torch.cuda._get_nvml_device_index(0) if counts[-1] else None
            os.environ.clear()
            print("counts", *counts, torch.cuda.device_count(), asked_about)
"""
CACHES = """
    import os, tempfile, unittest
    import torch
    from unittest import mock
    from gen_tests.protocol.current import env_at_start
    from gen_tests.protocol.variables import CACHE

    class T(unittest.TestCase):
        def test_it(self):
            from torch._inductor.runtime import cache_dir_utils as folders
            print(f"usual <{folders.cache_dir()}> triton <{folders.triton_cache_dir(0)}>")
            os.environ["TORCHINDUCTOR_CACHE_DIR"] = tempfile.mkdtemp()
            print(f"chosen <{folders.cache_dir()}> headers <{folders.default_cache_dir()}>")
            with mock.patch.dict(env_at_start, {CACHE: env_at_start[CACHE] + " with a space"}):
                print(f"spaced <{folders.default_cache_dir()}>")
            tempfile.tempdir = tempfile.mkdtemp()
            print(f"moved <{folders.default_cache_dir()}>")
"""
COMPILES = """
    import torch
    def test_it():
        assert torch.compile(lambda x: x.sin() + 1)(torch.zeros(4)).sum() == 4
        print(dict(torch._dynamo.utils.counters["inductor"]), torch._inductor.codecache._HEADER_DIR)
"""
NO_CACHE_CHOSEN = {"TORCHINDUCTOR_CACHE_DIR": None, "TRITON_CACHE_DIR": None}


def test_it_counts_only_the_tests_own_gpus(project):
    testlist = "name,framework,gpus\ntest_two,torch,2\ntest_none,torch,0"
    outcomes = project.write(testlist, test_two=COUNTS, test_none=COUNTS).ctest(env={"GEN_TESTS_GPUS": "4,5"})
    counts = {name: re.findall(r"counts (.*)", each.output) for name, each in outcomes.items()}
    assert counts == {"test_two": ["2 0 1 2 5"], "test_none": ["0 0 0 0 None"]}, outcomes


def test_the_compilers_cache_is_in_the_build_tree(project, tmp_path):
    project.write("name,framework\ntest_a,torch", test_a=CACHES).build = tmp_path / "build"
    folders = dict(re.findall(r"(\w+) <(.*?)>", project.ctest(env=NO_CACHE_CHOSEN)["test_a"].output))
    kept = [name for name, folder in folders.items() if folder.startswith(f"{project.build}/")]
    assert (kept, folders.keys() - kept) == (["usual", "triton", "headers"], {"chosen", "spaced", "moved"})


@pytest.mark.slow
def test_a_second_test_compiles_nothing(project, tmp_path):
    project.write("name,framework\ntest_a,torch", test_a=COMPILES).build = tmp_path / "build"
    for event in ("miss", "hit"):
        status, output = project.ctest(env=NO_CACHE_CHOSEN)["test_a"]
        assert status == "Passed" and f"'fxgraph_cache_{event}': 1}} {project.build}/" in output, output


@pytest.mark.slow
def test_a_space_in_the_build_trees_path_costs_only_the_cache(project):
    status, output = project.write("name,framework\ntest_a,torch", test_a=COMPILES).ctest(env=NO_CACHE_CHOSEN)["test_a"]
    assert status == "Passed" and "the default cache of torch.compile is not kept" in output, output
