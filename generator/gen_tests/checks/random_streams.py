"""The check of the random streams, and of the model's dropout layers."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
import paddle
from paddle.distributed import fleet
from paddle.distributed.fleet.meta_parallel import get_rng_state_tracker

from gen_tests.checks.comparison import Comparison, require_option
from gen_tests.checks.frameworks.choice import framework_in_use
from gen_tests.checks.frameworks.paddle.tensors import as_array, from_all_ranks
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models.batches import SEED
from gen_tests.checks.numbers.errors import Array, measure, scale_of


def check_random(pair: ModelPair, *, stream: str = "model_parallel_rng", **degrees: int) -> None:
    """The tracker's `stream` is each mp rank's own, the global one is shared, and each `Dropout` uses the right one."""
    require_option(framework_in_use(), "check_random")
    comparison = Comparison(pair, degrees, needs_mp=True).start()
    group = fleet.get_hybrid_communicate_group().get_model_parallel_group()
    require_none = comparison.framework.require_none
    require_none(list(stream_problems(pair, stream, group)))

    calls: list[tuple[str, Array, Array]] = []

    def record(name: str, layer: Any, inputs: Any, output: Any) -> None:
        calls.append((name, as_array(inputs[0]), as_array(output)))

    for name, layer in comparison.model.network.named_sublayers():
        if isinstance(layer, paddle.nn.Dropout) and 0 < layer.p < 1 and layer.training:
            layer.register_forward_post_hook(functools.partial(record, name))
    for step in range(1, pair.steps + 1):
        calls.clear()
        comparison.model.trainer.step(*comparison.own_batch(step))
        if not any(from_all_ranks(bool(calls))):
            raise AssertionError("no paddle.nn.Dropout layer dropped anything; build this check's model with dropout")
        # After one wrong mask, the later layers' inputs no longer say whether they are split.
        require_none(list(mask_problems(from_all_ranks(calls, group), group))[:1], step)


def stream_problems(pair: ModelPair, stream: str, group: Any) -> Iterator[str]:
    tracker = get_rng_state_tracker()

    def outside() -> list[bool]:
        return list(as_array(paddle.nn.functional.dropout(paddle.ones([256]), 0.5)) > 0)

    def inside() -> list[bool]:
        with tracker.rng_state(stream):
            return outside()

    pair.seed(SEED)
    shared, own = [outside(), outside()], [inside(), inside()]
    everyone = from_all_ranks((shared, own), group)
    for rank, (their_shared, their_own) in zip(group.ranks, everyone, strict=True):
        if their_shared != shared:
            yield f"dropout outside the tracker differs from rank {rank}'s; mp ranks must share the global seed"
        if their_own == own and rank != paddle.distributed.get_rank():
            yield f"dropout inside the tracker's {stream!r} equals rank {rank}'s; each mp rank needs a seed of its own"
    if own[0] == shared[0]:
        yield f"the tracker's {stream!r} repeats the global stream; they need different seeds"
    if own[0] == own[1]:
        yield f"the tracker's {stream!r} does not advance"

    pair.seed(SEED)
    if [inside(), outside(), inside(), outside()] != [own[0], shared[0], own[1], shared[1]]:
        yield "the same seed gave other masks when the streams took turns; a seed is ignored, or they share a state"
    saved, first = tracker.get_states_tracker(), inside()
    tracker.set_states_tracker(saved)
    if inside() != first:
        yield f"the tracker's {stream!r} does not replay from its saved state, as recompute needs"


def mask_problems(calls_by_rank: list[list[tuple[str, Array, Array]]], group: Any) -> Iterator[str]:
    """An activation that mp ranks share needs one mask, and one that they split needs a mask each."""
    for calls in zip(*calls_by_rank, strict=True):
        name, own_input, own_output = calls[group.rank]
        for rank, (_, their_input, their_output) in zip(group.ranks, calls, strict=True):
            if their_input.shape != own_input.shape:
                continue
            visible = (own_input != 0) & (their_input != 0)
            is_same_mask = np.array_equal(own_output[visible] == 0, their_output[visible] == 0)
            is_shared = measure(their_input, own_input, scale_of(own_input)).largest < 1e-4
            if is_shared and not is_same_mask:
                yield f"{name} has the same input as on rank {rank}, but another mask; run it outside the tracker"
            if not is_shared and is_same_mask and visible.any():
                yield f"{name} has another input than on rank {rank}, but the same mask; run it inside the tracker"
