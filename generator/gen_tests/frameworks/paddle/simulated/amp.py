"""AMP has its effect by rounding. Paddle's own auto_cast, decorate and scaler run, and hold the state."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import paddle

from gen_tests.frameworks.paddle.cpu import rounding

AmpLevel = paddle.base.core.AmpLevel
# `paddle.amp.auto_cast` names the function, which hides the module.
auto_cast: Any = importlib.import_module("paddle.amp.auto_cast")
cast_weights = auto_cast.amp_initialize


class OnGpu:
    """Paddle's tracer, as its AMP code must see it not to turn itself off. Plain tensors are still never cast."""

    def __init__(self) -> None:
        # Taken now, since the code inside an auto_cast may switch to a static graph, which has none.
        vars(self)["_tracer"] = paddle.base.framework._dygraph_tracer()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tracer, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._tracer, name, value)

    @property
    def _expected_place(self) -> "OnGpu":
        return self

    def is_gpu_place(self) -> bool:
        return True

    def is_xpu_place(self) -> bool:
        return False

    is_custom_place = is_xpu_place


def half_dtype(operator: str = "") -> str | None:
    """The dtype that an enclosing auto_cast gives the operator, or None if it stays as it is."""
    tracer = paddle.base.framework._dygraph_tracer()
    if not paddle.in_dynamic_mode() or tracer._amp_level == AmpLevel.O0:
        return None
    _, black_list = tracer._get_amp_op_list()
    return None if operator in black_list else str(tracer._amp_dtype)


def under_auto_cast(operator: Callable[..., Any], amp_name: str) -> Callable[..., Any]:
    @functools.wraps(operator)
    def rounded(*args: Any, **kwargs: Any) -> Any:
        dtype = half_dtype(amp_name)
        if not dtype:
            return operator(*args, **kwargs)
        # Paddle does cast a distributed tensor, wherever it lies, and would then find no kernel.
        tracer = paddle.base.framework._dygraph_tracer()
        level, tracer._amp_level = tracer._amp_level, AmpLevel.O0
        try:
            return rounding.in_half(operator, dtype)(*args, **kwargs)
        finally:
            tracer._amp_level = level

    return rounded


def initialize(models: list[Any], dtype: str, excluded_layers: object) -> list[Any]:
    """In place of O2's cast of the weights, for which the CPU has few kernels. They stand for the master weights."""
    if not paddle.in_dynamic_mode():
        return list(cast_weights(models, dtype, excluded_layers))
    auto_cast.set_excluded_layers(models, excluded_layers)
    for model in models:
        rounding.round_between_layers(model, half_dtype)
        for layer in model.sublayers(include_self=True):
            if not auto_cast.need_keep_fp32(layer, dtype):
                for weight in layer.parameters(include_sublayers=False):
                    round_weight(weight, dtype)
    return models


def round_weight(weight: Any, dtype: str) -> None:
    """A master weight starts from the half one, so small updates take as long to show as on a GPU."""
    weight.is_own_master = True
    if weight._is_initialized():
        weight.set_value(rounding.round_to(dtype, weight.detach()))


def with_master_weights(state_dict: Callable[[Any], dict[str, Any]]) -> Callable[[Any], dict[str, Any]]:
    """An optimizer's state has the master weights, and a checkpoint needs them."""

    @functools.wraps(state_dict)
    def whole_state(optimizer: Any) -> dict[str, Any]:
        state = state_dict(optimizer)
        weights = optimizer._parameter_list or [] if getattr(optimizer, "_multi_precision", False) else []
        if masters := {weight.name: weight for weight in weights if hasattr(weight, "is_own_master")}:
            state.setdefault("master_weights", masters)
        return state

    return whole_state


def install() -> None:
    auto_cast._dygraph_tracer = paddle.amp.grad_scaler._dygraph_tracer = OnGpu
    auto_cast.amp_initialize = initialize
    paddle.optimizer.Optimizer.state_dict = with_master_weights(paddle.optimizer.Optimizer.state_dict)
    for owner, name in rounding.half_operators():
        setattr(owner, name, under_auto_cast(getattr(owner, name), rounding.NAME_IN_AMP_LISTS.get(name, name)))
