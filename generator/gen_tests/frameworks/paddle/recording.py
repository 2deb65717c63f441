"""Records the calls that Python makes on Paddle's process groups, whatever their backend.

Every function of `paddle.distributed`, and fleet too, ends in one of these methods. Their wrappers go on after the
CPU patches, so they see the call that was asked for, and not the ones by which the CPU does it.
"""

from __future__ import annotations

import functools
import math
import os
import sys
from collections.abc import Callable, Sequence
from threading import get_ident
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls.entries import RECV, SEND, Signature
from gen_tests.calls.recorder import Group, Pending, Recorder
from gen_tests.frameworks.paddle.store import store_port
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.recording import recorder_for

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# Each method's operation, and its parameters. `data` is the tensor that is alike on all ranks, unless it comes
# in pieces, whose sizes may differ. Of two forms, the second is Paddle's older one.
_METHODS = {
    "all_reduce": ("all_reduce", "data op sync_op"),
    "allreduce": ("all_reduce", "data op"),
    "broadcast": ("broadcast", "data peer sync_op"),
    "reduce": ("reduce", "data peer op sync_op"),
    "all_gather": ("all_gather", "out data sync_op", "data out"),
    "all_gather_into_tensor": ("all_gather", "out data sync_op"),
    "all_gather_partial": ("all_gather", "out data num id"),
    "reduce_scatter": ("reduce_scatter", "data in op sync_op"),
    "reduce_scatter_tensor": ("reduce_scatter", "data in op sync_op"),
    "scatter": ("scatter", "data in peer sync_op", "in data peer"),
    "scatter_tensor": ("scatter", "data in peer sync_op"),
    "gather": ("gather", "data out peer sync_op use_calc_stream"),
    "all_to_all": ("all_to_all", "out data sync_op"),
    "all_to_all_tensor": ("all_to_all", "out data sync_op"),
    "all_to_all_single": ("all_to_all", "out data out_sizes in_sizes sync_op"),
    "alltoall": ("all_to_all", "data out"),
    "alltoall_single": ("all_to_all", "data out in_sizes out_sizes"),
    "barrier": ("barrier", "device_id"),
    "send": (SEND, "data peer sync_op"),
    "send_partial": (SEND, "data peer num id sync_op"),
    "recv": (RECV, "data peer sync_op"),
    "recv_partial": (RECV, "data peer num id sync_op"),
}
_KEYWORDS = {"tensor": "data", "src": "peer", "dst": "peer", "source_rank": "peer"}
# Kernels that communicate in the group whose id is their second argument.
_KERNELS = (
    "all_reduce",
    "all_reduce_",
    "all_gather",
    "all_to_all",
    "broadcast",
    "broadcast_",
    "reduce",
    "reduce_",
    "reduce_scatter",
    "mp_allreduce_sum",
    "mp_allreduce_sum_",
    "c_allreduce_sum",
    "c_allreduce_sum_",
)


def install() -> None:
    """Safe before a fork: it opens nothing, and does not ask which rank this is."""
    paddle = sys.modules["paddle"]
    core = paddle.base.core
    recorder = recorder_for(paddle)
    if not recorder or not hasattr(core, "create_or_get_global_tcp_store"):  # It needs WITH_DISTRIBUTE.
        return
    require(paddle, "distributed.collective._group_map", "_C_ops", "base.core.ProcessGroup")
    wrappers = _Wrappers(paddle, recorder)
    core.create_or_get_global_tcp_store = wrappers.rendezvous(core.create_or_get_global_tcp_store)
    for backend in core.ProcessGroup.__subclasses__():
        wrappers.wrap_backend(backend)
    wrappers.count_native_calls()


class _Wrappers:
    def __init__(self, paddle: Any, recorder: Recorder) -> None:
        self._paddle, self._recorder = paddle, recorder
        # Weak: a group that outlives Python keeps Paddle's store serving during the exit, which can abort rank 0.
        self._groups: WeakKeyDictionary[Any, Group] = WeakKeyDictionary()
        self._batches: dict[Group, list[Pending]] = {}
        self._has_met = False

    def rendezvous(self, open_store: Callable[[], Any]) -> Callable[[], Any]:
        @functools.wraps(open_store)
        def meet() -> Any:
            if self._has_met:
                return open_store()
            size, rank = int(os.environ.get("PADDLE_TRAINERS_NUM", "1")), int(os.environ.get("PADDLE_TRAINER_ID", "0"))
            store = self._recorder.meet("init_parallel_env", size, rank, open_store)
            self._has_met = True
            self._recorder.join(f"paddle:{store_port()}", size, rank)
            return store

        return meet

    def wrap_backend(self, backend: Any) -> None:
        for name, (operation, *forms) in _METHODS.items():
            parameters = [form.split() for form in forms]
            if hasattr(backend, name):
                setattr(backend, name, self._recording(getattr(backend, name), operation, parameters))
            if hasattr(backend, on_stream := f"{name}_on_calc_stream"):
                setattr(backend, on_stream, self._recording(getattr(backend, on_stream), operation, parameters[:1]))
        if hasattr(backend, "_start_coalescing") and hasattr(backend, "_end_coalescing"):
            backend._start_coalescing = self._starting_batch(backend._start_coalescing)
            backend._end_coalescing = self._ending_batch(backend._end_coalescing)

    def _group_of(self, process_group: Any) -> Group | None:
        """None for a group that the test made by hand, since only Paddle's own tables say who is in it."""
        world = self._recorder.world
        if world is None or process_group is None or get_ident() in self._recorder.busy_threads:
            return None
        group = self._groups.get(process_group)
        if group is None:
            for known in list(self._paddle.distributed.collective._group_map.values()):
                if known.process_group is process_group:
                    on_host = type(process_group).__name__ == "ProcessGroupGloo"
                    group = self._groups[process_group] = Group(world, str(known.id), known.ranks, on_host=on_host)
        return group

    def _recording(self, method: Callable[..., Any], operation: str, forms: list[list[str]]) -> Callable[..., Any]:
        recorder, is_message = self._recorder, operation in (SEND, RECV)

        @functools.wraps(method)
        def recording(process_group: Any, *args: Any, **kwargs: Any) -> Any:
            group = self._group_of(process_group)
            if group is None:
                return method(process_group, *args, **kwargs)
            is_older_form = len(args) + len(kwargs) < len(forms[0])
            arguments = dict(zip(forms[-1] if is_older_form else forms[0], args, strict=False))
            for name, value in kwargs.items():
                arguments[_KEYWORDS.get(name, name)] = value
            caller = sys._getframe(1)
            try:
                signature = _signature(operation, arguments, group.ranks, caller)
            except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):
                group.unseen += 1  # Paddle has the last word on arguments that make no sense to us.
                return method(process_group, *args, **kwargs)
            call = recorder.issue(group, signature, caller)
            # Paddle's gloo does a collective call on the spot, also when it is asked not to.
            blocks = bool(arguments.get("sync_op", True)) or (group.on_host and not is_message)
            if is_message and group in self._batches:
                self._batches[group].append(call)
                blocks = False
            task = recorder.run([call], blocks, method, process_group, *args, **kwargs)
            if not (blocks and group.on_host):
                recorder.follow(task, call)
            return task

        return recording

    def _starting_batch(self, start: Callable[..., Any]) -> Callable[..., Any]:
        def start_batch(process_group: Any) -> Any:
            if group := self._group_of(process_group):
                self._batches[group] = []
            return start(process_group)

        return start_batch

    def _ending_batch(self, end: Callable[..., Any]) -> Callable[..., Any]:
        def end_batch(process_group: Any, *args: Any, **kwargs: Any) -> Any:
            group = self._group_of(process_group)
            if group and (calls := self._batches.pop(group, None)):
                return self._recorder.run(calls, group.on_host, end, process_group, *args, **kwargs)
            return end(process_group, *args, **kwargs)

        return end_batch

    def count_native_calls(self) -> None:
        """One rank's Python call may pair up with another's from C++, so note where C++ is set to communicate."""

        def counting(function: Callable[..., Any], find_group: Callable[..., Any]) -> Callable[..., Any]:
            @functools.wraps(function)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                if group := self._group_of(getattr(find_group(args), "process_group", None)):
                    group.unseen += 1
                return function(*args, **kwargs)

            return wrapper

        def by_id(args: Sequence[Any]) -> Any:
            is_id = len(args) > 1 and isinstance(args[1], int)
            return self._paddle.distributed.collective._group_map.get(args[1]) if is_id else None

        for name in _KERNELS:
            if hasattr(self._paddle._C_ops, name):
                setattr(self._paddle._C_ops, name, counting(getattr(self._paddle._C_ops, name), by_id))
        core = self._paddle.base.core
        if hasattr(core, "EagerReducer"):
            # DataParallel.forward calls this, and the reducer does not tell its group.
            core.EagerReducer.prepare_for_backward = counting(
                core.EagerReducer.prepare_for_backward,
                lambda args: getattr(sys._getframe(2).f_locals.get("self"), "group", None),
            )


def _signature(operation: str, arguments: dict[str, Any], ranks: Sequence[int], caller: FrameType) -> Signature:
    if operation == "barrier":
        return Signature(operation)
    data = arguments["data"]
    is_list = isinstance(data, (list, tuple))
    dtype = _dtype_name((data[0] if is_list else data).dtype)
    shape = None if is_list or arguments.get("in_sizes") or arguments.get("out_sizes") else tuple(data.shape)
    if shape is not None and "num" in arguments:
        shape = (math.prod(shape) // int(arguments["num"]),)
    reduction = ""
    if "reduce" in operation:
        reduction = _reduction_name(arguments["op"]) if "op" in arguments else "SUM"
    peer = ranks[arguments["peer"]] if "peer" in arguments else None
    if operation == "broadcast" and _is_pipeline_loss(caller):
        return Signature(operation, peer=peer)
    return Signature(operation, dtype, shape, reduction, peer)


def _is_pipeline_loss(caller: FrameType) -> bool:
    """Fleet's pipeline receives a float64 loss into float16. No user can mend that; the CPU patches note it."""
    frame: FrameType | None = caller
    while frame and frame.f_globals.get("__name__", "").startswith("paddle.distributed.communication."):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_broadcast_final_loss"


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("paddle.")


@functools.cache
def _reduction_name(op: Any) -> str:
    return str(op.name).replace("PRODUCT", "PROD")
