"""Tensor-parallel kernels whose CPU versions are missing, or only raise. Names and arguments are Paddle's."""

from collections.abc import Callable
from typing import Any

import paddle
from paddle.distributed import ReduceOp, get_group

from gen_tests.frameworks.paddle.cpu.refusing import for_plain_tensors


def c_identity(x: Any, *ring: object) -> Any:
    """Fleet adds the all-reduce of the backward pass itself."""
    return x.clone()


@for_plain_tensors
def c_split(x: Any, rank: int, nranks: int, *ring: object) -> Any:
    return paddle.split(x, nranks, axis=-1)[rank].clone().contiguous()


@for_plain_tensors
def c_concat(x: Any, rank: int, nranks: int, ring_id: int, *streams: object) -> Any:
    pieces: list[Any] = []
    paddle.distributed.all_gather(pieces, x.detach().contiguous(), group=get_group(ring_id))
    pieces[rank] = x  # Through this piece, the rank's own share of the gradient flows back.
    return paddle.concat(pieces, axis=-1)


class SplitCrossEntropy(paddle.autograd.PyLayer):  # type: ignore[misc]
    """Cross entropy over classes that are dealt out to the ranks in runs. `own` is this rank's, of `classes`."""

    @staticmethod
    def forward(
        ctx: Any, logits: Any, label: Any, ignore_index: int, group: Any, own: range, classes: int
    ) -> tuple[Any, Any]:
        def over_ranks(value: Any, op: Any = ReduceOp.SUM) -> Any:
            if group:
                paddle.distributed.all_reduce(value, op, group)
            return value

        label = label.astype("int64")
        counted = label != ignore_index
        if (counted & ((label < 0) | (label >= classes))).any():
            raise ValueError(f"a label is neither {ignore_index} nor one of the {classes} classes")
        counted = counted.astype("float64")
        is_target = (label == paddle.arange(own.start, own.stop)).astype("float64")
        shifted = logits.astype("float64")
        shifted = shifted - over_ranks(shifted.max(-1, keepdim=True), ReduceOp.MAX)
        total = over_ranks(shifted.exp().sum(-1, keepdim=True))
        # Not a product: a masked class has the logit -inf.
        target = over_ranks(paddle.where(is_target > 0, shifted, paddle.zeros_like(shifted)).sum(-1, keepdim=True))
        softmax = shifted.exp() / total
        ctx.slope = (softmax - is_target) * counted
        return softmax.astype(logits.dtype), ((total.log() - target) * counted).astype(logits.dtype)

    @staticmethod
    def backward(ctx: Any, softmax_grad: Any, loss_grad: Any) -> tuple[Any, None]:
        return (ctx.slope * loss_grad.astype("float64")).astype(loss_grad.dtype), None


@for_plain_tensors
def c_softmax_with_cross_entropy(
    logits: Any, label: Any, ignore_index: int, ring_id: int, rank: int, nranks: int
) -> Any:
    width = logits.shape[-1]
    own = range(rank * width, (rank + 1) * width)
    return SplitCrossEntropy.apply(logits, label, ignore_index, get_group(ring_id), own, width * nranks)


def fused_linear_param_grad_add(
    x: Any, dout: Any, dweight: Any, dbias: Any, multi_precision: bool, has_bias: bool
) -> tuple[Any, Any]:
    """A linear layer's weight and bias gradients, added in place to those so far."""
    is_half = dout.dtype in (paddle.float16, paddle.bfloat16)
    dtype = "float32" if is_half and multi_precision else dout.dtype
    x, dout = (each.reshape([-1, each.shape[-1]]).astype("float32" if is_half else dtype) for each in (x, dout))

    def add(so_far: Any, gradient: Any) -> Any:
        if so_far is None:
            return gradient.astype(dtype)
        total = (so_far.astype(gradient.dtype) + gradient).astype(so_far.dtype)
        if not so_far.is_dist():
            return paddle.assign(total, so_far)
        # assign would write each rank's part of the total, and leave the placements that the parts had before.
        total = paddle.distributed.reshard(total, so_far.process_mesh, so_far.placements)
        if so_far._is_initialized():
            paddle.assign(total._local_value(), so_far._local_value())
        return so_far

    return add(dweight, paddle.matmul(x, dout, transpose_x=True)), add(dbias, dout.sum(0)) if has_bias else None


def for_cpu_tensors(kernel: Callable[..., Any], stock: Callable[..., Any]) -> Callable[..., Any]:
    def dispatch(x: Any, *args: Any) -> Any:
        # On a rank outside its mesh, a distributed tensor has no place.
        is_on_cpu = paddle.in_dynamic_mode() and (x.is_dist() or x.place.is_cpu_place())
        return (kernel if is_on_cpu else stock)(x, *args)

    return dispatch


def install() -> None:
    for kernel in (c_identity, c_split, c_concat, c_softmax_with_cross_entropy, fused_linear_param_grad_add):
        name = kernel.__name__
        setattr(paddle._C_ops, name, for_cpu_tensors(kernel, getattr(paddle._C_ops, name, kernel)))
    # A column-parallel layer with mp_async_allreduce calls it by its older name.
    paddle._legacy_C_ops.c_identity = for_cpu_tensors(c_identity, paddle._legacy_C_ops.c_identity)
