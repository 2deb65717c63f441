"""An all-reduce through shared memory, for the ranks of one host."""

import functools
import math
import mmap
from ctypes import memmove
from typing import Any, NamedTuple

import numpy as np
import paddle
import paddle.distributed as dist

from gen_tests.checks.allreduce import peers
from gen_tests.checks.allreduce.summation import SCRATCH_FACTOR, Bytes, Step, plan_sum

_GROUP_SIZES = range(2, 9)
_DTYPES = {paddle.bfloat16: ("bfloat16", 2), paddle.float16: ("float16", 2), paddle.float32: ("float32", 4)}
# A tensor passes through shared memory in pieces that stay in the CPU's cache.
_PIECE_BYTES = 256 * 1024
# Up to this many bytes from all ranks together, adding everything on each rank is cheaper than a second barrier.
_ONE_SHOT_BYTES = 64 * 1024
_CACHE_LINE = 64
_PLANS_KEPT = 256


class _Call(NamedTuple):
    name: bytes
    dtype: str
    pieces: list[tuple[int, int]]  # Offset and size, in bytes.


class _Plan(NamedTuple):
    input_address: int
    steps: list[Step]
    is_scattered: bool
    result_address: int


class CustomAllreduce:
    """Sums CPU tensors in place over 2 to 8 ranks of one Linux host, with the interface of FastDeploy's class.

    Every rank of `group` (default: all ranks) constructs it, then makes the same calls in the same order,
    from one thread. A call waits `timeout` seconds for a peer that is alive; a dead peer is an error at once.
    """

    def __init__(self, group: Any = None, *, timeout: float = 300) -> None:
        if not 0 < timeout < math.inf:
            raise ValueError(f"timeout must be a positive number of seconds, not {timeout!r}")
        if not dist.is_initialized() and dist.get_world_size() > 1:
            raise RuntimeError("call paddle.distributed.init_parallel_env() before CustomAllreduce()")
        if group is None and dist.is_initialized():
            group = dist.get_group()
        self._peers: peers.Peers | None = None
        self._closed = False
        if group is None or not group.is_member() or group.nranks not in _GROUP_SIZES:
            self._obstacle = "this rank is not in a group of 2 to 8 ranks"
            return
        self._obstacle = "the ranks are not one user's processes on one Linux host"
        self._peers = peers.connect(group, 2 * group.nranks * _PIECE_BYTES, timeout)
        if self._peers is None:
            return
        self._rank: int = group.rank
        # Pieces use two banks in turn. A rank that writes to a bank again has passed a barrier of the piece between,
        # so every peer has finished reading that bank, and no barrier is needed at the end of a call.
        self._banks = np.frombuffer(self._peers.memory, np.uint8).reshape(2, group.nranks, _PIECE_BYTES)
        self._bank = 0
        self._scratch = _aligned_bytes(SCRATCH_FACTOR * (_PIECE_BYTES + group.nranks * _CACHE_LINE))
        self._own_total = _aligned_bytes(_ONE_SHOT_BYTES)
        self._plans: dict[tuple[str, int, int], _Plan] = {}

    def should_custom_ar(self, tensor: Any) -> bool:
        """Whether `custom_all_reduce` takes this tensor. If not, use `paddle.distributed.all_reduce`."""
        return not self._closed and not isinstance(self._examine(tensor), str)

    def custom_all_reduce(self, tensor: Any) -> Any:
        """Replace `tensor` with its sum over the ranks, and return it."""
        if self._closed:
            raise RuntimeError("this CustomAllreduce is closed, by close() or by an earlier error")
        try:
            call = self._examine(tensor)
            if isinstance(call, str):
                raise ValueError(f"cannot reduce this tensor: {call}; ask should_custom_ar() first")
            start = tensor.data_ptr()
            with np.errstate(all="ignore"):  # inf and NaN are results, not warnings
                for offset, size in call.pieces:
                    self._reduce_piece(start + offset, size, call)
        except BaseException:
            # The ranks are out of step for good. Closing tells the peers, who would otherwise wait.
            self.close()
            raise
        return tensor

    def close(self) -> None:
        """Disconnect from the peers and unmap the shared memory. It does not wait for them."""
        self._closed = True
        if self._peers is not None:
            self._peers.disconnect()
            self._peers = None
            del self._banks, self._plans

    def _examine(self, tensor: Any) -> _Call | str:
        """The call that reduces the tensor, or the reason to decline it."""
        if self._peers is None:
            return self._obstacle
        if not (isinstance(tensor, paddle.Tensor) and tensor.is_dense() and tensor._is_initialized()):
            return "it is not a dense tensor that holds values"
        if not tensor.place.is_cpu_place():
            return "it is not on the CPU"
        if not tensor.is_contiguous():
            return "it is not contiguous"
        return _describe_call(tensor.dtype, *tensor.shape) or "it is not bfloat16, float16 or float32"

    def _reduce_piece(self, address: int, size: int, call: _Call) -> None:
        assert self._peers is not None
        self._bank ^= 1
        plan = self._plans.get((call.dtype, size, self._bank)) or self._make_plan(call.dtype, size)
        memmove(plan.input_address, address, size)
        self._peers.barrier(call.name)
        for step in plan.steps:
            step()
        if plan.is_scattered:
            self._peers.barrier(call.name)
        memmove(address, plan.result_address, size)

    def _make_plan(self, dtype: str, size: int) -> _Plan:
        rows = self._banks[self._bank]
        lines = math.ceil(size / _CACHE_LINE)  # What lies past the tensor's end is added too, and never copied out.
        is_scattered = size * len(rows) > _ONE_SHOT_BYTES
        if is_scattered:
            # Reduce-scatter: each rank adds its share of the columns into the first row, from which all gather.
            start, end = (lines * rank // len(rows) * _CACHE_LINE for rank in (self._rank, self._rank + 1))
            result = rows[0]
        else:
            start, end = 0, lines * _CACHE_LINE
            result = self._own_total
        steps = plan_sum(dtype, rows[:, start:end], result[start:end], self._scratch)
        if len(self._plans) >= _PLANS_KEPT:
            self._plans.clear()
        plan = _Plan(rows[self._rank].ctypes.data, steps, is_scattered, result.ctypes.data)
        self._plans[dtype, size, self._bank] = plan
        return plan


@functools.lru_cache(_PLANS_KEPT)
def _describe_call(paddle_dtype: Any, *shape: int) -> _Call | None:
    if paddle_dtype not in _DTYPES:
        return None
    dtype, item_bytes = _DTYPES[paddle_dtype]
    count = math.prod(shape)
    size = count * item_bytes
    pieces = [(offset, min(_PIECE_BYTES, size - offset)) for offset in range(0, size, _PIECE_BYTES)]
    return _Call(f"{count} {dtype} values".encode(), dtype, pieces)


def _aligned_bytes(size: int) -> Bytes:
    """Unlike np.empty, this starts on a cache line, so that no vector load straddles two."""
    return np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.uint8)
