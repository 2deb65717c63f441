"""PyTorch counts the GPUs that the driver will show it.

Until CUDA is initialised it goes by NVML and os.environ, which holds what the test has set and not our translation.
"""

from __future__ import annotations

import os
import sys
import types
from typing import Any

from gen_tests.protocol import current
from gen_tests.resources.own_devices import OwnDevices


class _OsOfTheDriver:
    """`os`, with the visibility variables as the driver reads them."""

    def __getattr__(self, name: str) -> Any:
        return getattr(os, name)

    def getenv(self, name: str, default: str | None = None) -> str | None:
        own = OwnDevices.named_in(current.env_at_start)
        if own and name in own.variables:
            return ",".join(own.translate(os.getenv(name)))
        return os.getenv(name, default)


def install() -> None:
    """Behind device_count(), and behind the choice of the GPU that utilization() and the like ask NVML about."""
    cuda = sys.modules["torch"].cuda
    parse = cuda._parse_visible_devices
    if "getenv" not in parse.__code__.co_names:
        raise AttributeError("_parse_visible_devices does not call os.getenv")
    names = vars(cuda) | {"os": _OsOfTheDriver()}
    cuda._parse_visible_devices = types.FunctionType(parse.__code__, names, argdefs=parse.__defaults__)
