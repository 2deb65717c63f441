"""Follows each DistributedDataParallel, so that its replicas can be compared."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import torch

from gen_tests.calls.entries import Place
from gen_tests.calls.record import Group
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.torch.recording import hooks
from gen_tests.frameworks.torch.recording.strict.buffers import buffer_of
from gen_tests.frameworks.torch.recording.worlds import Worlds
from gen_tests.strict.recorder import StrictRecorder
from gen_tests.strict.replicas import Replica

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class _Replica(Replica):
    def __init__(self, wrapper: Any, group: Group, place: Place) -> None:
        super().__init__(wrapper, group, place, buffer_of)
        self._module, self._ignored = wrapper.module, set(getattr(wrapper, "parameters_to_ignore", ()))

    def parameters(self) -> Mapping[str, Any]:
        return {name: each for name, each in self._module.named_parameters() if name not in self._ignored}

    def is_trainable(self, parameter: Any) -> bool:
        return bool(parameter.requires_grad)

    def has_gradient(self, parameter: Any) -> bool:
        return parameter.grad is not None

    def is_told_to_share(self) -> bool:
        return bool(getattr(self.wrapper(), "require_backward_grad_sync", True))


def install(recorder: StrictRecorder, worlds: Worlds) -> None:
    require(torch, "autograd._engine_run_backward", "distributed.Reducer.prepare_for_backward")
    replicas, ddp = recorder.replicas, torch.nn.parallel.DistributedDataParallel

    def following(init: Callable[..., None]) -> Callable[..., None]:
        def wrapper(model: Any, *args: Any, **kwargs: Any) -> None:
            init(model, *args, **kwargs)
            if recorder.membership.world and (backend := worlds.backend(model.process_group, model.device_type)):
                replicas.add(_Replica(model, backend[0], recorder.callers.find(sys._getframe())))

        return wrapper

    def sharing(prepare: Callable[..., None]) -> Callable[..., None]:
        def wrapper(reducer: Any, *args: Any) -> None:
            for replica in replicas:
                if getattr(replica.wrapper(), "reducer", None) is reducer:
                    replica.share()
            prepare(reducer, *args)

        return wrapper

    def watching_the_hook(register: Callable[..., None]) -> Callable[..., None]:
        def wrapper(model: Any, state: object, hook: Any) -> None:
            if (replica := replicas.of(model)) and getattr(model, "_use_python_reducer", False):
                replica.leave_alone("its communication hook is compiled")
            elif replica and callable(hook):
                hook = _watched(hook, replica, recorder)
            register(model, state, hook)

        return wrapper

    hooks.wrap(torch, ddp, "__init__", following)
    hooks.wrap(torch, ddp, "no_sync", replicas.following_no_sync)
    hooks.wrap(torch, torch.nn.Module, "load_state_dict", replicas.following_a_load)
    hooks.wrap(torch, ddp, "register_comm_hook", watching_the_hook)
    hooks.wrap(torch, torch.distributed.Reducer, "prepare_for_backward", sharing)
    hooks.wrap(torch, torch.autograd, "_engine_run_backward", replicas.following_backward)


def _watched(hook: Callable[..., Any], replica: Replica, recorder: StrictRecorder) -> Callable[..., Any]:
    """Local SGD is a hook that makes no call among all the model's ranks."""

    @functools.wraps(hook)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        before = recorder.calls_in(replica.group)
        future = hook(*args, **kwargs)
        if recorder.calls_in(replica.group) == before:
            replica.leave_alone("its communication hook does not share every gradient")
        return future

    return wrapper
