import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("paddle")

from gen_tests.testing import launch

RANKS = Path(__file__).parent / "ranks"
ON_CPU = {"GEN_TESTS_DEVICE": "cpu"}
UNCHECKED = {"GEN_TESTS_CHECK_CALLS": "0"}  # for ranks that disagree on purpose
STOCK = {**ON_CPU, "GEN_TESTS_CPU_PATCHES": "0"}


@pytest.mark.parametrize(
    ("script", "ranks"), [("collectives", 4), ("point_to_point", 3), ("kernels", 3), ("streams", 2), ("meshes", 4)]
)
def test_primitives_agree_with_numpy(script, ranks):
    path = RANKS / f"{script}.py"
    result = launch(path, ranks, env=ON_CPU, timeout=120)
    assert (result.ran, result.skipped) == (path.read_text().count("def test_"), 0)


@pytest.mark.parametrize(("compiler", "why"), [("absent-c++", r"needs a C\+\+ compiler"), ("false", "did not compile")])
def test_without_a_compiler_a_mesh_of_some_ranks_is_refused(compiler, why):
    with pytest.raises(AssertionError, match=rf"the CPU lacks tensors on a part of the ranks \(meshes.cc {why}"):
        launch(RANKS / "outside_a_mesh.py", env=ON_CPU | {"CXX": compiler}, timeout=60)


def test_a_group_can_be_formed_after_rank_0_has_finished():
    assert launch(RANKS / "late_group.py", 3, env=ON_CPU, timeout=60).ran == 1


def test_no_rank_leaves_a_group_that_is_still_connecting():
    assert launch(RANKS / "early_leavers.py", 8, env=ON_CPU, timeout=120).ranks == 8


def test_stock_paddle_crashes_outside_a_mesh():
    with pytest.raises(AssertionError, match="SIGSEGV"):
        launch(RANKS / "outside_a_mesh.py", env=STOCK, timeout=60)


@pytest.mark.parametrize("how", ["auto_cast", "decorate", "scaler", "turned off"])
def test_asking_for_amp_is_noted(how):
    notes = launch(RANKS / "amp.py", args=[how], env=ON_CPU, timeout=60).notes
    assert notes == ["Paddle patched", *([] if how == "turned off" else ["AMP had no effect"])]


@pytest.mark.parametrize(("receiver", "is_noted"), [("float64", False), ("float16", True)])
def test_a_broadcast_between_dtypes_is_converted_and_noted(receiver, is_noted):
    notes = launch(RANKS / "one_number.py", args=[receiver], env=ON_CPU | UNCHECKED, timeout=60).notes
    assert any("different dtypes" in note for note in notes) == is_noted


def test_stock_gloo_aborts_on_a_broadcast_between_dtypes():
    with pytest.raises(AssertionError, match="SIGABRT"):
        launch(RANKS / "one_number.py", args=["float16"], env=STOCK | UNCHECKED, timeout=60)


def test_only_amd_cpus_with_avx2_are_pointed_to_those_kernels():
    from gen_tests.frameworks.paddle.cpu.device import mkl_settings

    assert mkl_settings("vendor_id : AuthenticAMD\nflags : fma avx2") == {"MKL_DEBUG_CPU_TYPE": "5"}
    assert mkl_settings("vendor_id : AuthenticAMD\nflags : avx") == {}
    assert mkl_settings("vendor_id : GenuineIntel\nflags : fma avx2") == {}


def test_stock_paddle_lacks_what_is_patched():
    assert launch(RANKS / "stock.py", env=STOCK, timeout=60).ran == 2


@pytest.mark.slow
def test_stock_isend_blocks():
    with pytest.raises(AssertionError, match=r"stock\.py.*\n.*isend|in isend"):
        launch(RANKS / "stock.py", args=["both-send-first"], env=STOCK, timeout=15)


APPLY = """
import warnings
from unittest import mock
import paddle, psutil
from gen_tests.frameworks.paddle import cpu

gloo = paddle.base.core.ProcessGroupGloo
def state():
    return dict(vars(gloo)), paddle._C_ops.c_identity, paddle.amp.amp_guard, paddle.device.synchronize
def traces():
    process = psutil.Process()
    return process.num_threads(), process.num_fds(), paddle.get_rng_state()[0].current_seed()

stock, before = state(), traces()
with mock.patch("paddle.get_device", lambda: "gpu:0"):
    cpu.apply(print)
print("untouched on a GPU:", state() == stock)
with mock.patch("paddle.__version__", "3.30.0"), warnings.catch_warnings(record=True) as caught:
    cpu.apply(print)
    patched = state()
    cpu.apply(print)
print("warnings:", [str(each.message) for each in caught])
print("applied once:", stock != patched == state())
print("safe to fork:", traces() == before)
print("working methods replaced:", {"all_gather", "scatter", "gather", "barrier"} & set(vars(gloo)))
"""


def test_apply():
    env = {name: value for name, value in os.environ.items() if not name.startswith("PADDLE_")}
    done = subprocess.run([sys.executable, "-c", APPLY], env=env, capture_output=True, text=True)
    assert done.stdout.splitlines() == [
        "untouched on a GPU: True",
        "warnings: ['the CPU patches are tested with Paddle 3.3, and this is 3.30.0']",
        "applied once: True",
        "safe to fork: True",
        "working methods replaced: set()",
    ], done.stderr
