"""Measuring a rank's coverage."""

from __future__ import annotations

import atexit
import sys
from collections.abc import Mapping

_STARTED_BY_OTHERS = ("COVERAGE_PROCESS_START", "COVERAGE_PROCESS_CONFIG", "COV_CORE_SOURCE")


def is_measured(env: Mapping[str, str]) -> bool:
    return env.get("WITH_COVERAGE") == "ON" or any(name in env for name in _STARTED_BY_OTHERS)


def start_if_asked(env: Mapping[str, str]) -> None:
    if env.get("WITH_COVERAGE") != "ON":
        return
    try:
        import coverage
    except ImportError:
        sys.exit("WITH_COVERAGE is on, but coverage is not installed; pip install coverage")
    measurement = coverage.Coverage(branch=True, data_suffix=True)
    measurement.start()
    atexit.register(measurement.save)
    atexit.register(measurement.stop)
