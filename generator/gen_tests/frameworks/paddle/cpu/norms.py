"""Fused norms. Paddle's CPU kernels use AVX-512 without asking whether the CPU has it, and die with SIGILL if not."""

from collections.abc import Callable
from typing import Any

import paddle

from gen_tests.frameworks.paddle.cpu.kernels import for_cpu_tensors
from gen_tests.frameworks.paddle.cpu.refusing import lack
from gen_tests.frameworks.patching import require


def fused_rms_norm_quant(
    x: Any,
    bias: Any,
    residual: Any,
    norm_weight: Any,
    norm_bias: Any,
    epsilon: float,
    begin_norm_axis: int,
    quant_scale: float,
    *quant_options: object,
) -> tuple[Any, Any]:
    """The result, and the sum with the residual from which it was made."""
    if quant_scale > 0:
        raise lack("fused_rms_norm with a quantized result")
    if residual is None and bias is not None:
        raise lack("fused_rms_norm with a bias but no residual")

    def widened(tensor: Any) -> Any:
        return tensor.astype("float64" if x.dtype == paddle.float64 else "float32")

    def along_the_norm(vector: Any) -> Any:
        return 0 if vector is None else widened(vector).reshape(x.shape[begin_norm_axis:])

    total = widened(x) if residual is None else widened(x) + widened(residual) + along_the_norm(bias)
    mean_square = total.square().mean(list(range(begin_norm_axis, x.ndim)), keepdim=True)
    out = total * paddle.rsqrt(mean_square + epsilon) * along_the_norm(norm_weight) + along_the_norm(norm_bias)
    return out.astype(x.dtype), None if residual is None else total.astype(x.dtype)


def needing_avx512(name: str) -> Callable[..., Any]:
    stock = getattr(paddle._C_ops, name)

    def kernel(*args: Any) -> Any:
        if not paddle.base.core.supports_avx512f():
            raise lack(f"the kernel {name}, which needs AVX-512")
        return stock(*args)

    return kernel


def install() -> None:
    require(paddle, "base.core.supports_avx512f", "_C_ops.fused_rms_norm_quant", "_C_ops.fused_bias_residual_layernorm")
    paddle._C_ops.fused_rms_norm_quant = for_cpu_tensors(fused_rms_norm_quant, needing_avx512("fused_rms_norm_quant"))
    paddle._C_ops.fused_bias_residual_layernorm = needing_avx512("fused_bias_residual_layernorm")
