"""Telling the supervisor that a test which was moved to the CPU, for want of devices, has asked for one.

A GPU build says is_compiled_with_cuda() whatever it sees, and many tests go by that. Paddle still fails as it would.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from gen_tests.protocol import current, recorder, variables
from gen_tests.protocol.events import DeviceWanted

# set_device, a tensor's place and the NCCL backend all make one of these.
_PLACES = ("CUDAPlace", "XPUPlace", "CustomPlace")


def install() -> None:
    if variables.SHORTAGE not in current.env_at_start:
        return
    core: Any = sys.modules["paddle.base.core"]
    for place in filter(None, (getattr(core, name, None) for name in _PLACES)):
        place.__init__ = _telling(place.__init__)
    if hasattr(core, "get_device_properties"):
        core.get_device_properties = _telling(core.get_device_properties)


def tell(error: str = "") -> None:
    if reason := current.env_at_start.get(variables.SHORTAGE):
        recorder.record(DeviceWanted(reason, error))


def _telling(ask: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(ask)
    def tell_and_ask(*args: Any, **kwargs: Any) -> Any:
        tell()  # first, since Paddle may end the process from C++
        try:
            return ask(*args, **kwargs)
        except Exception as error:
            tell(str(error).strip().rpartition("\n")[2].strip())
            raise

    return tell_and_ask
