"""One run of ctest, as its tests learn of it from the plan that is made when it starts."""

from __future__ import annotations

import os

from gen_tests.base.frozen import dataclass
from gen_tests.protocol import variables, wire
from gen_tests.resources.machine import Machine


@dataclass(frozen=True, kw_only=True)
class CtestRun:
    id: str
    pid: int  # of ctest
    secret: str  # which only this run's tests know
    machine: Machine
    hands_out_devices: bool = True  # if not, a test that needs some runs alone, and takes the first
    is_verbose: bool = False
    seconds_to_prepare: float = 0  # that CTest allows each test for its working directory, on top of its timeout


def current() -> CtestRun | None:
    """None for a test that is run by hand."""
    text = os.environ.get(variables.RUN)
    return wire.decode(text, CtestRun) if text else None


wire.declare(CtestRun, Machine)
