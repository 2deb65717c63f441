"""Runs at the start of every Python process below a test, whichever interpreter that is.

It must cost next to nothing, so it imports the rest of gen_tests only when there is work for it.
"""

from __future__ import annotations

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))


def _begin() -> None:
    sys.path.append(os.path.dirname(os.path.dirname(_FOLDER)))  # this interpreter may not have gen_tests
    try:
        from gen_tests.protocol import variables
        from gen_tests.rank import startup
    finally:
        sys.path.pop()
    startup.begin()
    if startup.IS_SUPPORTED and os.environ.get(variables.SIMULATED_GPUS):
        from gen_tests.simulated_starts import start

        start.begin()


def _run_the_sitecustomize_that_this_hides() -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    _begin()
    _run_the_sitecustomize_that_this_hides()
