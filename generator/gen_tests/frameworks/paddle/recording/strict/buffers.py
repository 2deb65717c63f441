"""A tensor's memory, for strict mode. It is only ever copied, since AMP and static mode would change an operator."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
import paddle

from gen_tests.frameworks.patching import require
from gen_tests.strict.buffers import INFINITY, NAN, Span

_Tensor = paddle.base.core.eager.Tensor
require(_Tensor, "_share_buffer_to", "_is_initialized", "_copy_to", "is_dense")


def buffer_of(tensor: Any) -> PaddleBuffer | None:
    is_plain = isinstance(tensor, _Tensor) and not tensor.is_dist() and tensor.is_dense() and tensor._is_initialized()
    return PaddleBuffer(tensor) if is_plain and tensor.is_contiguous() else None


class PaddleBuffer:
    def __init__(self, tensor: Any) -> None:
        self.dtype, self.element_size = str(tensor.dtype).removeprefix("paddle."), tensor.element_size()
        self._shape, self._flat = list(tensor.shape), _flat(tensor)
        start = tensor.data_ptr()
        self.span = Span(str(tensor.place), start, start + self._flat.shape[0] * self.element_size)

    def copy(self) -> Any:
        copy = self._flat._copy_to(self._flat.place, True)
        return _shaped(copy, self._shape)

    def take(self, copy: Any) -> None:
        self._flat.copy_(_flat(copy), True)

    def fill(self, element: bytes) -> None:
        data = np.frombuffer(element * self._flat.shape[0], np.uint8)
        self._flat.copy_(_Tensor(data, place=self._flat.place).view(self._flat.dtype), True)

    def checksum(self) -> int:
        return zlib.crc32(self._flat.numpy().tobytes())

    def non_finite(self) -> str:
        if "float" not in self.dtype and "complex" not in self.dtype:
            return ""
        values = self._flat.numpy()
        if self.dtype == "bfloat16":  # NumPy gets its bits.
            values = (values.astype(np.uint32) << 16).view(np.float32)
        with np.errstate(invalid="ignore"):
            return "" if np.isfinite(values).all() else NAN if np.isnan(values).any() else INFINITY


def _flat(tensor: Any) -> Any:
    return _shaped(tensor, [int(np.prod(tensor.shape))])


def _shaped(tensor: Any, shape: list[int]) -> Any:
    """Another tensor on the same memory, which stays when the first gives that up."""
    alias = _Tensor()
    tensor._share_buffer_to(alias)
    alias.get_tensor()._set_dims(shape)
    return alias
