"""Putting a function of ours in PyTorch's way."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
Kernel = Callable[..., Any]

# The methods of a process group, or of a backend, that communicate.
_COMMUNICATING = ("all", "barrier", "broadcast", "gather", "monitored_barrier", "recv", "reduce", "scatter", "send")


def communicating_methods(kind: type) -> list[str]:
    return [name for name in vars(kind) if name.lstrip("_").startswith(_COMMUNICATING) and name != "allocate_tensor"]


def wrap(torch: Any, owner: Any, name: str, wrapping: Callable[[Any], Callable[..., Any]]) -> None:
    stock = getattr(owner, name)
    setattr(owner, name, hidden_from_the_compiler(torch, functools.wraps(stock)(wrapping(stock))))


def hidden_from_the_compiler(torch: Any, function: _Function) -> _Function:
    """It must run the function as it would native code. `torch.compiler.disable` takes seconds to import."""
    function._torchdynamo_disable = True  # type: ignore[attr-defined]
    with contextlib.suppress(AttributeError):  # These are private, and older releases lack them.
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


class Kernels:
    """Ours run at BackendSelect: after modes, subclasses and autograd, and just before the backend's own."""

    def __init__(self, torch: Any, namespace: str) -> None:
        self._torch, self._namespace = torch, namespace
        self.key = torch._C.DispatchKey.BackendSelect
        self._library = torch.library.Library(namespace, "IMPL")  # The kernels last as long as it does.

    def operator(self, name: str) -> Any:
        """Raises AttributeError unless a kernel of ours can take its place there, and hand the call on."""
        operator = getattr(getattr(self._torch.ops, self._namespace), name).default
        if operator.has_kernel_for_dispatch_key(self.key):
            raise AttributeError(f"{operator} has a kernel of its own at BackendSelect")
        if "with_keyset" not in self._library.impl.__code__.co_varnames or not operator._handle.redispatch_boxed:
            raise AttributeError("its kernels cannot redispatch")
        return operator

    def add(self, name: str, kernel: Kernel) -> None:
        self._library.impl(name, hidden_from_the_compiler(self._torch, kernel), self.key.name, with_keyset=True)
