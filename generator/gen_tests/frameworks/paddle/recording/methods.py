"""Records the calls that Python makes on Paddle's process groups, whatever their backend.

Every function of `paddle.distributed`, and fleet too, ends in one of these methods.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import Any

from gen_tests.calls.entries import RECV, SEND, Signature
from gen_tests.calls.recorder import Recorder, Request
from gen_tests.frameworks.paddle.recording.worlds import World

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


def install(paddle: Any, recorder: Recorder, world: World) -> None:
    for backend in paddle.base.core.ProcessGroup.__subclasses__():
        for name, (operation, *forms) in _METHODS.items():
            parameters = [form.split() for form in forms]
            for spelling, its_forms in ((name, parameters), (f"{name}_on_calc_stream", parameters[:1])):
                if method := getattr(backend, spelling, None):
                    setattr(backend, spelling, _recording(recorder, world, method, operation, its_forms))
        if hasattr(backend, "_start_coalescing") and hasattr(backend, "_end_coalescing"):
            backend._start_coalescing = recorder.beginning_a_batch(backend._start_coalescing)
            backend._end_coalescing = recorder.ending_a_batch(backend._end_coalescing)


def _recording(
    recorder: Recorder, world: World, method: Callable[..., Any], operation: str, forms: list[list[str]]
) -> Callable[..., Any]:
    is_message = operation in (SEND, RECV)

    @functools.wraps(method)
    def recording(process_group: Any, *args: Any, **kwargs: Any) -> Any:
        group = world.group_of(process_group)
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
            group.miss("a call's arguments made no sense")  # Paddle has the last word on them.
            return method(process_group, *args, **kwargs)
        place = recorder.callers.find(caller)
        call = recorder.issue(group, signature, place)
        is_synchronous = bool(arguments.get("sync_op", True))
        # Paddle's gloo does a collective call on the spot, also when it is asked not to.
        blocks = is_synchronous or (group.on_host and not is_message)
        is_async = not is_synchronous and not group.is_waited_for_by_hand
        request = Request(signature, place, blocks, is_async, lambda: _operands(operation, arguments))
        task = recorder.start(call, request, (method, (process_group, *args), kwargs))
        if not (is_synchronous and group.on_host):
            recorder.follow(task, [call])
        return task

    return recording


def _operands(operation: str, arguments: dict[str, Any]) -> tuple[Any, Any]:
    data = arguments.get("data", [])
    if "num" in arguments:  # It uses a part of the tensor, and the rest may hold anything.
        return None, None
    if operation in (SEND, RECV):
        return (data, []) if operation == SEND else ([], data)
    return arguments.get("in", data), arguments.get("out", data)


def _signature(operation: str, arguments: dict[str, Any], ranks: Sequence[int], caller: FrameType) -> Signature:
    if operation == "barrier":
        return Signature(operation)
    peer = ranks[arguments["peer"]] if "peer" in arguments else None
    if operation == "broadcast" and _is_pipeline_loss(caller):
        return Signature(operation, peer=peer)
    data = arguments["data"]
    if isinstance(data, (list, tuple)):
        data, shape = data[0], None
    else:
        shape = None if arguments.get("in_sizes") or arguments.get("out_sizes") else tuple(data.shape)
    if shape is not None and "num" in arguments:
        shape = (math.prod(shape) // int(arguments["num"]),)
    return _in_words(operation, data.dtype, shape, arguments.get("op"), peer)


@functools.lru_cache(maxsize=1024)
def _in_words(operation: str, dtype: Any, shape: tuple[int, ...] | None, op: Any, peer: int | None) -> Signature:
    reduction = ""
    if "reduce" in operation:
        reduction = "SUM" if op is None else str(op.name).replace("PRODUCT", "PROD")
    return Signature(operation, dtype_name(dtype), shape, reduction, peer)


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("paddle.")


def _is_pipeline_loss(caller: FrameType) -> bool:
    """Fleet's pipeline receives a float64 loss into float16. No user can mend that; the CPU patches note it."""
    frame: FrameType | None = caller
    while frame and frame.f_globals.get("__name__", "").startswith("paddle.distributed.communication."):
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "_broadcast_final_loss"
