"""Finds out which call a thread waits for: through a Work, a functional collective's tensor, or DDP's reducer."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from threading import get_ident
from typing import Any

from gen_tests.calls.record import Pending
from gen_tests.calls.recorder import Recorder
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.torch.recording import hooks

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

_MOST_TENSORS = 1024


class Waits:
    def __init__(self, torch: Any, recorder: Recorder) -> None:
        require(torch.distributed, "Work.get_future", "Work.wait", "ProcessGroup._end_coalescing")
        require(torch, "autograd.Variable._execution_engine.queue_callback", "_C._storage_address", "_C._has_storage")
        self._torch, self._recorder = torch, recorder
        self._kernels = hooks.Kernels(torch, "_c10d_functional")
        self._wait_tensor = self._kernels.operator("wait_tensor")
        # While this is on, compiled code waits for any call through its tensor.
        self._by_tensors = getattr(torch._C._distributed_c10d, "_allow_inflight_collective_as_graph_input", bool)
        self._start_afresh()
        os.register_at_fork(after_in_child=self._start_afresh)

    def _start_afresh(self) -> None:
        # The calls of each thread that is in a method of a group, and so is about to get their Work.
        self.in_methods: dict[int, list[Pending]] = {}
        self._by_storage: dict[int, Pending] = {}
        self._buckets: dict[int, list[Pending]] = {}  # Of each backward that is under way.

    def install(self) -> None:
        torch, recorder = self._torch, self._recorder
        group, work = torch.distributed.ProcessGroup, torch.distributed.Work
        for name in hooks.communicating_methods(group):
            hooks.wrap(torch, group, name, self._returning_a_work)
        hooks.wrap(torch, group, "_start_coalescing", recorder.beginning_a_batch)
        hooks.wrap(torch, group, "_end_coalescing", recorder.ending_a_batch)
        hooks.wrap(torch, work, "wait", recorder.recording_wait)
        hooks.wrap(torch, work, "is_completed", recorder.recording_poll)
        for owner, names, wrapping in (
            (work, ("get_future", "get_future_result"), self._noting_callbacks),
            (work, ("synchronize", "block_current_stream"), self._ordering_a_stream),
            (torch._C, ("_cuda_synchronize", "_accelerator_synchronizeDevice"), self._waiting_for_the_device),
        ):
            for name in filter(vars(owner).__contains__, names):
                hooks.wrap(torch, owner, name, wrapping)
        self._kernels.add("wait_tensor", self._waiting_for_a_tensor())
        for method in (_EndOfBackward.__call__, _EndOfBackward.__del__):
            hooks.hidden_from_the_compiler(torch, method)

    def are_seen(self) -> bool:
        """Whether we are sure to see it when the program waits for a call that it makes now."""
        return not self._by_tensors()

    def _returning_a_work(self, method: Callable[..., Any]) -> Callable[..., Any]:
        """A kernel cannot keep the Work without keeping its tensors alive, so it is picked up on its way out."""

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            thread = get_ident()
            calls = self.in_methods[thread] = []
            try:
                work = method(*args, **kwargs)
            finally:
                self.in_methods.pop(thread, None)
            if calls and work is not None:
                self._recorder.follow(work, calls)
            return work

        return wrapper

    def _noting_callbacks(self, get_future: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def wrapper(work: Any) -> Any:
            self._recorder.has_callbacks = True
            future = get_future(work)
            self._follow_a_future(future, self._recorder.calls_of(work))
            return future

        return wrapper

    def _follow_a_future(self, future: Any, calls: Sequence[Pending]) -> None:
        self._recorder.unwaited.discard(calls)

    def _ordering_a_stream(self, order: Callable[[Any], None]) -> Callable[[Any], None]:
        def wrapper(work: Any) -> None:
            order(work)
            self._recorder.deliver([call for call in self._recorder.calls_of(work) if not call[0].on_host])

        return wrapper

    def _waiting_for_the_device(self, synchronize: Callable[..., None]) -> Callable[..., None]:
        def wrapper(*args: Any) -> None:
            synchronize(*args)
            self._recorder.wait_for_all(lambda group: not group.on_host)

        return wrapper

    def for_tensors(self, results: Any, call: Pending) -> None:
        """`wait_tensor` may be called on these. An entry that has gone stale only makes for a wait of no length."""
        if len(self._by_storage) > _MOST_TENSORS:
            self._by_storage.clear()
        for result in results if isinstance(results, list) else [results]:
            if not isinstance(result, list):
                self._by_storage[self._storage_of(result)] = call

    def _storage_of(self, tensor: Any) -> int:
        return int(self._torch._C._storage_address(tensor)) if self._torch._C._has_storage(tensor) else 0

    def _waiting_for_a_tensor(self) -> hooks.Kernel:
        redispatch, recorder = self._wait_tensor._handle.redispatch_boxed, self._recorder

        def kernel(keys: Any, tensor: Any) -> Any:
            args = keys.remove(self._kernels.key), tensor
            calls = self._calls_behind(tensor)
            if not calls or get_ident() in recorder.busy_threads:
                return redispatch(*args)
            return recorder.wait(calls, (redispatch, args, {}))

        return kernel

    def _calls_behind(self, tensor: Any) -> Sequence[Pending]:
        call = self._by_storage.pop(self._storage_of(tensor), None) if self._by_storage else None
        return [call] if call else ()

    def at_the_end_of_backward(self, call: Pending) -> None:
        """DDP's reducer waits for all its buckets then."""
        task = self._torch._C._current_graph_task_id()
        if task not in self._buckets:
            self._buckets[task] = []
            queue = self._torch.autograd.Variable._execution_engine.queue_callback
            queue(_EndOfBackward(self._recorder, self._buckets, task, queue))
        self._buckets[task].append(call)


class _EndOfBackward:
    """A callback of autograd's that runs before the reducer's, in which that waits, and once more after it."""

    def __init__(
        self, recorder: Recorder, buckets: dict[int, list[Pending]], task: int, queue: Callable[[Any], None]
    ) -> None:
        self._recorder, self._buckets, self._task, self._queue = recorder, buckets, task, queue
        self._calls = buckets[task]
        self._waits = False

    def __call__(self) -> None:
        self._waits = not self._waits
        if self._waits:
            self._recorder.begin_wait(self._calls)
            self._queue(self)
        else:
            self._recorder.end_wait(self._calls)

    def __del__(self) -> None:
        self._buckets.pop(self._task, None)
        if self._waits:  # The reducer has raised, and autograd drops the other callbacks.
            self._recorder.fail(self._calls)
