"""testlists/parity can fail, and its IPU form is one that Paddle's launcher accepts."""

import os
import runpy
import shlex
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

pytest.importorskip("paddle")

from gen_tests.parity.results import read_numbers

SUITE = Path(__file__).parents[2] / "testlists/parity"
SETTINGS = {"IPU_HOSTS": "a.invalid", "IPU_PARTITION": "part", "VIPU_SERVER": "b.invalid"}


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("paddle.DataParallel(network)", "network", "values differ by more than atol=1e-06"),
        ("tensor._clear_data()", "pass", '["between"]'),
        ("stepper = shard(optimizer)", "pass", "whole if rts"),
    ],
    ids=["gradients not averaged", "state not offloaded", "state not sharded"],
)
def test_a_planted_fault_turns_the_sweep_red(tmp_path, right, wrong, message):
    shutil.copy(SUITE / "test_data_parallel.py", tmp_path)
    (tmp_path / "train.py").write_text((SUITE / "train.py").read_text().replace(right, wrong))
    values = {"GEN_TESTS_MATRIX_OPT": "sgd", "GEN_TESTS_MATRIX_ONCHIP": "False", "GEN_TESTS_MATRIX_RTS": "True"}
    command = [sys.executable, "-m", "unittest", "test_data_parallel"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | values, capture_output=True, text=True)
    assert "FAILED (failures=1)" in done.stderr
    assert message in done.stderr


@pytest.fixture
def launcher_command():
    return runpy.run_path(str(SUITE / "test_ipu.py"))["launcher_command"]


def test_paddles_launcher_turns_the_ipu_command_into_poprun(launcher_command):
    from paddle.distributed.launch.context.args_envs import parse_args
    from paddle.distributed.launch.controllers.ipu_controller import IPUController

    words = launcher_command(SETTINGS, ["adam", False, True])
    assert words[1:3] == ["-m", "paddle.distributed.launch"]
    with mock.patch.object(sys, "argv", words[2:]):
        arguments, unknown = parse_args()
    # Only the parser and the translation run: a whole controller would open ports and start poprun.
    controller = IPUController.__new__(IPUController)
    controller.ctx = SimpleNamespace(args=arguments, logger=mock.Mock())
    assert not unknown and IPUController.enable(controller.ctx)
    controller.replace_training_script()

    poprun = shlex.split(controller._get_entrypoint()[0])
    assert poprun[:7] == [
        *("poprun", "--num-instances=2", "--num-replicas=4", "--ipus-per-replica=2"),
        *("--host=a.invalid", "--vipu-partition=part", "--vipu-server-host=b.invalid"),
    ]
    assert poprun[-4:] == [str(SUITE.resolve() / "train_ipu.py"), "adam", "False", "True"]


@pytest.mark.parametrize("name", SETTINGS)
def test_no_ipu_setting_has_a_default_or_reaches_a_shell(launcher_command, name):
    with pytest.raises(unittest.SkipTest, match=f"set {name} to"):
        launcher_command({key: value for key, value in SETTINGS.items() if key != name}, [])
    with pytest.raises(ValueError, match=f"{name} is"):
        launcher_command(SETTINGS | {name: "a; b"}, [])


def test_the_ipu_forms_reference_runs(tmp_path):
    command = [sys.executable, SUITE / "train_ipu.py", "lamb"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"POPLAR_IPUMODEL": "1"}, check=True)
    assert read_numbers(tmp_path / "result.txt").size == 10
