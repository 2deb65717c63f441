"""The process-group methods that gloo lacks or gets wrong, built from its all_reduce and all_gather."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import paddle

from gen_tests.frameworks.paddle.cpu.memory import memory, part, write
from gen_tests.frameworks.paddle.cpu.refusing import for_plain_tensors

Op = paddle.base.core.ReduceOp
Stock = paddle.base.core.ProcessGroup  # The patches go on its subclass, so Paddle's own methods stay within reach.


def reduce_with(run: Callable[[Any, Any], Any], group: Any, tensor: Any, op: Any) -> Any:
    """gloo has no AVG, and its float16 arithmetic returns inf: reduce those in float32."""
    if op != Op.AVG and tensor.dtype != paddle.float16:
        return run(tensor, op)
    is_half = tensor.dtype in (paddle.float16, paddle.bfloat16)
    total = tensor.detach().astype("float32") if is_half else tensor.detach().clone()
    task = run(total, Op.SUM if op == Op.AVG else op)
    if op == Op.AVG:
        total = total / group.size()
    write(memory(tensor), memory(total.astype(tensor.dtype)))
    return task


def all_reduce(group: Any, tensor: Any, op: Any = Op.SUM, sync_op: bool = True) -> Any:
    return reduce_with(lambda data, how: Stock.all_reduce(group, data, how, sync_op), group, tensor, op)


def reduce(group: Any, tensor: Any, dst: int, op: Any = Op.SUM, sync_op: bool = True) -> Any:
    def run(data: Any, how: Any) -> Any:
        return Stock.reduce(group, data, dst, how, sync_op)

    # gloo leaves partial sums in the other ranks' tensors, which NCCL does not touch.
    return reduce_with(run, group, tensor if group.rank() == dst else tensor.detach().clone(), op)


def reduce_scatter_tensor(group: Any, out: Any, tensor: Any, op: Any, sync_op: bool = True) -> Any:
    total = tensor.detach().clone().contiguous()
    task = all_reduce(group, total, op)
    write(memory(out), part(total, group.size(), group.rank()))
    return task


def reduce_scatter(group: Any, out: Any, tensors: Sequence[Any], op: Any, sync_op: bool = True) -> Any:
    return reduce_scatter_tensor(group, out, paddle.stack([tensor.detach() for tensor in tensors]), op)


def exchange(group: Any, outputs: Sequence[Any], inputs: Sequence[Any]) -> Any:
    """Fill outputs[r] with rank r's inputs[this rank]. The pieces are bytes, of any lengths."""
    if not len(outputs) == len(inputs) == group.size():
        raise ValueError(f"all_to_all needs one input and one output for each of the {group.size()} ranks")
    lengths = paddle.empty([group.size(), group.size()], "int64")
    group.all_gather_into_tensor(lengths, paddle.to_tensor([piece.size for piece in inputs], "int64"), True)
    lengths = lengths.numpy().reshape(group.size(), -1)
    longest = max(1, int(lengths.max()))
    padded = paddle.to_tensor(np.stack([np.pad(piece, (0, longest - piece.size)) for piece in inputs]))
    gathered = paddle.empty([group.size(), *padded.shape], "uint8")
    task = group.all_gather_into_tensor(gathered, padded, True)
    mine = memory(gathered).reshape(group.size(), group.size(), longest)[:, group.rank()]
    for output, piece, length in zip(outputs, mine, lengths[:, group.rank()], strict=True):
        write(output, piece[:length])
    return task


def all_to_all(group: Any, outs: Sequence[Any], tensors: Sequence[Any], sync_op: bool = True) -> Any:
    return exchange(group, [memory(out) for out in outs], [memory(tensor) for tensor in tensors])


def all_to_all_single(
    group: Any, out: Any, tensor: Any, out_sizes: Sequence[int], in_sizes: Sequence[int], sync_op: bool = True
) -> Any:
    def pieces(whole: Any, rows: Sequence[int]) -> list[Any]:
        if not rows:
            return [part(whole, group.size(), rank) for rank in range(group.size())]
        if sum(rows) != whole.shape[0]:
            raise ValueError(f"the split sizes {list(rows)} do not add up to the tensor's {whole.shape[0]} rows")
        data = memory(whole)
        return np.split(data, np.cumsum(rows[:-1]) * (data.size // max(1, whole.shape[0])))

    return exchange(group, pieces(out, out_sizes), pieces(tensor, in_sizes))


def all_to_all_tensor(group: Any, out: Any, tensor: Any, sync_op: bool = True) -> Any:
    return all_to_all_single(group, out, tensor, [], [])


def all_gather_partial(group: Any, out: Any, tensor: Any, parts: int, index: int) -> Any:
    """gloo ignores which part it is asked for. Pipelines use this when they are also tensor parallel."""
    mine = paddle.to_tensor(part(tensor, parts, index))
    gathered = paddle.empty([mine.size * group.size()], "uint8")
    task = group.all_gather_into_tensor(gathered, mine, True)
    write(memory(out), memory(gathered))
    return task


def broadcast_noting(note: Callable[[str], None]) -> Callable[..., Any]:
    """A pipeline broadcasts a float64 loss into float16. NCCL does not check; gloo aborts the process."""
    floats = (paddle.float16, paddle.bfloat16, paddle.float32, paddle.float64)

    def broadcast(group: Any, tensor: Any, src: int, sync_op: bool = True) -> Any:
        if tensor.size != 1 or tensor.dtype not in floats:
            return Stock.broadcast(group, tensor, src, sync_op)
        own_kind = floats.index(tensor.dtype)
        message = paddle.to_tensor([tensor.astype("float64").item(), own_kind], "float64")
        task = Stock.broadcast(group, message, src, True)
        if message[1].item() != own_kind:
            note("a broadcast of one number had different dtypes on its ranks, which only the CPU converts")
        write(memory(tensor), memory(message[:1].astype(tensor.dtype)))
        return task

    return broadcast


def on_calc_stream(name: str) -> Callable[..., Any]:
    """The CPU has no streams: the call is the plain one, made synchronously."""
    return lambda group, *args: getattr(group, name)(*args, sync_op=True)


def install(note: Callable[[str], None]) -> None:
    gloo = paddle.base.core.ProcessGroupGloo
    supplied = (
        all_reduce, reduce, reduce_scatter, reduce_scatter_tensor,
        all_to_all, all_to_all_single, all_to_all_tensor, all_gather_partial,
    )  # fmt: skip
    for method in supplied:
        setattr(gloo, method.__name__, for_plain_tensors(method))
    gloo.allreduce, gloo.broadcast = gloo.all_reduce, for_plain_tensors(broadcast_noting(note))
    gloo.alltoall = gloo.all_to_all_tensor
    for name in dir(gloo):
        if name.endswith("_on_calc_stream"):
            setattr(gloo, name, on_calc_stream(name.removesuffix("_on_calc_stream")))
    gloo.all_gather_partial_on_calc_stream = gloo.all_gather_partial
