"""PyTorch's process groups: gloo stands in for NCCL on the CPU, and the supervisor hears of each world."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from gen_tests.frameworks.torch.variables import ON_CPU
from gen_tests.own_ranks import member
from gen_tests.protocol import recorder

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_BACKEND_POSITIONS = {"init_process_group": 0, "new_group": 2}
_INIT_PARAMETERS = ("backend", "init_method", "timeout", "world_size", "rank", "store")
WITHOUT_PEERS = ("fake", "threaded")  # the backends of PyTorch's own tests


def install(is_lost_peer: Callable[[str], bool]) -> None:
    distributed: Any = sys.modules["torch.distributed"]
    c10d = distributed.distributed_c10d
    c10d.init_process_group = _reporting_the_world(c10d.init_process_group, c10d, is_lost_peer)
    for name, position in _BACKEND_POSITIONS.items():
        function = _with_gloo_on_the_cpu(getattr(c10d, name), position)
        setattr(c10d, name, function)
        setattr(distributed, name, function)
    # It has taken the functions by name, and forms the world if the test has not.
    device_mesh = sys.modules.get("torch.distributed.device_mesh")
    for name in _BACKEND_POSITIONS:
        if hasattr(device_mesh, name):
            setattr(device_mesh, name, getattr(c10d, name))


def _reporting_the_world(
    init: Callable[..., None], c10d: Any, is_lost_peer: Callable[[str], bool]
) -> Callable[..., None]:
    def join(address: str, size: int, rank: int) -> None:
        member.join(member.World("torch", address, size, is_lost_peer, lambda: not c10d.is_initialized()), rank)

    @functools.wraps(init)
    def init_process_group(*args: Any, **kwargs: Any) -> None:
        given = dict(zip(_INIT_PARAMETERS, args, strict=False), **kwargs)
        has_peers = str(given.get("backend")).lower() not in WITHOUT_PEERS and not c10d.is_initialized()
        address, size, rank = _address_in(given), _number(given, "world_size"), _number(given, "rank")
        member.leave_if_over()
        if has_peers and 0 <= rank < size:
            join(address, size, rank)  # now, since it may never get past the rendezvous
        init(*args, **kwargs)
        recorder.world("torch", c10d.get_world_size())
        if has_peers:
            join(address, c10d.get_world_size(), c10d.get_rank())

    return init_process_group


def _address_in(given: dict[str, Any]) -> str:
    if given.get("store") is not None:
        return address_of(given["store"]) or ""
    url = str(given.get("init_method") or "env://").partition("?")[0]
    return os.environ.get("MASTER_PORT", "") if url == "env://" else url


def address_of(store: Any) -> str | None:
    """None for a store that no other process can reach."""
    while hasattr(store, "underlying_store"):
        store = store.underlying_store
    if hasattr(store, "port"):
        return f"torch:{store.port}"
    return f"torch:{os.path.abspath(store.path)}" if hasattr(store, "path") else None


def _number(given: dict[str, Any], name: str) -> int:
    """From the call, or else from the variable of that name; -1 if it is in neither."""
    if isinstance(value := given.get(name), int) and value >= 0:
        return value
    text = os.environ.get(name.upper(), "")
    return int(text) if text.isdecimal() else -1


def _with_gloo_on_the_cpu(function: Callable[..., Any], position: int) -> Callable[..., Any]:
    @functools.wraps(function)
    def choosing(*args: Any, **kwargs: Any) -> Any:
        if len(args) > position:
            args = (*args[:position], _available(args[position]), *args[position + 1 :])
        elif "backend" in kwargs:
            kwargs["backend"] = _available(kwargs["backend"])
        return function(*args, **kwargs)

    return choosing


def _available(backend: object) -> object:
    """A backend is a name, or one for each kind of device, as in cpu:gloo,cuda:nccl."""
    if ON_CPU not in os.environ or not isinstance(backend, str) or "nccl" not in backend.lower():
        return backend
    recorder.note("gloo in place of nccl")
    return "gloo"
