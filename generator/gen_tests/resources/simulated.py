"""GEN_TESTS_DEVICE=simulate: how many GPUs a test is told of, and how its processes learn that."""

from __future__ import annotations

import os

from gen_tests.protocol.variables import SIMULATED_GPUS

COUNT_FOR_ALL = 8  # as on the machines of Paddle's CI
LACK_PREFIX = "simulated GPUs lack "  # begins the reason for a skip
HINT = "GEN_TESTS_DEVICE=simulate runs it on the CPU"


def is_on() -> bool:
    """In a process below a test."""
    return bool(os.environ.get(SIMULATED_GPUS))


def is_lack(reason: str) -> bool:
    """Whether a skip is for want of what a CPU cannot give, be it ours or a stand-in's own."""
    return reason.startswith(LACK_PREFIX)


def visible_gpus() -> list[str]:
    """A test narrows what its children see, as it would on real GPUs."""
    everything = [str(index) for index in range(int(os.environ.get(SIMULATED_GPUS) or 1))]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return everything
    return [index for index in os.environ["CUDA_VISIBLE_DEVICES"].replace(" ", "").split(",") if index in everything]
