"""Paddle's own launchers, on the devices that a test was given.

They look up `--devices 0,1` in the visibility variable, where a test has the machine's names for its devices.
"""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from gen_tests.frameworks.paddle import build, shortage
from gen_tests.resources import vendors
from gen_tests.resources.own_devices import OwnDevices

_XPU_VARIABLE = vendors.usual_variable(vendors.XPU)


def install() -> None:
    """Importing Paddle has imported these modules. A release that lacks one has no such launcher."""
    if plugins := sys.modules.get("paddle.distributed.launch.plugins"):
        plugins.enabled_plugins.insert(0, _choose_devices)
    for module in ("fleet.launch_utils", "utils.launch_utils", "cloud_utils"):
        _wrap(module, "get_gpus", functools.partial(_look_up, vendors.CUDA_VARIABLE))
        _wrap(module, "get_xpus", functools.partial(_look_up, _XPU_VARIABLE))
    _wrap("spawn", "_get_subprocess_env_list", _spawn_environments)


def _wrap(module_name: str, name: str, wrapper: Callable[..., Any]) -> None:
    module = sys.modules.get(f"paddle.distributed.{module_name}")
    if original := getattr(module, name, None):
        setattr(module, name, functools.update_wrapper(functools.partial(wrapper, original), original))


def _choose_devices(context: Any) -> None:
    """A plug-in of paddle.distributed.launch."""
    device = context.node.device
    # It takes whatever the variable holds for usable GPUs: also a value that hides them all, and also in a CPU build.
    only_counts_ranks = context.args.nproc_per_node and not context.args.devices
    is_given_in_vain = only_counts_ranks and OwnDevices.named_in(os.environ) and build.vendors(os.environ) == []
    if device.labels in ([""], ["-1"]) or is_given_in_vain:
        context.node.device = type(device)(dtype="cpu", labels=[])
    if context.args.devices:
        context.args.devices = _among(context.node.device.labels, context.args.devices)


def _look_up(variable: str, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """get_gpus and get_xpus, whose one argument has several names."""
    (wanted,) = (*args, *kwargs.values())
    return original(_among(_visible(variable), wanted) if wanted else wanted)


def _spawn_environments(original: Callable[..., Any], nprocs: int, options: dict[str, Any]) -> Any:
    gpus, xpus = _visible(vendors.CUDA_VARIABLE), _visible(_XPU_VARIABLE)
    for name, visible in (("gpus", gpus), ("xpus", xpus), ("selected_devices", xpus or gpus)):
        if isinstance(options.get(name), str):
            options[name] = _among(visible, options[name])
    return original(nprocs, options)


def _visible(variable: str) -> list[str]:
    return vendors.split(os.environ.get(variable, ""))


def _among(visible: list[str], wanted: str) -> str:
    """`wanted` in the words of `visible`, which are the machine's names or, if the test has just set it, its own."""
    own = OwnDevices.named_in(os.environ)
    names = vendors.split(wanted)
    if names and not visible:
        shortage.tell()
    if not own or not visible or set(names) <= set(visible):
        return wanted
    if complaint := own.complaint_about(wanted):
        raise ValueError(f"gen_tests: the test {complaint}; raise its row's gpus cell")
    name_by_device = {own.device_named(name): name for name in visible}
    return ",".join(name_by_device.get(own.device_named(name), name) for name in names)
