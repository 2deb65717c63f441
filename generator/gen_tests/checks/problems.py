"""Measure differences, and fail on all ranks together so that none is left waiting in a collective."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import paddle
from numpy.typing import NDArray

from gen_tests.base.wording import and_more

Array = NDArray[np.float64]

PROBLEMS_SHOWN = 8


def as_array(tensor: Any) -> Array:
    """A copy, by way of a cast: `.numpy()` of a bfloat16 tensor is its bit pattern."""
    return np.array(tensor.detach().astype("float64").numpy())


def largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0))


def relative_error(actual: Array, expected: Array, least_scale: float = 0) -> float:
    """The largest difference over the largest expected element; NaN if either side is not finite."""
    if not (np.isfinite(actual).all() and np.isfinite(expected).all()):
        return float("nan")
    return largest(actual - expected) / max(largest(expected), least_scale, 1e-30)


def from_all_ranks(value: Any, group: Any = None) -> list[Any]:
    values: list[Any] = []
    paddle.distributed.all_gather_object(values, value, group)
    return values


def require_none(problems: Iterable[str], step: int | None = None, error: type[Exception] = AssertionError) -> None:
    """Raise on every rank if any rank has a problem. Each rank's first problems come first."""
    when = "" if step is None else f"step {step}, "
    found = sorted(
        (order, rank, problem)
        for rank, theirs in enumerate(from_all_ranks(list(problems)))
        for order, problem in enumerate(theirs)
    )
    lines = [f"{when}rank {rank}: {problem}" for _, rank, problem in found[:PROBLEMS_SHOWN]]
    lines += and_more(len(found), PROBLEMS_SHOWN)
    if lines:
        raise error("\n".join(lines))
