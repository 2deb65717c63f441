"""What tests ask about the machine before they run. The answers are those of an Ampere card, which has bfloat16."""

import functools
import importlib
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import paddle
import psutil

from gen_tests.frameworks.paddle.cpu.spellings import device_modules, supply
from gen_tests.frameworks.paddle.simulated.audience import answer
from gen_tests.frameworks.paddle.simulated.placement import current_gpu
from gen_tests.resources.simulated import visible_gpus

_NAME = "simulated GPU"
_CAPABILITY = (8, 0)
_CUDA_VERSION = "11.8"
_CUDNN_VERSION = 8600


def get_device(input: object = None) -> str | int:
    """Of a tensor, Paddle gives only the number."""
    return f"gpu:{current_gpu()}" if input is None else current_gpu()


def properties(device: object = None) -> SimpleNamespace:
    major, minor = _CAPABILITY
    memory, cores = psutil.virtual_memory().total, os.cpu_count()
    return SimpleNamespace(name=_NAME, major=major, minor=minor, total_memory=memory, multi_processor_count=cores)


def visible_count() -> int:
    """Paddle asks the driver once. A test that then narrows CUDA_VISIBLE_DEVICES means it for its children."""
    return _count_in(os.getpid())


@functools.cache
def _count_in(process: int) -> int:
    """By process, since a rank may be the fork of one that has asked."""
    return len(visible_gpus())


def yes(*args: Any, **kwargs: Any) -> bool:
    return True


def install() -> None:
    core, device = paddle.base.core, paddle.device
    spawn = importlib.import_module("paddle.distributed.spawn")
    answer([paddle, device, paddle.base, paddle.base.framework, core], "is_compiled_with_cuda", yes)
    answer([core], "is_compiled_with_nccl", yes)
    answer([core], "get_cuda_device_count", visible_count)
    answer([core], "get_cuda_current_device_id", current_gpu)
    answer([paddle, spawn], "get_device", get_device)
    answer([paddle.version], "cuda", lambda: _CUDA_VERSION)
    answer([paddle], "get_cudnn_version", lambda: _CUDNN_VERSION)
    answers: dict[str, Callable[..., Any]] = {
        "device_count": visible_count,
        "is_available": lambda: visible_count() > 0,
        "is_initialized": yes,
        "is_bf16_supported": yes,
        "get_device": get_device,
        "get_device_capability": lambda device=None: _CAPABILITY,
        "get_device_name": lambda device=None: _NAME,
        "get_cudnn_version": lambda: _CUDNN_VERSION,
        "get_all_device_type": lambda: ["cpu", "gpu"],
        "get_available_device": lambda: [f"gpu:{index}" for index in range(visible_count())],
    }
    for name, simulated in answers.items():
        answer([module for module in device_modules() if name in vars(module)], name, simulated)
    for name in ("is_float16_supported", "is_bfloat16_supported"):
        answer([paddle.amp], name, yes)
    # Auto-parallel describes its cluster by these, whatever the build.
    supply(get_device_properties=properties)
