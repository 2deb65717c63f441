"""What the start-up hook does in every Python below a test on simulated GPUs."""

from __future__ import annotations

import os
import sys

from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import variables
from gen_tests.simulated_starts import children


def begin() -> None:
    if not (simulator := adapter_for(os.environ.get(variables.FRAMEWORK, "")).simulator):
        return
    if request := simulator.request_in(sys.orig_argv):
        from gen_tests.simulated_starts import launcher

        launcher.stand_in(request)
    children.watch_popen(simulator)
    simulator.begin()
