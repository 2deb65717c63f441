"""What the start-up hook does in every Python below a test on simulated GPUs."""

from __future__ import annotations

import functools
import os
import sys

from gen_tests.base.after_import import once_imported
from gen_tests.frameworks.registry import adapter_for
from gen_tests.own_ranks import children
from gen_tests.protocol import variables


def begin() -> None:
    adapter = adapter_for(os.environ.get(variables.FRAMEWORK, ""))
    if not (simulator := adapter.simulator):
        return
    if request := simulator.request_in(sys.orig_argv):
        from gen_tests.own_ranks import launcher

        launcher.stand_in(request)
    children.watch_popen(simulator)
    once_imported(adapter.package, functools.partial(children.watch_spawn, simulator))
    simulator.begin()
