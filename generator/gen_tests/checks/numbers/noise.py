"""Tolerances from noise: how far each tensor moves when the twin's weights are perturbed by about their rounding."""

import math
from collections.abc import Hashable, Mapping

import numpy as np

from gen_tests.checks.numbers.errors import EPSILON, Array, Error, measure, scatter_of_slope

# In float32, sums lose more than the last bit, and precision is plentiful. Half precision has none to spare.
_PERTURBATION = {"full": 2.0, "half": 0.5}  # in epsilons
_LEAST_TOLERANCE = {"full": Error(24, 24), "half": Error(2, 1)}  # in epsilons
_MARGIN = {"full": Error(4, 4), "half": Error(3, 2)}  # over the largest noise seen


def perturbed(weights: Mapping[str, Array], dtype: str, draw: int) -> dict[str, Array]:
    """Draws come in opposite pairs, so that one of them crosses any kink, such as ReLU's, that rounding could cross."""
    random = np.random.default_rng(draw // 2)
    size = (-1) ** draw * _PERTURBATION[_kind(dtype)] * EPSILON[dtype]
    return {
        name: weight + weight * (size * (2 * random.random(weight.shape, np.float32) - 1))
        for name, weight in weights.items()
    }


def _kind(dtype: str) -> str:
    return "full" if dtype == "float32" else "half"


class Noise:
    """The largest noise that each tensor has shown so far."""

    def __init__(self, dtype: str) -> None:
        self._margin = _MARGIN[_kind(dtype)]
        self._least = _LEAST_TOLERANCE[_kind(dtype)].times(EPSILON[dtype])
        self._seen: dict[Hashable, list[tuple[Error, float]]] = {}

    def add(self, tensor: Hashable, perturbed: Array, twins: Array, scale: float) -> None:
        error = measure(perturbed, twins, scale)
        if not math.isnan(error.largest):
            # One slope may be near zero by chance.
            slope = max(error.slope, scatter_of_slope(perturbed - twins, twins))
            self._seen.setdefault(tensor, []).append((Error(error.largest, slope), scale))

    def tolerance(self, tensor: Hashable, scale: float, fraction: float = 1) -> Error:
        """For a `fraction` of the tensor's elements, over which less of the noise averages out."""
        largest, slope = self._least
        for error, scale_then in self._seen.get(tensor, ()):
            # An earlier step's noise holds too, but it does not grow with a tensor that may then have been all noise.
            shrinking = min(1, scale_then / scale)
            largest = max(largest, self._margin.largest * error.largest * shrinking)
            slope = max(slope, self._margin.slope * error.slope * shrinking / math.sqrt(fraction))
        return Error(largest, slope)
