import os
import re
import shlex
import sys
import unittest
from pathlib import Path

from gen_tests.testing import Command, assert_parity, matrix_value

SCRIPT = Path(__file__).resolve().with_name("train_ipu.py")
SETTINGS = ("IPU_HOSTS", "IPU_PARTITION", "VIPU_SERVER")


def launcher_command(settings, arguments):
    if missing := [name for name in SETTINGS if not settings.get(name)]:
        raise unittest.SkipTest(f"set {', '.join(missing)} to run on IPUs")
    # Paddle's launcher joins these words, unquoted, into a line for a shell.
    for name in SETTINGS:
        if not re.fullmatch(r"[\w.,:-]+", settings[name]):
            raise ValueError(f"{name} is {settings[name]!r}; use only letters, digits and _ . , : -")
    hosts, partition, server = (settings[name] for name in SETTINGS)
    return [
        *(sys.executable, "-m", "paddle.distributed.launch", "--devices=8", "ipu"),
        *(f"--hosts={hosts}", "--nproc_per_host=2", "--ipus_per_replica=2"),
        *(f"--ipu_partition={partition}", f"--vipu_server={server}"),
        *(shlex.quote(str(word)) for word in (SCRIPT, *arguments)),
    ]


class TestIpu(unittest.TestCase):
    def test_matches_one_process(self):
        optimizer, onchip, rts = matrix_value("opt"), matrix_value("onchip", bool), matrix_value("rts", bool)
        assert_parity(
            Command(launcher_command(os.environ, [optimizer, onchip, rts])),
            Command([sys.executable, SCRIPT, optimizer], env={"POPLAR_IPUMODEL": "1"}),
            stride=16,
            atol=1e-6,
        )
