"""A group's `shutdown` and `restart`, which only NCCL's has. gloo stays connected, but refuses calls in between."""

import functools
from collections.abc import Callable
from typing import Any
from weakref import WeakSet

import paddle

_COMMUNICATING = ("all", "barrier", "broadcast", "gather", "recv", "reduce", "scatter", "send")
_shut_down: WeakSet[Any] = WeakSet()


def refusing(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(group: Any, *args: Any, **kwargs: Any) -> Any:
        if group in _shut_down:
            raise RuntimeError("this process group is shut down; call restart_process_group before using it")
        return method(group, *args, **kwargs)

    return wrapper


@functools.cache
def guard_calls() -> None:
    """Not before the first shutdown, so that other tests do not pay for it."""
    gloo = paddle.base.core.ProcessGroupGloo
    for name in dir(gloo):
        if name.startswith(_COMMUNICATING):
            setattr(gloo, name, refusing(getattr(gloo, name)))


def shutdown(group: Any) -> None:
    guard_calls()
    _shut_down.add(group)


def restart(group: Any) -> None:
    _shut_down.discard(group)


def install() -> None:
    gloo = paddle.base.core.ProcessGroupGloo
    gloo.shutdown, gloo.restart = shutdown, restart
