"""Records the calls that Python makes on PyTorch's process groups.

The functions of `torch.distributed` stay as they are, because `torch.compile` knows them by their identity. Each
ends in one of the methods that are wrapped here.
"""

from __future__ import annotations

import contextlib
import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls.entries import RECV, SEND, Signature
from gen_tests.calls.recorder import Group, Recorder
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.recording import recorder_for
from gen_tests.frameworks.torch.groups import address_of

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# Each method's operation, and its parameters. `data` is the tensor that is alike on all ranks, unless `pieces`
# differ in size. `how` is the call's options, or in the short forms its root or else its reduction.
_METHODS = {
    "allreduce": ("all_reduce", "data how"),
    "broadcast": ("broadcast", "data how"),
    "reduce": ("reduce", "data how op"),
    "allgather": ("all_gather", "pieces data how"),
    "all_gather_single": ("all_gather", "out data how"),
    "_allgather_base": ("all_gather", "out data how"),
    "gather": ("gather", "out data how"),
    "scatter": ("scatter", "data in how"),
    "reduce_scatter": ("reduce_scatter", "data pieces how"),
    "reduce_scatter_single": ("reduce_scatter", "data in how"),
    "_reduce_scatter_base": ("reduce_scatter", "data in how"),
    "alltoall": ("all_to_all", "out list how"),
    "all_to_all_single": ("all_to_all", "out data out_sizes in_sizes how"),
    "alltoall_base": ("all_to_all", "out data out_sizes in_sizes how"),
    "barrier": ("barrier", "opts"),
    "send": (SEND, "data peer tag"),
    "recv": (RECV, "data peer tag"),
    "recv_anysource": (RECV, "data tag"),
}
_PLAIN = frozenset([int])
_ROOTED = ("broadcast", "reduce", "gather", "scatter")
# Others, such as the fake and the threaded ones of PyTorch's own tests, have no peers in other processes.
_BACKENDS = ("gloo", "nccl", "xccl", "ucc")


@dataclass
class _Known:
    """A process group may have a backend for each kind of device, and each keeps its own order."""

    native_count: int | None
    by_device: dict[str, Group | None] = field(default_factory=dict)
    by_backend: dict[str, Group] = field(default_factory=dict)


def install() -> None:
    """Safe before a fork: it opens nothing, and does not ask which rank this is."""
    torch = sys.modules["torch"]
    recorder = recorder_for(torch)
    if not recorder or not torch.distributed.is_available():
        return
    c10d = torch.distributed.distributed_c10d
    require(c10d, "_update_default_pg", "_world.pg_map", "_world.pg_group_ranks", "Work.get_future", "Work.wait")
    require(c10d.ProcessGroup, "_get_sequence_number_for_group", "_get_backend", "_device_types", "group_name")
    wrappers = _Wrappers(torch, recorder)
    torch.distributed.init_process_group = c10d.init_process_group = wrappers.rendezvous(c10d.init_process_group)
    c10d._update_default_pg = wrappers.following_the_world(c10d._update_default_pg)
    c10d.Work.get_future = wrappers.noting_callbacks(c10d.Work.get_future)
    for name, (operation, parameters) in _METHODS.items():
        if method := getattr(c10d.ProcessGroup, name, None):
            recording = wrappers.recording(method, operation, parameters.split())
            setattr(c10d.ProcessGroup, name, _hidden_from_the_compiler(torch, recording))
    c10d.Work.wait = _hidden_from_the_compiler(torch, recorder.recording_wait(c10d.Work.wait))


def _hidden_from_the_compiler(torch: Any, wrapper: Any) -> Any:
    """It must run the wrapper as it would the native method. `torch.compiler.disable` takes seconds to import."""
    wrapper._torchdynamo_disable = True
    with contextlib.suppress(AttributeError):  # These are private, and older releases lack them.
        frames = torch._C._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(wrapper.__code__, frames._FrameExecStrategy(skip, skip))
    return wrapper


class _Wrappers:
    def __init__(self, torch: Any, recorder: Recorder) -> None:
        self._torch, self._c10d, self._recorder = torch, torch.distributed.distributed_c10d, recorder
        # Weak, because a group closes its connections only when the last reference to it goes.
        self._known: WeakKeyDictionary[Any, _Known] = WeakKeyDictionary()

    def rendezvous(self, init: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(init)
        def init_process_group(*args: Any, **kwargs: Any) -> Any:
            size, rank = os.environ.get("WORLD_SIZE", ""), os.environ.get("RANK", "")
            is_whole_job = size.isdigit() and rank.isdigit() and kwargs.get("world_size", -1) in (-1, int(size))
            if not is_whole_job or len(args) > 2 or "store" in kwargs:
                return init(*args, **kwargs)
            return self._recorder.meet("init_process_group", int(size), int(rank), lambda: init(*args, **kwargs))

        return init_process_group

    def following_the_world(self, update: Callable[[Any], None]) -> Callable[[Any], None]:
        def update_default_group(process_group: Any) -> None:
            update(process_group)
            self._known.clear()
            self._recorder.leave()
            if process_group is not None and (address := self._address_of(process_group)):
                self._recorder.join(address, process_group.size(), process_group.rank())

        return update_default_group

    def _address_of(self, process_group: Any) -> str | None:
        return address_of(self._c10d._world.pg_map.get(process_group, (None, None))[1])

    def noting_callbacks(self, get_future: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @functools.wraps(get_future)
        def wrapper(work: Any) -> Any:
            self._recorder.has_callbacks = True
            return get_future(work)

        return wrapper

    def recording(self, method: Callable[..., Any], operation: str, parameters: list[str]) -> Callable[..., Any]:
        recorder = self._recorder

        @functools.wraps(method)
        def recording(process_group: Any, *args: Any, **kwargs: Any) -> Any:
            if recorder.world is None or get_ident() in recorder.busy_threads:
                return method(process_group, *args, **kwargs)
            arguments = dict(zip(parameters, args, strict=False), **kwargs)
            known = self._known.get(process_group) or self._meet(process_group)
            try:
                tensor = None if operation == "barrier" else _first(arguments.get("data", arguments.get("list")))
                group = self._group_of(process_group, known, tensor, arguments)
                signature = _signature(operation, tensor, arguments, group) if group else None
            except (AttributeError, LookupError, TypeError, ValueError, RuntimeError):
                group = signature = None  # PyTorch has the last word on it, and its count will show it as unseen.
            if group is None or signature is None:
                return method(process_group, *args, **kwargs)
            # DistributedDataParallel and compiled code call from C++, and only the backend counts those calls.
            if known.native_count is not None:
                for each in known.by_backend.values():
                    each.unseen += process_group._get_sequence_number_for_group() - known.native_count
            call = recorder.issue(group, signature, sys._getframe(1))
            work = recorder.run([call], False, method, process_group, *args, **kwargs)
            if known.native_count is not None:
                known.native_count = process_group._get_sequence_number_for_group()
            recorder.follow(work, call)
            return work

        return recording

    def _meet(self, process_group: Any) -> _Known:
        try:
            process_group._get_sequence_number_for_group()
        except RuntimeError:  # Not every backend counts.
            return self._known.setdefault(process_group, _Known(None))
        return self._known.setdefault(process_group, _Known(0))

    def _group_of(self, process_group: Any, known: _Known, tensor: Any, arguments: dict[str, Any]) -> Group | None:
        if tensor is not None:
            kind = "cpu" if tensor.is_cpu else tensor.device.type
        else:
            kinds = [device.type for device in process_group._device_types]
            asked = getattr(getattr(arguments.get("opts"), "device", None), "type", None)
            kind = asked if asked in kinds else kinds[0]
        if kind not in known.by_device:
            backend = process_group._get_backend(self._torch.device(kind)).name().lower()
            ranks, world = self._c10d._world.pg_group_ranks.get(process_group), self._recorder.world
            if world and ranks and len(ranks) > 1 and backend in _BACKENDS and backend not in known.by_backend:
                name = process_group.group_name + ("" if backend == "gloo" else f"/{backend}")
                known.by_backend[backend] = Group(world, name, sorted(ranks, key=ranks.get), on_host=backend == "gloo")
            known.by_device[kind] = known.by_backend.get(backend)
        return known.by_device[kind]


def _first(tensors: Any) -> Any:
    return tensors[0] if isinstance(tensors, (list, tuple)) else tensors


def _signature(operation: str, tensor: Any, arguments: dict[str, Any], group: Group) -> Signature:
    if operation == "barrier":
        return Signature(operation)
    dtype, shape = _dtype_name(tensor.dtype), None if _is_uneven(tensor, arguments) else tuple(tensor.shape)
    if shape and not _PLAIN.issuperset(map(type, shape)):  # It is symbolic while the compiler traces.
        shape = None
    if operation in (SEND, RECV):
        peer = group.ranks[arguments["peer"]] if "peer" in arguments else None
        tag = int(arguments["tag"]) if group.on_host else 0  # NCCL ignores it.
        return Signature(operation, dtype, shape, "", peer, tag)
    how, root, reduction = arguments.get("how", arguments.get("opts")), None, ""
    if operation in _ROOTED:
        root = group.ranks[arguments.get("root", getattr(how, "rootRank", how or 0))]
    if "reduce" in operation:
        op = arguments.get("op", getattr(how, "reduceOp", None if operation in _ROOTED else how))
        reduction = "SUM" if op is None else _reduction_name(getattr(op, "op", op))
    return Signature(operation, dtype, shape, reduction, root)


def _is_uneven(tensor: Any, arguments: dict[str, Any]) -> bool:
    if "list" in arguments or arguments.get("in_sizes") or arguments.get("out_sizes") or tensor.is_sparse:
        return True
    pieces = arguments.get("pieces") or ()
    if pieces and isinstance(pieces[0], (list, tuple)):
        pieces = pieces[0]
    return len({piece.shape for piece in pieces}) > 1


@functools.cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


@functools.cache
def _reduction_name(op: Any) -> str:
    return str(op.name)
