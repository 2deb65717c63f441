"""The float32 checks: any mix of degrees, sequence parallelism, and gradient clipping."""

from collections import Counter
from typing import Any

import paddle

from gen_tests.checks.comparison import Comparison
from gen_tests.checks.degrees import checked_degrees
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.precision import Precision
from gen_tests.checks.problems import from_all_ranks, require_none
from gen_tests.checks.trainer import Trainer, TwinTrainer, draw_batch


def check_training(pair: ModelPair, **degrees: int) -> None:
    """Losses, gradients and weights equal the twin's at every step, with the degrees `dp`, `mp`, `pp`, `sharding`."""
    comparison = Comparison(pair, checked_degrees(degrees))
    for _ in range(pair.steps):
        comparison.train_and_compare()


def check_sequence_parallel(pair: ModelPair, **degrees: int) -> None:
    """As `check_training`, and some layer with whole weights sees only this rank's share of the activations."""
    layout = checked_degrees(degrees, needs_mp=True)
    comparison = Comparison(pair, layout)
    parallel, twin = count_outputs(comparison.parallel), count_outputs(comparison.twin)
    for _ in range(pair.steps):
        comparison.train_and_compare()
    is_split = any(
        count * layout.mp * layout.replicas == twin[name]
        for name, count in parallel.items()
        if comparison.parameters[name].shape == comparison.twin.parameters[name].shape
    )
    if not any(from_all_ranks(is_split)):
        raise AssertionError(
            "no activation is split along the sequence: every layer with whole weights saw as much as the twin's"
        )


def count_outputs(trainer: Trainer) -> Counter[str]:
    """Keep count of the elements that each layer puts out, under the name of its first parameter."""
    counts: Counter[str] = Counter()
    names = {parameter.name: name for name, parameter in trainer.parameters.items()}

    def count(layer: Any, inputs: Any, output: Any) -> None:
        if paddle.is_tensor(output):
            counts[names[layer.parameters(include_sublayers=False)[0].name]] += int(output.size)

    for layer in trainer.network.sublayers():
        if layer.parameters(include_sublayers=False):
            layer.register_forward_post_hook(count)
    return counts


def check_clip_grad(pair: ModelPair, *, clip_norm: float | None = None, **degrees: int) -> None:
    """As `check_training`, with clipping by global norm active at every step. The default is a tenth of the norm."""
    layout = checked_degrees(degrees)
    if clip_norm is None:
        probe = TwinTrainer(pair, Precision())
        probe.step(*draw_batch(pair, 1))
        clip_norm = probe.unclipped_norm / 10
    comparison = Comparison(pair, layout, clip_norm=clip_norm)
    for _ in range(pair.steps):
        problems = list(comparison.train())
        norm = comparison.twin.unclipped_norm
        if norm <= clip_norm:
            problems.append(f"nothing was clipped: the norm {norm:.3g} is within clip_norm={clip_norm:.3g}; lower it")
        elif comparison.twin.optimizer._grad_clip is None:
            problems.append("nothing was clipped: the optimizer did not take its grad_clip keyword")
        require_none(problems, comparison.step)
