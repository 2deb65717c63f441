"""What is put on a GPU goes to the CPU."""

import importlib
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import paddle

from gen_tests.frameworks.patching import require

# Flags that only a GPU build defines. Setting one is an error in any other.
_GPU_FLAG = re.compile(r"FLAGS_\w*(cuda|cudnn|cublas|nccl|gpu|embedding_deterministic)")


class GpuOnCpu(paddle.CPUPlace):  # type: ignore[misc]
    """The CPU, which remembers the GPU that it stands for."""

    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index

    def get_device_id(self) -> int:
        return self.index

    gpu_device_id = get_device_id


class CUDAPlace:
    """Makes a CPUPlace, so Paddle's isinstance(place, CUDAPlace) stays false."""

    def __new__(cls, index: int | None = None) -> Any:
        return paddle.CPUPlace() if index is None else GpuOnCpu(index)


def current_gpu() -> int:
    """The one that was last set as the device, or else the rank's own."""
    place = paddle.framework._current_expected_place_()
    if isinstance(place, GpuOnCpu):
        return place.index
    return int(os.environ.get("FLAGS_selected_gpus", "").partition(",")[0] or 0)  # noqa: SIM112


def index_of(device: object) -> int:
    """Of a GPU that is named in any of Paddle's ways."""
    if isinstance(device, int):
        return device
    if isinstance(device, str) and ":" in device:
        return int(device.partition(":")[2])
    return device.index if isinstance(device, GpuOnCpu) else current_gpu()


def set_device(device: object) -> None:
    """That of `paddle.cuda`, which takes a number only where the device is already a GPU."""
    paddle.device.set_device(device if isinstance(device, str) else f"gpu:{index_of(device)}")


def keep_gpu_flags() -> None:
    set_flags, get_flags = paddle.set_flags, paddle.get_flags
    kept: dict[str, object] = {}

    def is_absent(name: str) -> bool:
        return bool(_GPU_FLAG.match(name)) and not paddle.base.core.globals().is_public(name)

    def set_with_gpu_flags(flags: Mapping[str, object]) -> None:
        if isinstance(flags, dict):
            kept.update({name: value for name, value in flags.items() if is_absent(name)})
            flags = {name: value for name, value in flags.items() if name not in kept}
        set_flags(flags)

    def get_with_gpu_flags(flags: str | Sequence[str]) -> Any:
        names = [flags] if isinstance(flags, str) else flags
        if not isinstance(names, list | tuple):
            return get_flags(flags)
        own = {name: kept[name] for name in names if name in kept}
        return get_flags([name for name in names if name not in own]) | own

    spawn: Any = importlib.import_module("paddle.distributed.spawn")
    for owner in (paddle, paddle.base, paddle.base.framework, paddle.framework, spawn):
        owner.set_flags, owner.get_flags = set_with_gpu_flags, get_with_gpu_flags


def install() -> None:
    require(paddle.framework, "_current_expected_place_")
    for owner in (paddle, paddle.base, paddle.framework, paddle.base.core):
        owner.CUDAPlace = owner.CUDAPinnedPlace = CUDAPlace
    paddle.base.core.set_cuda_current_device_id = lambda index: None
    if hasattr(paddle, "cuda"):
        paddle.cuda.set_device = set_device
    keep_gpu_flags()
