"""A tensor's memory, for strict mode."""

from __future__ import annotations

import contextlib
import ctypes
import zlib
from collections.abc import Iterator
from typing import Any

import torch

from gen_tests.frameworks.patching import require
from gen_tests.strict.buffers import INFINITY, NAN, Span

require(torch._C, "DisableTorchFunction", "_DisableTorchDispatch", "_DisableFuncTorch")
_FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128)
_PLAIN = torch.Tensor.__torch_dispatch__


@contextlib.contextmanager
def _unseen() -> Iterator[None]:
    """By a test's modes, and by autograd."""
    native = torch._C
    with (
        native.DisableTorchFunction(),
        native._DisableTorchDispatch(),
        native._DisableFuncTorch(),
        torch.inference_mode(False),
        torch.no_grad(),
    ):
        yield


def buffer_of(tensor: Any) -> TorchBuffer | None:
    with _unseen():
        is_plain = type(tensor).__torch_dispatch__ is _PLAIN and tensor.layout is torch.strided
        if not is_plain or tensor.is_meta or tensor.is_quantized or tensor.is_nested or tensor.is_conj():
            return None
        if tensor.is_cuda and torch.cuda.is_current_stream_capturing():  # The host must not wait for the GPU now.
            return None
        end = (tensor.storage_offset() + tensor.numel()) * tensor.element_size()
        return TorchBuffer(tensor) if _is_dense(tensor) and end <= tensor.untyped_storage().nbytes() else None


def _is_dense(tensor: Any) -> bool:
    widest_first = sorted(range(tensor.dim()), key=tensor.stride, reverse=True)
    return bool(tensor.permute(widest_first).is_contiguous())


class TorchBuffer:
    def __init__(self, tensor: Any) -> None:
        self.dtype, self.element_size = str(tensor.dtype).removeprefix("torch."), tensor.element_size()
        self.span = Span(str(tensor.device), tensor.data_ptr(), tensor.data_ptr() + tensor.nbytes)
        # With a version counter of its own, as a backend's writes count for none.
        self._tensor = torch.empty(0, dtype=tensor.dtype, device=tensor.device)
        self._tensor.set_(tensor.untyped_storage(), tensor.storage_offset(), tensor.shape, tensor.stride())
        self._bytes = _bytes_of(self._tensor)

    def copy(self) -> Any:
        with _unseen():
            copy = torch.empty_like(self._tensor)
            _bytes_of(copy).copy_(self._bytes)
            return copy

    def take(self, copy: Any) -> None:
        with _unseen():
            if not self._is_freed():
                self._bytes.copy_(_bytes_of(copy))
                if copy.is_cuda:
                    copy.record_stream(torch.cuda.current_stream(copy.device))
                copy.set_(self._tensor)  # It is the value of the call's future, through which a program may write.

    def fill(self, element: bytes) -> None:
        with _unseen():
            pattern = torch.tensor(list(element), dtype=torch.uint8, device=self._bytes.device)
            self._bytes.view(-1, len(element)).copy_(pattern)

    def checksum(self) -> int:
        with _unseen():
            if self._is_freed():
                return -1
            data = self._bytes.cpu()
            return zlib.crc32((ctypes.c_char * data.numel()).from_address(data.data_ptr()))

    def non_finite(self) -> str:
        with _unseen():
            if self._tensor.dtype not in _FLOATS or self._tensor.isfinite().all():
                return ""
            return NAN if self._tensor.isnan().any() else INFINITY

    def _is_freed(self) -> bool:
        """A storage can be resized under its tensors."""
        return bool(self._bytes.untyped_storage().nbytes() < self._bytes.storage_offset() + self._bytes.numel())


def _bytes_of(tensor: Any) -> Any:
    start = tensor.storage_offset() * tensor.element_size()
    view = torch.empty(0, dtype=torch.uint8, device=tensor.device)
    return view.set_(tensor.untyped_storage(), start, (tensor.nbytes,))
