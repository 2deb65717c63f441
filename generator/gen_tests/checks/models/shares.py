"""Which part of one of the twin's tensors this rank holds."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gen_tests.checks.frameworks.interface import Shard
from gen_tests.checks.numbers.errors import Array


class Share(NamedTuple):
    source: str
    """The twin's first name for the tensor."""
    of: Callable[[Array], Array]
    """Cuts this rank's part from the twin's weight, or from its gradient."""
    part: Hashable
    """Equal on the ranks that hold the same part."""


class MisfitError(ValueError):
    """The tensor is no part of the twin's that is known."""


def digest(array: np.ndarray[Any, Any]) -> bytes:
    return hashlib.sha1(array.tobytes(), usedforsecurity=False).digest()


def share_for(
    name: str,
    source: str,
    whole_shape: tuple[int, ...],
    own_shape: tuple[int, ...],
    shard: Shard | None,
    described: Callable[[str, Any, int, int], Any] | None,
    mp_rank: int,
    mp: int,
) -> Share:
    """First the tensor-parallel cut, as described or even. Then what the tensor itself tells, as under FSDP."""
    # Numbers that tell all positions apart, as a bias of zeros would not.
    probe = np.random.default_rng(0).random(whole_shape, np.float32) if described else None
    if described and (part := described(name, probe, mp_rank, mp)) is not None:
        shape, key = np.shape(part), digest(np.asarray(part))

        def cut(whole: Array) -> Array:
            return np.asarray(described(name, whole.copy(), mp_rank, mp))

        if shard and shape == shard.indices.shape:
            return Share(source, cut, key)
        if shape != own_shape:
            raise MisfitError(f"{name} has the shape {list(own_shape)}, but share returns {list(shape)}")
        return _sharded(Share(source, cut, key), shard)
    if own_shape == whole_shape:
        return _sharded(Share(source, lambda whole: whole, None), shard)
    axis = _split_axis(own_shape, whole_shape, mp)
    if axis is None:
        raise MisfitError(
            f"{name} has the shape {list(own_shape)}, which is not the twin's {list(whole_shape)} cut in mp={mp}; "
            "describe its part with share"
        )
    where = (*[slice(None)] * axis, slice(mp_rank * own_shape[axis], (mp_rank + 1) * own_shape[axis]))
    return _sharded(Share(source, lambda whole: whole[where], (axis, mp_rank)), shard)


def _sharded(share: Share, shard: Shard | None) -> Share:
    if shard is None or shard.indices.size == np.prod(shard.whole_shape):
        return share
    return Share(share.source, lambda whole: share.of(whole).take(shard.indices), (share.part, digest(shard.indices)))


def _split_axis(part: Sequence[int], whole: Sequence[int], parts: int) -> int | None:
    """The axis along which `whole` was cut into equal parts, if that gives `part`."""
    cuts = [axis for axis in range(len(whole)) if whole[axis] % parts == 0 and parts > 1]
    return next(
        (axis for axis in cuts if [*whole[:axis], whole[axis] // parts, *whole[axis + 1 :]] == list(part)), None
    )
