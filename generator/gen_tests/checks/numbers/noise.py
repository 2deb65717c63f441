"""Tolerances from noise: how far each tensor moves when the twin's weights are perturbed by about their rounding."""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

from gen_tests.checks.numbers.errors import EPSILON, Array, Error, measure, scatter_of_slope


class _Settings(NamedTuple):
    share_moved: float
    """Of a weight's elements."""
    move: float
    """In epsilons. Less than one would be lost in a weight that is stored in this precision."""
    least: Error
    """The least tolerance, in epsilons."""
    margin: Error
    """Over the largest noise that was seen."""


# Long sums lose more than float32's last bit, and it has precision to spare. Half precision has none.
_FULL = _Settings(share_moved=1, move=2, least=Error(24, 24), margin=Error(4, 4))
_HALF = _Settings(share_moved=1 / 32, move=1, least=Error(2, 1), margin=Error(3, 2))
_MARGIN_OVER_SCATTER = 5


class Sample(NamedTuple):
    """One tensor's noise in one run."""

    error: Error
    scatter_of_slope: float
    scale: float


def sample_of(perturbed: Array, twins: Array, scale: float) -> Sample:
    with np.errstate(all="ignore"):
        return Sample(measure(perturbed, twins, scale), scatter_of_slope(perturbed - twins, twins), scale)


def perturbed(weights: Mapping[str, Array], dtype: str, draw: int) -> dict[str, Array]:
    """Draws come in opposite pairs, so that one of them crosses any kink, such as ReLU's, that rounding could cross."""
    random, settings = np.random.default_rng(draw // 2), _settings(dtype)
    move, moved = (-1) ** draw * settings.move * EPSILON[dtype], {}
    for name, weight in weights.items():
        lots = random.random(weight.shape, np.float32) - 0.5
        moved[name] = weight + weight * np.sign(lots) * (np.abs(lots) <= settings.share_moved / 2) * move
    return moved


class Noise:
    """Each tensor's tolerance, which only grows as samples are added."""

    def __init__(self, dtype: str) -> None:
        self._margin = _settings(dtype).margin
        self._least = _settings(dtype).least.times(EPSILON[dtype])
        self._samples: dict[Hashable, list[Sample]] = {}

    def add(self, tensor: Hashable, sample: Sample) -> None:
        if not math.isnan(sample.error.largest):
            self._samples.setdefault(tensor, []).append(sample)

    def tolerance(self, tensor: Hashable, scale: float, fraction: float, is_rounded: bool = True) -> Error:
        """For a part with this `fraction` of the tensor's squared norm, over which less of the noise averages out."""
        largest, slope = self._least if is_rounded else (0.0, 0.0)
        for error, scatter, scale_then in self._samples.get(tensor, ()):
            # An earlier step's noise holds too, but it does not grow with a tensor that may then have been all noise.
            shrinking = min(1, scale_then / scale)
            largest = max(largest, self._margin.largest * error.largest * shrinking)
            of_whole = max(self._margin.slope * error.slope, _MARGIN_OVER_SCATTER * scatter)
            slope = max(slope, of_whole * shrinking / math.sqrt(fraction))
        return Error(largest, slope)


def _settings(dtype: str) -> _Settings:
    return _FULL if dtype == "float32" else _HALF
