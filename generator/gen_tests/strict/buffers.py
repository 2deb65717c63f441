"""A tensor's memory, whatever the framework."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

NAN, INFINITY = "a NaN", "an infinity"

# Signalling NaNs. Arithmetic makes them quiet, so that even `x /= 2` changes their bits.
_POISON = {
    "float16": 0x7D55,
    "bfloat16": 0x7FA5,
    "float32": 0x7FA5_A5A5,
    "float64": 0x7FF5_A5A5_A5A5_A5A5,
    "complex64": 0x7FA5_A5A5_7FA5_A5A5,
    "complex128": 0x7FF5_A5A5_A5A5_A5A5_7FF5_A5A5_A5A5_A5A5,
    "bool": 1,
}
_OTHER_POISON = b"\x7f"  # NaN in the 8-bit floats, and a huge integer.


class Span(NamedTuple):
    device: str
    start: int
    end: int

    def overlaps(self, other: Span) -> bool:
        return self.device == other.device and max(self.start, other.start) < min(self.end, other.end)


class Buffer(Protocol):
    """It stays with the memory, whatever becomes of the tensor. Autograd sees nothing of what is done through it."""

    dtype: str
    element_size: int
    span: Span

    def copy(self) -> Any:
        """A new tensor that can stand for this one in a call."""

    def take(self, copy: Any) -> None: ...

    def fill(self, element: bytes) -> None: ...

    def checksum(self) -> int: ...

    def non_finite(self) -> str:
        """NAN, INFINITY or blank."""


BufferOf = Callable[[Any], Buffer | None]  # None for what is no plain tensor whose elements lie side by side


def poison(buffer: Buffer) -> None:
    size = buffer.element_size
    number = _POISON.get(buffer.dtype)
    buffer.fill(_OTHER_POISON * size if number is None else number.to_bytes(size, sys.byteorder))


def flattened(*arguments: Any) -> list[Any]:
    return [
        item
        for argument in arguments
        for item in (flattened(*argument) if isinstance(argument, list | tuple) else [argument])
    ]
