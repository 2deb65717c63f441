"""A GPU's memory statistics. Its tensors lie on the CPU, so the figures are those that Paddle keeps of the CPU's."""

import functools
from collections.abc import Callable
from typing import Any

import paddle
import psutil

from gen_tests.frameworks.paddle.cpu.refusing import lack
from gen_tests.frameworks.paddle.cpu.spellings import device_modules
from gen_tests.frameworks.paddle.simulated.placement import current_gpu, index_of
from gen_tests.frameworks.patching import require
from gen_tests.protocol import recorder

core = paddle.base.core
_NOTE = "GPU memory figures were those of all tensors on the CPU"


def statistic(ask: Callable[[str, int], Any], kind: str, device: object = None) -> Any:
    if index_of(device) != current_gpu():
        raise lack("memory figures for any GPU but the current one")
    recorder.note(_NOTE)
    return ask(kind, 0)


def free_and_total(device: object = None) -> tuple[int, int]:
    total = psutil.virtual_memory().total
    return total - statistic(core.host_memory_stat_current_value, "Reserved", device), total


def reset_peaks(device: object = None) -> None:
    for kind in ("Allocated", "Reserved"):
        statistic(core.host_memory_stat_reset_peak_value, kind, device)


def install() -> None:
    require(core, *(f"host_memory_stat_{name}_value" for name in ("current", "peak", "reset_peak")))
    calls: dict[str, Callable[..., Any]] = {
        "empty_cache": lambda: None,  # The CPU's allocator keeps none.
        "mem_get_info": free_and_total,
        "reset_peak_memory_stats": reset_peaks,
    }
    for kind in ("Allocated", "Reserved"):
        name = f"memory_{kind.lower()}"
        calls[name] = functools.partial(statistic, core.host_memory_stat_current_value, kind)
        calls[f"max_{name}"] = functools.partial(statistic, core.host_memory_stat_peak_value, kind)
        calls[f"reset_max_{name}"] = functools.partial(statistic, core.host_memory_stat_reset_peak_value, kind)
    for module in device_modules():
        vars(module).update(calls)  # A CPU build leaves some of them out of `paddle.device`.
