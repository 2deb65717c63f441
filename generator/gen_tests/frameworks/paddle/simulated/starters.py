"""How Paddle's tests start ranks of their own. This module can be imported without Paddle."""

from __future__ import annotations

import argparse
import functools
import importlib
import os
from collections.abc import Callable
from typing import Any, NoReturn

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


def watch_spawn(
    prepare: Callable[[dict[str, str]], object],
    started: Callable[[dict[str, str], int], None],
    in_child: Callable[[], None],
) -> None:
    """paddle.distributed.spawn sets a rank's variables only once the child is running, so it needs its own watch."""
    spawn: Any = importlib.import_module("paddle.distributed.spawn")
    make_envs, set_env, begin = (
        spawn._get_subprocess_env_list,
        spawn._set_trainer_env,
        spawn.MultiprocessContext.__init__,
    )
    envs: list[dict[str, str]] = []

    def make_and_prepare(*args: Any) -> list[dict[str, str]]:
        envs[:] = make_envs(*args)
        for env in envs:
            prepare(env)
        return list(envs)

    def set_and_tell(*args: Any) -> None:
        set_env(*args)
        in_child()

    @functools.wraps(begin)
    def begin_and_tell(context: Any, processes: list[Any], *args: Any) -> None:
        begin(context, processes, *args)
        for env, process in zip(envs, processes, strict=False):
            started(env, process.pid)
        envs.clear()

    spawn._get_subprocess_env_list, spawn._set_trainer_env = make_and_prepare, set_and_tell
    spawn.MultiprocessContext.__init__ = begin_and_tell
