"""The precision that a model trains in: Paddle's AMP on an accelerator, and rounding on the CPU, where AMP is off."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest import mock

import paddle
from paddle.amp.auto_cast import amp_global_state

EPSILON = {"float16": 2.0**-10, "bfloat16": 2.0**-7}

# Where Python reaches the operators that AMP runs in half precision: matrix products and convolution.
HALF_OPERATORS = {
    paddle._C_ops: ("linear", "linear_v2", "matmul", "bmm", "einsum", "conv2d"),
    paddle: ("matmul", "bmm"),
    paddle.Tensor: ("matmul", "bmm", "__matmul__"),
}


class Precision:
    """Plain float32."""

    tolerance = 1e-4

    def prepare(self, network: Any, optimizer: Any) -> None:
        pass

    def scaler(self) -> Any:
        return paddle.amp.GradScaler(enable=False)

    def forward(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()


@dataclass
class Amp(Precision):
    level: str
    dtype: str
    loss_scale: float

    def __post_init__(self) -> None:
        self.tolerance = 10 * EPSILON[self.dtype]

    @property
    def has_dynamic_scale(self) -> bool:
        return self.dtype == "float16"  # Asked for one with bfloat16, the scaler turns itself off.

    def prepare(self, network: Any, optimizer: Any) -> None:
        paddle.amp.decorate(network, optimizer, level=self.level, dtype=self.dtype)

    def scaler(self) -> Any:
        scaler = paddle.amp.GradScaler(
            init_loss_scaling=self.loss_scale, use_dynamic_loss_scaling=self.has_dynamic_scale
        )
        # After an overflow Paddle prints float(scale), which NumPy 2.4 refuses for the shape [1].
        scaler._scale = scaler._scale.reshape([])
        return scaler

    def forward(self) -> contextlib.AbstractContextManager[object]:
        context: contextlib.AbstractContextManager[object] = paddle.amp.auto_cast(level=self.level, dtype=self.dtype)
        return context


class RoundedAmp(Amp):
    """Values stay float32, rounded where AMP would hold them in half precision. So are their gradients."""

    def round(self, value: Any) -> Any:
        def round_one(leaf: Any) -> Any:
            is_float32 = paddle.is_tensor(leaf) and leaf.dtype == paddle.float32
            return leaf.astype(self.dtype).astype("float32") if is_float32 else leaf

        return paddle.utils.map_structure(round_one, value)

    def prepare(self, network: Any, optimizer: Any) -> None:
        if self.level == "O2":  # Everything between layers is half too. The weights stand for O2's master weights.
            for layer in network.sublayers(include_self=True):
                if layer.parameters(include_sublayers=False):
                    layer.register_forward_post_hook(lambda layer, inputs, output: self.round(output))

    def scaler(self) -> Any:
        # Paddle's own scaler has all its kernels on the CPU. Only its constructor refuses.
        on_gpu = SimpleNamespace(_expected_place=SimpleNamespace(is_gpu_place=lambda: True))
        with mock.patch("paddle.amp.grad_scaler._dygraph_tracer", lambda: on_gpu):
            return super().scaler()

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        def rounding(operator: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(operator)
            def rounded(*args: Any, **kwargs: Any) -> Any:
                return self.round(operator(*self.round(args), **self.round(kwargs)))

            return rounded

        amp_global_state().amp_dtype = self.dtype  # As auto_cast does; the scaler reads it.
        with contextlib.ExitStack() as patches:
            for owner, names in HALF_OPERATORS.items():
                for name in names:
                    if hasattr(owner, name):
                        patches.enter_context(mock.patch.object(owner, name, rounding(getattr(owner, name))))
            yield
