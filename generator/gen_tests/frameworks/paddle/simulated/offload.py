"""Sharding stage 3 offloads a tensor by moving it to the CPU and freeing the original. Here those would be one."""

import importlib
from typing import Any

from gen_tests.frameworks.patching import require


def copy_and_free(tensor: Any, convert_dtype: bool = False) -> Any:
    if convert_dtype:  # Paddle then frees only its own cast.
        return tensor.detach().astype("float32").clone()
    copy = tensor.detach().clone()
    tensor._clear_data()
    return copy


def install() -> None:
    stage3: Any = importlib.import_module("paddle.distributed.fleet.meta_parallel.sharding.group_sharded_stage3")
    require(stage3, "_device2cpu")
    stage3._device2cpu = copy_and_free
