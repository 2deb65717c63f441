"""The float32 checks: any mix of degrees, sequence parallelism, and gradient clipping."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from gen_tests.checks.comparison import Comparison, require_option
from gen_tests.checks.layers.trace import OUTPUT, Trace
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models.trained import Trained


def check_training(pair: ModelPair, **degrees: int) -> None:
    """Losses, gradients, weights and buffers equal the twin's, with the degrees `dp`, `mp`, `pp` and `sharding`."""
    comparison = Comparison(pair, degrees).start()
    for _ in range(pair.steps):
        comparison.train_and_compare()


def check_sequence_parallel(pair: ModelPair, **degrees: int) -> None:
    """As `check_training`, and some layer with whole weights sees only this rank's share of the activations."""
    comparison = Comparison(pair, degrees, needs_mp=True).start()
    with Trace(comparison.twin.model) as twins_trace:
        comparison.train()
    comparison.compare()
    ours, twins = _count_outputs(comparison.model, comparison.trace), _count_outputs(comparison.twin.model, twins_trace)
    for _ in range(pair.steps - 1):
        comparison.train_and_compare()
    parts = comparison.degrees.mp * comparison.degrees.replicas
    is_split = any(
        ours[name] * parts == twins[share.source]
        for name, share in comparison.parallel.shares.items()
        if name in ours and share.source not in comparison.parallel.split_among_mp
    )
    if not any(comparison.framework.gather(is_split)):
        raise AssertionError(
            "no activation is split along the sequence: every layer with whole weights saw as much as the twin's"
        )


def _count_outputs(model: Trained, trace: Trace) -> Counter[str]:
    """The elements that each layer has put out, under the twin's name for its first parameter."""
    firsts = {
        own.rpartition(".")[0]: name
        for own, name in reversed(list(model.names.items()))
        if name in model.snapshot.weights
    }
    counts: Counter[str] = Counter()
    for each in trace.sightings:
        if each.side == OUTPUT and each.call.layer in firsts and not each.call.is_recomputation:
            counts[firsts[each.call.layer]] += math.prod(each.value.shape)
    return counts


def check_clip_grad(
    pair: ModelPair,
    *,
    clip_norm: float | None = None,
    clip: Callable[[list[Any], float], object] | None = None,
    **degrees: int,
) -> None:
    """As `check_training`, with clipping by global norm active at every step. The default is a tenth of the norm.

    In PyTorch, `clip(parameters, clip_norm)` is how the parallel model clips.
    """
    comparison = Comparison(pair, degrees)
    if clip:
        require_option(comparison.framework, "clip")
    if clip_norm is None:
        gradients = comparison.first_step_in_float32().gradients.values()
        clip_norm = math.hypot(*(float(np.linalg.norm(each)) for each in gradients)) / 10
    comparison.start(clip_norm=clip_norm, clip=clip)
    for _ in range(pair.steps):
        comparison.train()
        twin, problems = comparison.twin.model.trainer, []
        if twin.unclipped_norm <= clip_norm:
            problems.append(
                f"nothing was clipped: the norm {twin.unclipped_norm:.3g} is within clip_norm={clip_norm:.3g}; lower it"
            )
        elif not twin.takes_clipping:
            problems.append("nothing was clipped: the optimizer did not take its grad_clip keyword")
        comparison.compare(problems)
