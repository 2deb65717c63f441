"""Calling a case's own function, and refusing to take for a pass a call that ran nothing."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import AsyncGeneratorType, CoroutineType, GeneratorType

from gen_tests.rank.cases import progress
from gen_tests.rank.guards.watcher import Watcher

# unittest and pytest leave this file's frames out of tracebacks.
__unittest = __tracebackhide__ = True

_is_inside = False


def observed(function: Callable[..., object], may_be_awaited: bool = False) -> Callable[..., object]:
    """`may_be_awaited` leaves a returned coroutine to the runner."""
    if _is_inside:
        return function
    name = getattr(function, "__name__", "the test")

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        global _is_inside
        watcher = Watcher(function)
        _is_inside = True
        try:
            with watcher:
                result = function(*arguments, **keywords)
        finally:
            _is_inside = False
        if isinstance(result, CoroutineType) and not may_be_awaited:
            result.close()
            raise AssertionError(
                f"{name} was never awaited, so it did not run; derive its class from unittest.IsolatedAsyncioTestCase"
            )
        if isinstance(result, GeneratorType | AsyncGeneratorType):
            raise AssertionError(f"{name} returned a generator, so it did not run; a test must not yield")
        progress.checked_nothing(watcher.guard, watcher.left_it_to_workers)
        return result

    return call
