"""What the arguments of the `c10d::` operators mean."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from gen_tests.calls.entries import RECV, SEND, Signature
from gen_tests.calls.record import Group

# Each operator's operation, and its argument that is alike on all ranks unless the pieces differ in size.
# The first argument is the one that takes the result.
_OPERATORS = {
    "allreduce_": ("all_reduce", "tensors"),
    "allreduce_coalesced_": ("all_reduce", "tensors"),
    "broadcast_": ("broadcast", "tensors"),
    "reduce_": ("reduce", "tensors"),
    "allgather_": ("all_gather", "input_tensors"),
    "_allgather_base_": ("all_gather", "input_tensor"),
    "allgather_coalesced_": ("all_gather", "input_list"),
    "allgather_into_tensor_coalesced_": ("all_gather", "inputs"),
    "gather_": ("gather", "input_tensors"),
    "scatter_": ("scatter", "output_tensors"),
    "reduce_scatter_": ("reduce_scatter", "output_tensors"),
    "_reduce_scatter_base_": ("reduce_scatter", "output_tensor"),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", "outputs"),
    "alltoall_": ("all_to_all", "input_tensors"),
    "alltoall_base_": ("all_to_all", "input"),
    "barrier": ("barrier", "tensor"),
    "monitored_barrier_": ("monitored_barrier", "tensor"),
    "send": (SEND, "tensors"),
    "recv_": (RECV, "tensors"),
    "recv_any_source_": (RECV, "tensors"),
}
_PIECES = {"allgather_": "output_tensors", "reduce_scatter_": "input_tensors"}


class Parameters:
    """Where one operator has which argument. The dispatcher leaves out last ones that have their default values."""

    def __init__(self, name: str, names: Sequence[str], reductions: dict[int, str]) -> None:
        def position(*spellings: str) -> int | None:
            return next((names.index(spelling) for spelling in spellings if spelling in names), None)

        operation, data = _OPERATORS.get(name, ("", ""))
        self.data = position(data)
        self.operation = "" if self.data is None else operation  # Blank for one that a later release has added.
        self.group = names.index("process_group")
        self._reductions = reductions
        self._reduction, self._peer, self._tag = (
            position("reduce_op"),
            position("root_rank", "src", "dst"),
            position("tag"),
        )
        self._pieces, self._splits = position(_PIECES.get(name, "")), position("output_split_sizes")
        self._may_be_uneven = self._pieces is not None or self._splits is not None or name == "alltoall_"
        self._has_no_data = operation.endswith("barrier")
        # An operator without one of these never has that many arguments.
        self.async_op, self.timeout = position("async_op") or len(names), position("timeout") or len(names)

    def signature(self, data: Any, args: Sequence[Any], group: Group, has_tags: bool, is_sparse: bool) -> Signature:
        if self._has_no_data:
            return Signature(self.operation)
        is_list = type(data) is list
        tensor = data[0] if is_list else data
        shape: Sequence[int] | None = tensor.shape
        sizes: tuple[int, ...] = ()
        if is_sparse or (self._may_be_uneven and self._is_uneven(args)):
            shape = None
        elif is_list and len(data) > 1:
            sizes = tuple(each.numel() for each in data)
            shape = (sum(sizes),)
        # Plain `.op` would first fail as an attribute, which costs a few microseconds.
        reduction = "" if self._reduction is None else self._reductions[args[self._reduction]._get_method("op")()]
        peer = None if self._peer is None else group.ranks[args[self._peer]]
        tag = args[self._tag] if self._tag is not None and has_tags else 0
        return _signature(self.operation, tensor.dtype, shape, reduction, peer, tag, sizes)

    def operands(self, args: Sequence[Any]) -> tuple[Any, Any]:
        """The arguments that the root reads, and those that it writes."""
        if self._has_no_data:
            return [], []
        if self.operation in (SEND, RECV):
            return (args[0], []) if self.operation == SEND else ([], args[0])
        return args[self.group - 1], args[0]

    def _is_uneven(self, args: Sequence[Any]) -> bool:
        if self._splits is not None:
            return bool(args[self._splits] or args[self._splits + 1])
        return self._pieces is None or len({piece.shape for piece in args[self._pieces][0]}) > 1


@functools.lru_cache(maxsize=1024)
def _signature(operation: str, dtype: Any, shape: Sequence[int] | None, *rest: Any) -> Signature:
    return Signature(
        operation, str(dtype).removeprefix("torch."), None if shape is None else tuple(map(int, shape)), *rest
    )
