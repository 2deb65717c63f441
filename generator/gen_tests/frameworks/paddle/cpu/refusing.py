"""Saying what the CPU lacks, in place of a crash or a wrong number. On simulated GPUs that skips the case."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import paddle

from gen_tests.resources import simulated


def lack(what: str) -> NotImplementedError:
    return NotImplementedError(f"{simulated.LACK_PREFIX if simulated.is_on() else 'the CPU lacks '}{what}")


def any_is_distributed(values: Iterable[object]) -> bool:
    return any(
        any_is_distributed(value)
        if isinstance(value, list | tuple)
        else isinstance(value, paddle.Tensor) and value.is_dist()
        for value in values
    )


def for_plain_tensors(stand_in: Callable[..., Any], name: str = "") -> Callable[..., Any]:
    """For one that takes a tensor to be this rank's own data. A distributed tensor has the shape of everyone's."""

    @functools.wraps(stand_in)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if any_is_distributed((*args, *kwargs.values())):
            raise lack(f"{name or stand_in.__name__} on distributed tensors")
        return stand_in(*args, **kwargs)

    return wrapper
