"""The inputs of one all-reduce, and what a right result looks like."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

_SIGNIFICANT_BITS = {"bfloat16": 8, "float16": 11, "float32": 24}
DTYPES = tuple(_SIGNIFICANT_BITS)

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Trial:
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {'x'.join(map(str, self.shape))}"


class Sample:
    """This rank's input, and the exact sum of all ranks' inputs, which each rank derives from `seed` alone."""

    def __init__(self, case: Trial, seed: int, rank: int, ranks: int) -> None:
        self.case = case
        self.exact = np.zeros(case.shape)
        magnitude = np.zeros(case.shape, np.float32)
        for other in range(ranks):
            stored = _random_values(case, np.random.default_rng([seed, other]))
            values = _widen(stored)
            self.exact += values
            magnitude += np.abs(values)
            if other == rank:
                self._stored = stored
        # The most that rounding to nearest after each of the additions can cost, in whichever order they are done.
        self.rounding = magnitude * np.float32((1 + 2.0 ** -_SIGNIFICANT_BITS[case.dtype]) ** (ranks - 1) - 1)

    def new_tensor(self) -> Any:
        return paddle.to_tensor(self._stored)


def values_of(tensor: Any) -> Values:
    return _widen(tensor.numpy()).astype(np.float64)


def describe_difference(got: Values, wanted: Values, allowed: NDArray[Any]) -> str | None:
    """Where `got` is further than `allowed` from `wanted`, or None."""
    wrong = ~(np.abs(got - wanted) <= allowed)  # Written so that NaN is wrong.
    if not wrong.any():
        return None
    places = np.flatnonzero(wrong)
    first, last = ([int(axis) for axis in np.unravel_index(place, got.shape)] for place in places[[0, -1]])
    at = tuple(first)
    return (
        f"{len(places)} of {got.size} values, from {first} to {last}; "
        f"the first is {got[at]:.9g}, not {wanted[at]:.9g} +/- {allowed[at]:.2g}"
    )


def _random_values(case: Trial, random: np.random.Generator) -> NDArray[Any]:
    """Values of both signs, as Paddle stores them: for NumPy, bfloat16 is the uint16 high half of a float32."""
    values = (random.random(case.shape, np.float32) - np.float32(0.5)) * np.float32(7)
    if case.dtype == "bfloat16":
        return (values.view(np.uint32) >> 16).astype(np.uint16)
    return values.astype(case.dtype, copy=False)


def _widen(stored: NDArray[Any]) -> NDArray[np.float32]:
    if stored.dtype == np.uint16:
        return (stored.astype(np.uint32) << 16).view(np.float32)
    return stored.astype(np.float32, copy=False)
