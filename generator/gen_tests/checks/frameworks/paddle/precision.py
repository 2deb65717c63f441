"""The precision that a model trains in: Paddle's AMP on an accelerator, and rounding on the CPU, where AMP is off."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any
from unittest import mock

import paddle
from paddle.amp.auto_cast import amp_global_state
from paddle.distributed.utils.nccl_utils import check_nccl_version_for_bf16

from gen_tests.checks.frameworks.interface import Precision
from gen_tests.frameworks.paddle.cpu import rounding

FIRST_CAPABILITY = {"float16": 7, "bfloat16": 8}


@dataclass
class WithoutAmp:
    precision: Precision

    def prepare(self, network: Any, optimizer: Any) -> None:
        pass

    def scaler(self) -> Any:
        return paddle.amp.GradScaler(enable=False)

    def forward(self) -> contextlib.AbstractContextManager[object]:
        return contextlib.nullcontext()


class Amp(WithoutAmp):
    def prepare(self, network: Any, optimizer: Any) -> None:
        paddle.amp.decorate(network, optimizer, level=self.precision.level, dtype=self.precision.dtype)

    def scaler(self) -> Any:
        # Asked for a dynamic scale with bfloat16, the scaler turns itself off.
        scaler = paddle.amp.GradScaler(
            init_loss_scaling=self.precision.loss_scale, use_dynamic_loss_scaling=self.precision.has_dynamic_scale
        )
        # After an overflow Paddle prints float(scale), which NumPy 2.4 refuses for the shape [1].
        scaler._scale = scaler._scale.reshape([])
        return scaler

    def forward(self) -> contextlib.AbstractContextManager[object]:
        level, dtype = self.precision.level, self.precision.dtype
        context: contextlib.AbstractContextManager[object] = paddle.amp.auto_cast(level=level, dtype=dtype)
        return context


class RoundedAmp(Amp):
    """Values stay float32, rounded where AMP would hold them in half precision. So are their gradients."""

    def prepare(self, network: Any, optimizer: Any) -> None:
        if self.precision.level == "O2":  # The weights stand for O2's master weights.
            rounding.round_between_layers(network, lambda: self.precision.dtype)

    def scaler(self) -> Any:
        # Paddle's own scaler has all its kernels on the CPU. Only its constructor refuses.
        on_gpu = SimpleNamespace(_expected_place=SimpleNamespace(is_gpu_place=lambda: True))
        with mock.patch("paddle.amp.grad_scaler._dygraph_tracer", lambda: on_gpu):
            return super().scaler()

    @contextlib.contextmanager
    def forward(self) -> Iterator[None]:
        amp_global_state().amp_dtype = self.precision.dtype  # As auto_cast does; the scaler reads it.
        with contextlib.ExitStack() as patches:
            for owner, name in rounding.half_operators():
                rounded = rounding.in_half(getattr(owner, name), self.precision.dtype)
                patches.enter_context(mock.patch.object(owner, name, rounded))
            yield


def amp_for(precision: Precision) -> WithoutAmp:
    if not precision.level:
        return WithoutAmp(precision)
    return (RoundedAmp if paddle.get_device() == "cpu" else Amp)(precision)


def why_unsupported(dtype: str, device: str) -> str | None:
    if device.startswith("xpu") and dtype == "bfloat16":
        return "bfloat16 is not checked on XPU"
    if device.startswith("gpu") and not paddle.is_compiled_with_rocm():
        major, minor = paddle.device.cuda.get_device_capability()
        if major < FIRST_CAPABILITY[dtype]:
            return f"{dtype} needs compute capability {FIRST_CAPABILITY[dtype]}.0, and this GPU has {major}.{minor}"
        if dtype == "bfloat16" and not check_nccl_version_for_bf16():
            return "bfloat16 needs NCCL 2.10 or later"
    return None
