"""Add the ranks' rows in float32, first row to last, and round once.

A sum is a list of NumPy calls with their arrays already bound. It is planned once and run many times,
because slicing the arrays takes longer than adding a small tensor.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Step = Callable[[], object]
Bytes = NDArray[np.uint8]

# Scratch space, per byte of `rows`: half-precision values double in size.
SCRATCH_FACTOR = 2

# NumPy would convert a Python int on every call.
_ONE, _HALF_WORD, _BELOW_TIE, _HIGH_HALF = (np.array(value, np.uint32) for value in (1, 16, 0x7FFF, 0xFFFF0000))


def plan_sum(dtype: str, rows: Bytes, total: Bytes, scratch: Bytes) -> list[Step]:
    """The steps that write the sum of `rows` to `total`, which may be the first row. Rows are whole 32-bit words."""
    if dtype == "float32":
        return _add_in_order(rows.view(np.float32), total.view(np.float32))
    wide = scratch[: SCRATCH_FACTOR * rows.size].view(np.float32).reshape(len(rows), -1)
    if dtype == "float16":
        return [
            partial(np.copyto, wide, rows.view(np.float16)),
            *_add_in_order(wide, wide[0]),
            partial(np.copyto, total.view(np.float16), wide[0]),
        ]
    return _plan_bfloat16(rows.view(np.uint32), total.view(np.uint32), wide.reshape(-1))


def _add_in_order(rows: NDArray[Any], total: NDArray[Any]) -> list[Step]:
    return [partial(np.add, rows[0], rows[1], total), *(partial(np.add, total, row, total) for row in rows[2:])]


def _plan_bfloat16(pairs: NDArray[np.uint32], total: NDArray[np.uint32], wide: NDArray[np.float32]) -> list[Step]:
    """NumPy has no bfloat16, but one is the high half of a float32: each word splits into two floats."""
    bits = wide.view(np.uint32).reshape(len(pairs), 2, -1)
    floats = wide.reshape(len(pairs), -1)
    low, high = bits[0]
    sums, carry = bits[0].reshape(-1), bits[1].reshape(-1)
    return [
        *(partial(np.left_shift, row, _HALF_WORD, halves[0]) for row, halves in zip(pairs, bits, strict=True)),
        *(partial(np.bitwise_and, row, _HIGH_HALF, halves[1]) for row, halves in zip(pairs, bits, strict=True)),
        *_add_in_order(floats, floats[0]),
        # Round to nearest, ties to even. A NaN survives: its low half is zero, so nothing carries.
        partial(np.right_shift, sums, _HALF_WORD, carry),
        partial(np.bitwise_and, carry, _ONE, carry),
        partial(np.add, sums, carry, sums),
        partial(np.add, sums, _BELOW_TIE, sums),
        partial(np.right_shift, low, _HALF_WORD, low),
        partial(np.bitwise_and, high, _HIGH_HALF, high),
        partial(np.bitwise_or, low, high, total),
    ]
