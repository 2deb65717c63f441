"""A step's batch, and a replica's rows of it."""

from typing import Any

import numpy as np

from gen_tests.checks.frameworks.interface import Framework
from gen_tests.checks.model_pair import ModelPair

SEED = 2024


def draw_batch(framework: Framework, pair: ModelPair, step: int) -> tuple[Any, Any]:
    """The same on every rank, with arrays made into tensors."""
    batch = pair.batch(np.random.default_rng([SEED, step]))
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        raise TypeError("batch must return two things, (inputs, labels)")
    inputs, labels = framework.map_leaves(framework.as_input, batch)
    return inputs, labels


def rows_of_a_micro_batch(framework: Framework, pair: ModelPair, replicas: int, micro_batches: int) -> int:
    leaves = framework.leaves(pair.batch(np.random.default_rng([SEED, 1])))
    sizes = {each.shape[0] for each in map(framework.as_input, leaves) if framework.is_tensor(each) and each.ndim}
    if len(sizes) != 1:
        raise ValueError(f"the batch is cut along the first axis, where its tensors need one size, not {sorted(sizes)}")
    size, parts = int(sizes.pop()), replicas * micro_batches
    if size % parts:
        raise ValueError(
            f"a batch of {size} does not divide into {replicas} replicas "
            f"x {micro_batches} micro-batches; draw a multiple of {parts}"
        )
    return size // parts


def rows_of_replica(framework: Framework, batch: tuple[Any, Any], replica: int, replicas: int) -> tuple[Any, Any]:
    def rows(leaf: Any) -> Any:
        if replicas == 1 or not framework.is_tensor(leaf) or not leaf.ndim:
            return leaf
        size = leaf.shape[0] // replicas
        return leaf[replica * size : (replica + 1) * size].clone()

    inputs, labels = framework.map_leaves(rows, batch)
    return inputs, labels
