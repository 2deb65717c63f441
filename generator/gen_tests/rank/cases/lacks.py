"""On simulated GPUs, a case that fails for want of what a CPU cannot give is skipped, and its runner goes on."""

from __future__ import annotations

import sys

from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import current, variables


def reason_to_skip(traceback: str) -> str:
    """Blank for any other failure. The error is printed, since the runner will show only the skip."""
    env = current.env_at_start
    simulator = adapter_for(env.get(variables.FRAMEWORK, "")).simulator if is_possible() else None
    reason = simulator.reason_to_skip(traceback) if simulator else ""
    if reason:
        print(f"\n{traceback}", file=sys.stderr)
    return reason


def is_possible() -> bool:
    return bool(current.env_at_start.get(variables.SIMULATED_GPUS))
