"""The mixed-precision check."""

import unittest

import numpy as np

from gen_tests.checks.comparison import Comparison, require_option
from gen_tests.checks.frameworks.interface import Precision
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.numbers.errors import EPSILON, largest, measure


def check_amp(
    pair: ModelPair, *, level: str = "O1", dtype: str = "float16", loss_scale: float = 1024, **degrees: int
) -> None:
    """As `check_training` under AMP; precision really is reduced, and one rank's overflow skips the step on all."""
    if level not in ("O1", "O2"):
        raise ValueError(f"level must be 'O1' or 'O2', not {level!r}")
    if dtype not in ("float16", "bfloat16"):
        raise ValueError(f"dtype must be 'float16' or 'bfloat16', not {dtype!r}")
    comparison, precision = Comparison(pair, degrees), Precision(dtype, level, loss_scale)
    if level == "O2":
        require_option(comparison.framework, "O2")
    if reason := comparison.framework.why_unsupported(precision):
        raise unittest.SkipTest(reason)
    comparison.start(precision=precision)
    train_in_range(comparison, precision)
    require_reduced_precision(comparison, dtype)
    comparison.framework.require_none(overflow_on_one_rank(comparison, precision), comparison.step)
    for _ in range(max(1, pair.steps - 1)):  # At least one, to show that training recovers.
        train_in_range(comparison, precision)


def train_in_range(comparison: Comparison, precision: Precision) -> None:
    comparison.train()
    overflow = f"the twin overflowed {precision.dtype} at loss_scale={precision.loss_scale:g}; pass a lower one"
    comparison.compare([] if comparison.twin.model.snapshot.gradients else [overflow])


def require_reduced_precision(comparison: Comparison, dtype: str) -> None:
    """The first step's gradients must be further from float32's than float32's own rounding takes them."""
    exact, shares = comparison.first_step_in_float32().gradients, comparison.parallel.shares
    least_scale = max(map(largest, exact.values())) / 100  # Some gradients are zero but for rounding.
    errors = [0.0]
    for name, gradient in comparison.model.snapshot.gradients.items():
        if shares[name].source in exact:
            part = shares[name].of(exact[shares[name].source])
            errors.append(measure(gradient, part, max(largest(part), least_scale)).largest)
    error, least = max(comparison.framework.gather(max(errors))), EPSILON[dtype] / 16
    if error < least:
        raise AssertionError(
            f"step 1: precision was not reduced: the gradients are within {error:.1e} of float32's, "
            f"and {dtype} would move them by {least:.1e} or more"
        )


def overflow_on_one_rank(comparison: Comparison, precision: Precision) -> list[str]:
    """Take a step in which a gradient is infinite, on one rank, and return what that step changed."""
    model, last_rank = comparison.model, comparison.last_rank_with_loss
    weights, scale = model.snapshot.weights, model.trainer.loss_scale()
    comparison.train_with_overflow()
    expected, actual = scale / 2 if precision.has_dynamic_scale else scale, model.trainer.loss_scale()
    problems = [
        f"rank {last_rank} overflowed, but the step was not skipped: weight {name} changed"
        for name, weight in model.snapshot.weights.items()
        if not np.array_equal(weight, weights[name])
    ]
    if actual != expected:
        problems.append(f"rank {last_rank} overflowed, but the loss scale is {actual:g}, not {expected:g}")
    return problems
