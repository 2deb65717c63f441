"""What a test asks of Paddle's launcher. This module can be imported without Paddle."""

from __future__ import annotations

import argparse
import os
from typing import NoReturn

from gen_tests.frameworks.simulator import LauncherRequest

_LAUNCHER = "paddle.distributed.launch"


class _QuietParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def request_in(command_line: list[str]) -> LauncherRequest | None:
    """What `python -m paddle.distributed.launch` is asked to do. None for any other command, or other options."""
    words = [word for word in command_line[1:] if word != "-u"]
    if words[:2] != ["-m", _LAUNCHER]:
        return None
    parser = _QuietParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--devices", "--gpus", default="")
    parser.add_argument("--log_dir", default="log")
    parser.add_argument("script")
    parser.add_argument("args", nargs=argparse.REMAINDER)
    try:
        options = parser.parse_args(command_line[command_line.index(_LAUNCHER) + 1 :])
    except ValueError:
        return None
    if not options.script.endswith(".py") or not os.path.isfile(options.script):
        return None
    gpus = [each for each in options.devices.split(",") if each]
    return LauncherRequest(options.script, options.args, gpus, os.path.join(options.log_dir, "workerlog."))
