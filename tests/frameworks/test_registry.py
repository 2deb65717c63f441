"""An adapter from another package, and patches that do not fit the installed release."""

import sys

import pytest

from support import PASSES, PROJECT, installed, run, write

ADAPTER = """
    from gen_tests.frameworks import Adapter

    class Ring(Adapter):
        name, title, package, rank_variable = "ring", "Ring", "ring", "RING_SEAT"

        def rank_variables(self, job, seat):
            return {"RING_SEAT": str(seat.rank), "RING_PEERS": ",".join(seat.endpoints)}

        def adapt(self, is_rank):
            print("adapted", is_rank)
"""
MODULE = """
    import os, ring
    def test_seat():
        assert os.environ["RING_SEAT"] == os.environ["GEN_TESTS_RANK"] and os.environ["RING_PEERS"].count(":") == 2
"""


@pytest.fixture
def env(tmp_path):
    entry_points = "ring = ring_adapter:Ring\nbroken = ring_adapter:Missing"
    files = {"ring_adapter.py": ADAPTER, "ring.py": ""} | installed("ring", "gen_tests.frameworks", entry_points)
    write(tmp_path / "site", files)
    return {"PYTHONPATH": tmp_path / "site"}


def test_a_row_names_an_adapter_of_another_package(project, env):
    project.write("name,ranks,framework\ntest_a,2,ring", test_a=MODULE).configure(env=env)
    status, output = project.ctest(env=env)["test_a"]
    assert status == "Passed" and "[rank 1] adapted True" in output, output


@pytest.mark.parametrize(("cell", "says"), [("rink", "did you mean ring?"), ("broken", "cannot be loaded")])
def test_one_that_is_not_there(project, env, cell, says):
    project.write(f"name,framework\ntest_a,{cell}", test_a=PASSES)
    assert says in project.gen_tests("-d", "suite", env=env, status=2)
    project.write(top=f"{PROJECT}find_package(GenTests REQUIRED)\npy_test_modules(a MODULES a FRAMEWORK {cell})")
    assert says in project.configure(env=env, status=1)


@pytest.mark.parametrize(
    ("framework", "module", "rename", "note"),
    [
        ("torch", "torch.distributed.distributed_c10d", "_update_default_pg", "the check of PyTorch's calls"),
        ("paddle", "paddle.distributed.fleet.utils.tensor_fusion_helper", "alignment", "the CPU patches of device"),
    ],
)
def test_a_private_name_that_has_gone(tmp_path, framework, module, rename, note):
    pytest.importorskip(framework)
    script = f"""
        import sys
        from gen_tests.base import after_import
        after_import._waiting["{framework}"].insert(0, lambda: delattr(sys.modules["{module}"], "{rename}"))
        import {framework}
        assert {framework}.ones([2]).sum().item() == 2
    """
    write(tmp_path, {"script.py": script})
    output = run(sys.executable, "-m", "gen_tests", "launch", "-n", 1, "--framework", framework, tmp_path / "script.py")
    assert f"goes without {note}" in output.splitlines()[-1]
