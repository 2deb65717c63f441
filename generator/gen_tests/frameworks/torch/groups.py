"""PyTorch's process groups: gloo stands in for NCCL on the CPU, and the supervisor hears how large the world is."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from gen_tests.frameworks.torch.variables import ON_CPU
from gen_tests.protocol import recorder

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_BACKEND_POSITIONS = {"init_process_group": 0, "new_group": 2}


def install() -> None:
    distributed: Any = sys.modules["torch.distributed"]
    c10d = distributed.distributed_c10d
    c10d.init_process_group = _reporting_the_world(c10d.init_process_group, c10d.get_world_size)
    for name, position in _BACKEND_POSITIONS.items():
        function = _with_gloo_on_the_cpu(getattr(c10d, name), position)
        setattr(c10d, name, function)
        setattr(distributed, name, function)
    # It has taken the functions by name, and forms the world if the test has not.
    device_mesh = sys.modules.get("torch.distributed.device_mesh")
    for name in _BACKEND_POSITIONS:
        if hasattr(device_mesh, name):
            setattr(device_mesh, name, getattr(c10d, name))


def _reporting_the_world(init: Callable[..., None], world_size: Callable[[], int]) -> Callable[..., None]:
    @functools.wraps(init)
    def init_process_group(*args: Any, **kwargs: Any) -> None:
        init(*args, **kwargs)
        recorder.world("torch", world_size())

    return init_process_group


def _with_gloo_on_the_cpu(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    @functools.wraps(function)
    def choosing(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            args = (*args[:position], _available(args[position]), *args[position + 1 :])
        elif "backend" in kwargs:
            kwargs["backend"] = _available(kwargs["backend"])
        return function(*args, **kwargs)

    return choosing


def _available(backend: object) -> object:
    """A backend is a name, or one for each kind of device, as in cpu:gloo,cuda:nccl."""
    if ON_CPU not in os.environ or not isinstance(backend, str) or "nccl" not in backend.lower():
        return backend
    recorder.note("gloo in place of nccl")
    return "gloo"
