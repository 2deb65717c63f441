"""Paddle's tests under paddle.distributed.launch."""

from __future__ import annotations

from gen_tests.frameworks.habits import Habits, Launch, count_of_ranks, refuse_unusual, split_options

_DEVICES = ("devices", "gpus", "xpus", "npus", "selected-gpus")
# The supervisor chooses the address, and keeps the logs.
_REPLACED = ("master", "start-port", "job-id", "log-dir", "log-level", "log-overwrite")
_USUAL_VALUES = {"nnodes": ("1",), "run-mode": ("collective",)}
_ARITIES = dict.fromkeys(("nproc-per-node", *_DEVICES, *_REPLACED, *_USUAL_VALUES), 1)


def _read_launch(launcher: str, arguments: list[str]) -> Launch:
    options, words = split_options(launcher, arguments, _ARITIES)
    given = {name: values[0] for name, values in options}
    refuse_unusual(launcher, given, _USUAL_VALUES)
    devices = [device for name in _DEVICES for device in given.get(name, "").split(",") if device]
    ranks = count_of_ranks(launcher, given.get("nproc-per-node", str(len(devices))))
    return Launch(ranks, ["python", *words] if words[:1] and words[0].endswith(".py") else words, {})


HABITS = Habits(
    launchers=r"fleetrun|paddle\.distributed\.(fleet\.)?launch",
    read_launch=_read_launch,
    joins=r"init_parallel_env|fleet\.init",
    rank_variables=("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM"),
    size_in_text=r"--nproc_per_node[= ](\d+)",
)
