"""A tensor that moves between a GPU and the host is copied. Paddle sees one place here, and would return the tensor.

Offloading frees the original, and a test may keep `weight.cpu()` to compare with later.
"""

import functools
from collections.abc import Callable
from typing import Any

import paddle

from gen_tests.frameworks.paddle.simulated.placement import GpuOnCpu
from gen_tests.frameworks.patching import require


def moved(tensor: Any, *, to_host: bool) -> Any:
    """A tensor counts as a GPU's unless it has been moved to the host. A rank outside its mesh has nothing to move."""
    if getattr(tensor, "is_on_simulated_host", False) == to_host or not tensor._is_initialized():
        return tensor
    copy = tensor._copy_to(paddle.CPUPlace(), True)
    copy.stop_gradient, copy.persistable = tensor.stop_gradient, tensor.persistable
    copy.is_on_simulated_host = to_host
    return copy


def to_host(tensor: Any, blocking: bool = True) -> Any:
    return moved(tensor, to_host=True)


def to_gpu(tensor: Any, device_id: int | None = None, blocking: bool = True) -> Any:
    return moved(tensor, to_host=False)


def moving(to: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(to)
    def to_and_move(tensor: Any, *args: Any, **kwargs: Any) -> Any:
        result, device = to(tensor, *args, **kwargs), kwargs.get("device", args[0] if args else None)
        if result is not tensor:
            return result
        if isinstance(device, GpuOnCpu) or (isinstance(device, str) and device.startswith(("gpu", "cuda"))):
            return to_gpu(tensor)
        is_host = isinstance(device, paddle.CPUPlace) or (isinstance(device, str) and device == "cpu")
        return to_host(tensor) if is_host else tensor

    return to_and_move


def install() -> None:
    require(paddle.Tensor, "_copy_to", "_is_initialized")
    paddle.Tensor.cpu = paddle.Tensor.pin_memory = to_host
    paddle.Tensor.cuda = to_gpu
    paddle.Tensor.to = moving(paddle.Tensor.to)
