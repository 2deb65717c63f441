"""A kernel for each `c10d::` operator, which records the call and hands it on."""

from __future__ import annotations

import sys
from threading import get_ident
from types import FrameType
from typing import Any

from gen_tests.calls.entries import Place
from gen_tests.calls.recorder import Recorder, Request
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.torch.recording.hooks import Kernel, Kernels
from gen_tests.frameworks.torch.recording.signatures import Parameters
from gen_tests.frameworks.torch.recording.waits import Waits
from gen_tests.frameworks.torch.recording.worlds import Worlds

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_ENGINE = "_engine_run_backward"  # The last Python function before autograd's engine.


class Operators:
    def __init__(self, torch: Any, recorder: Recorder, waits: Waits) -> None:
        """Each part makes sure of what it needs, and changes nothing yet."""
        require(torch, "_C.DisableTorchFunction", "_C._current_graph_task_id", "_C.DispatchKeySet.raw_repr")
        require(torch, "_C.ScriptObject._get_method")
        require(torch.distributed, "ProcessGroup.unbox", "ReduceOp.RedOpType")
        self._torch, self._recorder, self.worlds, self._waits = torch, recorder, Worlds(torch, recorder), waits
        self._kernels = Kernels(torch, "c10d")
        self._routes: dict[int, tuple[Any, str, bool]] = {}
        reductions = {int(op): name for name, op in torch.distributed.ReduceOp.RedOpType.__members__.items()}
        self._ours: dict[str, Kernel] = {}
        for full_name in torch._C._dispatch_get_all_op_names():
            namespace, _, name = full_name.partition("::")
            if namespace == "c10d" and "." not in name:
                operator = self._kernels.operator(name)
                names = [argument.name for argument in operator._schema.arguments]
                if "process_group" in names:
                    self._ours[name] = self._recording(operator, Parameters(name, names, reductions))
        if not self._ours:
            raise AttributeError("it has no c10d operators")

    def install(self) -> None:
        for name, kernel in self._ours.items():
            self._kernels.add(name, kernel)
        self._waits.install()
        self.worlds.install()  # last, since the others record nothing without a world

    def _recording(self, operator: Any, parameters: Parameters) -> Kernel:
        recorder, worlds, waits, routes = self._recorder, self.worlds, self._waits, self._routes
        redispatch, unbox = operator._handle.redispatch_boxed, self._torch.distributed.ProcessGroup.unbox
        unwatched = self._torch._C.DisableTorchFunction  # A test's own modes must not see us look at its tensors.
        always_blocks = parameters.operation == "monitored_barrier"
        is_all_reduce = parameters.operation == "all_reduce"

        def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
            below, device, is_sparse = routes.get(keys.raw_repr()) or self._route(keys)
            is_recorded = device and recorder.membership.world and get_ident() not in recorder.busy_threads
            backend = is_recorded and worlds.backend(unbox(args[parameters.group]), device)
            if not backend:
                return redispatch(below, *args, **kwargs)
            group, has_tags = backend
            if parameters.data is None:
                group.miss(f"gen_tests does not know the operator {operator}")
                return redispatch(below, *args, **kwargs)
            try:
                with unwatched():
                    signature = parameters.signature(args[parameters.data], args, group, has_tags, is_sparse)
            except (LookupError, RuntimeError):
                group.miss("a call's arguments made no sense")  # PyTorch has the last word on them.
                return redispatch(below, *args, **kwargs)
            caller = sys._getframe().f_back
            place, for_thread = (recorder.callers.find(caller), 0) if caller else (Place("", 0), 0)
            if not place.within:
                place, for_thread = self._in_the_thread_of_backward(place)
            from_python = waits.in_methods.get(get_ident())
            is_reducers = from_python is None and is_all_reduce and _is_the_engine(caller, for_thread)
            if is_reducers:
                place = place._replace(maker="DDP's gradient")
            timeout = max(args[parameters.timeout], 0) / 1000 if parameters.timeout < len(args) else 0
            call = recorder.issue(group, signature, place, timeout, for_thread)
            # gloo returns a Work for every call. NCCL does a synchronous one here, and returns none.
            is_synchronous = parameters.async_op < len(args) and not args[parameters.async_op]
            blocks = always_blocks or (is_synchronous and not group.on_host)
            # PyTorch may hand a Work of its own to C++, whose wait nobody sees.
            is_async = from_python is not None and not (is_synchronous or blocks or place.maker) and waits.are_seen()
            request = Request(signature, place, blocks, is_async, lambda: parameters.operands(args))
            result = recorder.start(call, request, (redispatch, (below, *args), kwargs))
            if from_python is not None:
                from_python.append(call)
            elif is_reducers and caller:
                waits.at_the_end_of_backward(call)
            else:
                waits.for_tensors(args[0], call)
            return result

        return kernel

    def _route(self, keys: Any) -> tuple[Any, str, bool]:
        """The keys below ours, the kind of device, and whether it is sparse. The compiler traces on no device."""
        below = keys.remove(self._kernels.key)
        key = below.highestPriorityTypeId().name
        name = key.removeprefix("Sparse").removeprefix("Quantized")
        device = self._torch._C._get_privateuse1_backend_name() if name == "PrivateUse1" else name.lower()
        is_tracing = keys.has(self._torch._C.DispatchKey.Meta)
        route = self._routes[keys.raw_repr()] = below, "" if is_tracing else device, key.startswith("Sparse")
        return route

    def _in_the_thread_of_backward(self, fallback: Place) -> tuple[Place, int]:
        """On a GPU, autograd works on a thread of its own, while the user's thread waits in `backward`."""
        if self._torch._C._current_graph_task_id() < 0:
            return fallback, 0
        waiting = [(id_, frame) for id_, frame in sys._current_frames().items() if frame.f_code.co_name == _ENGINE]
        if len(waiting) != 1:
            return fallback, 0
        thread, frame = waiting[0]
        return self._recorder.callers.find(frame)._replace(maker=fallback.maker), thread


def _is_the_engine(caller: FrameType | None, for_thread: int) -> bool:
    """In backward, only DDP's reducer makes an all_reduce from C++."""
    return caller.f_code.co_name == _ENGINE if caller else bool(for_thread)
