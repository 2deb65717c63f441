"""Follows DataParallel and fleet's hybrid models, so that their replicas can be compared."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Mapping
from typing import Any

import paddle

from gen_tests.calls.entries import Place
from gen_tests.calls.record import Group
from gen_tests.frameworks.paddle.recording.strict.buffers import buffer_of
from gen_tests.frameworks.paddle.recording.worlds import World
from gen_tests.frameworks.patching import require
from gen_tests.strict.recorder import StrictRecorder
from gen_tests.strict.replicas import Replica

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_OF_ONE_RANK = ("no_sync", "expert")


class _Replica(Replica):
    def __init__(self, wrapper: Any, group: Group, place: Place) -> None:
        super().__init__(wrapper, group, place, buffer_of)
        self._layers = wrapper._layers
        self.must_use_the_same = not getattr(wrapper, "find_unused_parameters", True)

    def parameters(self) -> Mapping[str, Any]:
        named = self._layers.named_parameters()
        return {name: each for name, each in named if not any(getattr(each, mark, False) for mark in _OF_ONE_RANK)}

    def is_trainable(self, parameter: Any) -> bool:
        return not parameter.stop_gradient

    def has_gradient(self, parameter: Any) -> bool:
        return parameter._grad_ivar() is not None or getattr(parameter, "main_grad", None) is not None

    def is_told_to_share(self) -> bool:
        return bool(getattr(self.wrapper(), "grad_need_sync", True))


def install(recorder: StrictRecorder, world: World) -> None:
    core, replicas = paddle.base.core, recorder.replicas
    hybrid = paddle.distributed.fleet.meta_parallel.meta_parallel_base.MetaParallelBase
    require(core, "EagerReducer.prepare_for_backward", "eager.run_backward", "eager.Tensor._grad_ivar")

    def following(init: Callable[..., None], group_of: Callable[[Any], Any]) -> Callable[..., None]:
        @functools.wraps(init)
        def wrapper(model: Any, *args: Any, **kwargs: Any) -> None:
            init(model, *args, **kwargs)
            group = world.group_of(getattr(group_of(model), "process_group", None))
            if group and len(group.ranks) > 1:
                replicas.add(_Replica(model, group, recorder.callers.find(sys._getframe())))

        return wrapper

    def prepare_for_backward(reducer: Any, tensors: Any) -> None:
        for replica in replicas:
            if getattr(replica.wrapper(), "_reducer", None) is reducer:
                replica.share()
        stock_prepare(reducer, tensors)

    plain, stock_prepare = paddle.DataParallel, core.EagerReducer.prepare_for_backward
    plain.__init__ = following(plain.__init__, lambda model: model.group)
    hybrid.__init__ = following(hybrid.__init__, lambda model: model._hcg.get_data_parallel_group())
    plain.no_sync = replicas.following_no_sync(plain.no_sync)
    for name in ("set_state_dict", "set_dict", "load_dict"):
        setattr(paddle.nn.Layer, name, replicas.following_a_load(getattr(paddle.nn.Layer, name)))
    core.EagerReducer.prepare_for_backward = prepare_for_backward
    core.eager.run_backward = replicas.following_backward(core.eager.run_backward)
