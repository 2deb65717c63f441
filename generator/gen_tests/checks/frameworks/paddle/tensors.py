"""Paddle's tensors and ranks, as all of its checks use them."""

from typing import Any

import numpy as np
import paddle

from gen_tests.checks.numbers.errors import Array


def as_array(tensor: Any) -> Array:
    """A copy. A bfloat16 tensor is cast first, since its `.numpy()` is its bit pattern."""
    if tensor.dtype == paddle.bfloat16:
        tensor = tensor.detach().astype("float32")
    array = tensor.numpy()
    return np.asarray(array, np.result_type(array.real.dtype, np.float32))


def from_all_ranks(value: Any, group: Any = None) -> list[Any]:
    values: list[Any] = []
    paddle.distributed.all_gather_object(values, value, group)
    return values
