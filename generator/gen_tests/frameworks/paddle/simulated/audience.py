"""Who is told of the GPUs. Most of Paddle must not be: it would choose kernels that this build lacks."""

import functools
import sys
from collections.abc import Callable, Iterable
from types import FrameType
from typing import Any

# Paddle's own packages and functions that are told, since they only refuse the CPU or place something.
_TOLD_INSIDE_PADDLE = (
    # They turn "gpu:0" into a place.
    "paddle.device._convert_to_place",
    "paddle.base.framework._get_paddle_place",
    "paddle.base.framework.cuda_places",
    "paddle.base.framework._cuda_ids",
    # They ask which GPU is the current one, to name another or to come back to it.
    "paddle.device._device_to_paddle",
    "paddle.device.current_device",
    "paddle.device.get_default_device",
    "paddle.device.__enter__",
    # They start one rank for each GPU.
    "paddle.distributed.launch.",
    "paddle.distributed.spawn.",
    "paddle.distributed.utils.launch_utils.",
    "paddle.distributed.fleet.launch_utils.",
    # It reads FLAGS_selected_gpus, and chooses NCCL.
    "paddle.distributed.parallel.",
    # Stages 2 and 3 assert a GPU, and move their buffers to it.
    "paddle.distributed.sharding.",
    "paddle.distributed.fleet.meta_parallel.sharding.",
    # Untold, it would hand None to a process that waits for shared memory.
    "paddle.optimizer.fusion_utils._share_tensor_ipc_meta",
    # It asks whether the GPU has half precision.
    "paddle.amp.auto_cast._is_gpu_",
)


def is_told(caller: FrameType) -> bool:
    module = str(caller.f_globals.get("__name__"))
    if module.partition(".")[0] not in ("paddle", "gen_tests"):
        return True
    return f"{module}.{caller.f_code.co_name}".startswith(_TOLD_INSIDE_PADDLE)


def answer(owners: Iterable[Any], name: str, simulated: Callable[..., Any]) -> None:
    """Callers that are told get `simulated` in place of each owner's function `name`."""
    for owner in owners:
        setattr(owner, name, _by_caller(simulated, getattr(owner, name, simulated)))


def _by_caller(simulated: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(stock)
    def function(*args: Any, **kwargs: Any) -> Any:
        return (simulated if is_told(sys._getframe(1)) else stock)(*args, **kwargs)

    return function
