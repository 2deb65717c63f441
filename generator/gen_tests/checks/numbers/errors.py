"""How far one array is from another."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]

EPSILON = {"float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
_LEAST_SCALE = 1e-30


class Error(NamedTuple):
    """Two measures of a difference, or the limits on them."""

    largest: float
    """The largest difference, over the tensor's largest element."""
    slope: float
    """How far the factor that best fits ours to the twin's is from 1. Rounding averages out of it; a fault does not."""

    def over(self, tolerance: "Error") -> float:
        """The worse measure, as a multiple of its limit. Infinite for NaN."""
        ratios = [mine / max(limit, _LEAST_SCALE) for mine, limit in zip(self, tolerance, strict=True)]
        return math.inf if any(map(math.isnan, ratios)) else max(ratios)

    def times(self, factor: float) -> "Error":
        return Error(self.largest * factor, self.slope * factor)


def largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


def scale_of(array: Array) -> float:
    """What errors are relative to."""
    return max(largest(array), _LEAST_SCALE)


def measure(ours: Array, twins: Array, scale: float, slack: Array | float = 0) -> Error:
    """Differences count only as far as they exceed `slack`. Both measures are NaN if either side is not finite."""
    with np.errstate(all="ignore"):
        difference = ours - twins
        worst = largest(difference)
        if not math.isfinite(worst + scale):
            return Error(math.nan, math.nan)
        if worst and np.any(slack):
            difference = difference - np.clip(difference, -slack, slack)
            worst = largest(difference)
        return Error(worst / scale, abs(fitted_factor(difference, twins)) if worst else 0.0)


def fitted_factor(ours: Array, twins: Array) -> float:
    """The number by which `twins` comes closest to `ours`, by least squares; 0 if it is all zeros."""
    twins64 = np.asarray(twins, np.float64).ravel()  # Squares of small gradients underflow in float32.
    energy = float(twins64 @ twins64)
    return float(twins64 @ np.ravel(ours)) / energy if energy else 0.0


def scatter_of_slope(difference: Array, twins: Array) -> float:
    """The slope that differences of these sizes typically give, if their signs are random."""
    twins64 = np.asarray(twins, np.float64).ravel()
    energy = float(twins64 @ twins64)
    return float(np.linalg.norm(twins64 * np.ravel(difference))) / energy if energy else 0.0


def without_shared_infinities(ours: Array, twins: Array) -> tuple[Array, Array]:
    """A mask, or a minimum that has seen nothing yet, is infinite by design."""
    shared = np.isinf(twins) & (ours == twins)
    return (np.where(shared, 0, ours), np.where(shared, 0, twins)) if shared.any() else (ours, twins)


def finite_scale(array: Array) -> float:
    return scale_of(array[np.isfinite(array)])


def fraction_of(part: Array, whole: Array) -> float:
    """Of the squared norm. Never 0, so that one can divide by it."""
    if part is whole:
        return 1.0
    own, total = (float(np.square(each, dtype=np.float64).sum()) for each in (part, whole))
    return min(1.0, max(own / total, _LEAST_SCALE)) if 0 < total < math.inf else 1.0
