"""Simulated GPUs: test code is told that it has GPUs, and the CPU and gloo do the work. See docs/simulate.md."""

import importlib
from collections.abc import Callable

from gen_tests.frameworks.patching import or_stand_down

_PARTS = (
    "queries", "placement", "memory_figures", "random_states", "tools",
    "nccl", "amp", "experts", "split_classes", "transfers",
)  # fmt: skip


def install(note: Callable[[str], None]) -> None:
    """Patch Paddle. Safe before a fork: which rank this is, and its GPUs, are read when they are asked for."""
    from gen_tests.frameworks.paddle import cpu

    cpu.apply(note)
    for name in _PARTS:
        with or_stand_down(f"the simulated GPUs' {name}"):
            importlib.import_module(f"{__name__}.{name}").install()
