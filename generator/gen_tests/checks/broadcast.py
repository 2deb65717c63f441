"""The check that the first tensor-parallel rank's inputs reach the others."""

import pickle
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import paddle
from paddle.distributed import fleet

from gen_tests.checks.comparison import Comparison, require_option
from gen_tests.checks.frameworks.choice import framework_in_use
from gen_tests.checks.model_pair import ModelPair

map_leaves = paddle.utils.map_structure


def broadcast_objects(inputs: Any) -> Any:
    """Send all but the tensors. Fleet's model wrapper sends those; it sends objects too, but drops what arrives."""
    groups = fleet.get_hybrid_communicate_group()
    objects = [None if paddle.is_tensor(leaf) else leaf for leaf in paddle.utils.flatten(inputs)]
    paddle.distributed.broadcast_object_list(
        objects, groups.get_model_parallel_group_src_rank(), groups.get_model_parallel_group()
    )
    sent = paddle.utils.pack_sequence_as(inputs, objects)
    return map_leaves(lambda own, theirs: own if paddle.is_tensor(own) else theirs, inputs, sent)


def check_broadcast(pair: ModelPair, *, broadcast: Callable[[Any], Any] = broadcast_objects, **degrees: int) -> None:
    """As `check_training`, but only the first mp rank has the inputs; `broadcast` and fleet must hand them on."""
    require_option(framework_in_use(), "check_broadcast")
    if degrees.get("pp", 1) != 1:
        raise ValueError("fleet does not broadcast a pipeline's inputs; check the model with pp=1")
    comparison = Comparison(pair, degrees, needs_mp=True).start()
    network, is_source = comparison.model.network, comparison.position.mp_rank == 0
    forward = network.forward

    def checked_forward(*args: Any, **kwargs: Any) -> Any:
        expected, _ = comparison.own_batch(comparison.step)
        seen = kwargs if isinstance(expected, dict) else args if isinstance(expected, tuple) else args[0]
        comparison.framework.require_none(undelivered("inputs", seen, expected), comparison.step)
        return forward(*args, **kwargs)

    with mock.patch.object(network, "forward", checked_forward):
        for _ in range(pair.steps):
            comparison.train(lambda inputs: broadcast(inputs if is_source else map_leaves(spoil, inputs)))
            comparison.compare()


def spoil(leaf: Any) -> Any:
    """Something of the same kind that differs everywhere."""
    return (leaf.astype("float64") == 0).astype(leaf.dtype) if paddle.is_tensor(leaf) else "not sent"


def undelivered(path: str, seen: Any, expected: Any) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(seen, dict) and seen.keys() == expected.keys():
        for key in expected:
            yield from undelivered(f"{path}[{key!r}]", seen[key], expected[key])
    elif isinstance(expected, list | tuple) and isinstance(seen, list | tuple) and len(seen) == len(expected):
        for index, both in enumerate(zip(seen, expected, strict=True)):
            yield from undelivered(f"{path}[{index}]", *both)
    elif paddle.is_tensor(expected):
        if not (paddle.is_tensor(seen) and np.array_equal(seen.numpy(), expected.numpy(), equal_nan=True)):
            yield f"the tensor {path} did not arrive from the first mp rank"
    elif not is_same_object(seen, expected):
        yield f"the object {path} did not arrive from the first mp rank: {seen!r:.60} is not {expected!r:.60}"


def is_same_object(seen: Any, expected: Any) -> bool:
    """Equal, or pickled alike: many classes define no equality."""
    return (seen == expected) is True or pickle.dumps(seen) == pickle.dumps(pickle.loads(pickle.dumps(expected)))
