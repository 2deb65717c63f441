"""The mixed-precision check."""

import contextlib
import unittest
from collections.abc import Iterator

import numpy as np
import paddle
from paddle.distributed.utils.nccl_utils import check_nccl_version_for_bf16

from gen_tests.checks.comparison import Comparison
from gen_tests.checks.degrees import checked_degrees
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.precision import EPSILON, Amp, Precision, RoundedAmp
from gen_tests.checks.problems import from_all_ranks, require_none
from gen_tests.checks.trainer import TwinTrainer, draw_batch

FIRST_CAPABILITY = {"float16": 7, "bfloat16": 8}


def check_amp(
    pair: ModelPair, *, level: str = "O1", dtype: str = "float16", loss_scale: float = 1024, **degrees: int
) -> None:
    """As `check_training` under AMP; precision really is reduced, and one rank's overflow skips the step on all."""
    if level not in ("O1", "O2"):
        raise ValueError(f"level must be 'O1' or 'O2', not {level!r}")
    if dtype not in EPSILON:
        raise ValueError(f"dtype must be 'float16' or 'bfloat16', not {dtype!r}")
    layout = checked_degrees(degrees)
    device = paddle.get_device()
    if reason := why_unsupported(dtype, device):
        raise unittest.SkipTest(reason)
    precision = (RoundedAmp if device == "cpu" else Amp)(level, dtype, loss_scale)
    comparison = Comparison(pair, layout, precision)
    train_in_range(comparison, precision)
    require_reduced_precision(comparison, dtype)
    require_none(overflow_on_last_rank(comparison, precision), comparison.step)
    for _ in range(max(1, pair.steps - 1)):  # At least one, to show that training recovers.
        train_in_range(comparison, precision)


def why_unsupported(dtype: str, device: str) -> str | None:
    if device.startswith("xpu") and dtype == "bfloat16":
        return "bfloat16 is not checked on XPU"
    if device.startswith("gpu") and not paddle.is_compiled_with_rocm():
        major, minor = paddle.device.cuda.get_device_capability()
        if major < FIRST_CAPABILITY[dtype]:
            return f"{dtype} needs compute capability {FIRST_CAPABILITY[dtype]}.0, and this GPU has {major}.{minor}"
        if dtype == "bfloat16" and not check_nccl_version_for_bf16():
            return "bfloat16 needs NCCL 2.10 or later"
    return None


def train_in_range(comparison: Comparison, precision: Amp) -> None:
    problems = list(comparison.train())
    if not comparison.twin.gradients:
        problems = [f"the twin overflowed {precision.dtype} at loss_scale={precision.loss_scale:g}; pass a lower one"]
    require_none(problems, comparison.step)


def require_reduced_precision(comparison: Comparison, dtype: str) -> None:
    """The first step's gradients must be further from float32's than float32's own rounding takes them."""
    exact = TwinTrainer(comparison.pair, Precision())
    exact.step(*draw_batch(comparison.pair, 1))
    error = max(comparison.errors(comparison.parallel.gradients, exact.gradients).values(), default=0)
    error, least = max(from_all_ranks(error)), EPSILON[dtype] / 16
    if error < least:
        raise AssertionError(
            f"step 1: precision was not reduced: the gradients are within {error:.1e} of float32's, "
            f"and {dtype} would move them by {least:.1e} or more"
        )


def overflow_on_last_rank(comparison: Comparison, precision: Amp) -> list[str]:
    """Take a step in which one gradient is infinite, on one rank, and return what that step changed."""
    parallel, twin = comparison.parallel, comparison.twin
    last_rank = paddle.distributed.get_world_size() - 1
    trained = [name for name in parallel.parameters if name in twin.gradients]
    # No collective carries a split weight's gradient to the other mp ranks: only the scaler can tell them.
    victims = sorted(trained, key=lambda name: not parallel.parameters[name].is_distributed)[:1]
    overflowing = [twin.parameters[next(iter(twin.gradients))]]
    if paddle.distributed.get_rank() == last_rank:
        overflowing += [parallel.parameters[name] for name in victims]
    weights, scale = parallel.weights(), float(parallel.scaler._scale)
    with infinite_gradients(overflowing):
        comparison.train()
    expected, actual = scale / 2 if precision.has_dynamic_scale else scale, float(parallel.scaler._scale)
    problems = [
        f"rank {last_rank} overflowed, but the step was not skipped: weight {name} changed"
        for name, weight in parallel.weights().items()
        if not np.array_equal(weight, weights[name])
    ]
    if actual != expected:
        problems.append(f"rank {last_rank} overflowed, but the loss scale is {actual:g}, not {expected:g}")
    return problems


@contextlib.contextmanager
def infinite_gradients(parameters: list[paddle.Tensor]) -> Iterator[None]:
    with contextlib.ExitStack() as hooks:
        for parameter in parameters:
            hooks.callback(parameter.register_hook(lambda gradient: paddle.full_like(gradient, float("inf"))).remove)
        yield
