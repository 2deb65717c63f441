"""The waits that only strict mode must follow: through a future, and for the result of a functional collective."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls.record import Pending
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.torch.recording import hooks
from gen_tests.frameworks.torch.recording.waits import Waits
from gen_tests.strict.buffers import flattened
from gen_tests.strict.recorder import StrictRecorder

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class StrictWaits(Waits):
    _recorder: StrictRecorder

    def __init__(self, torch: Any, recorder: StrictRecorder) -> None:
        require(torch._C, "Future.then", "Future.add_done_callback", "Future.done", "_collect_all")
        super().__init__(torch, recorder)
        prefix = "_c10d_functional::"
        names = [name.removeprefix(prefix) for name in torch._C._dispatch_get_all_op_names() if name.startswith(prefix)]
        self._functional = {
            name: self._kernels.operator(name) for name in names if name != "wait_tensor" and "." not in name
        }

    def _start_afresh(self) -> None:
        super()._start_afresh()
        self._futures: WeakKeyDictionary[Any, Sequence[Pending]] = WeakKeyDictionary()
        # By storage. Each keeps its tensor, so that no other gets that address.
        self._late_results: dict[int, tuple[Any, list[Pending]]] = {}

    def install(self) -> None:
        super().install()
        torch = self._torch
        for name, operator in self._functional.items():
            self._kernels.add(name, self._returning_tensors(operator._handle.redispatch_boxed))
        hooks.wrap(torch, torch._C.Future, "wait", self._waiting_for_a_future)
        hooks.wrap(torch, torch._C.Future, "done", self._polling_a_future)
        hooks.wrap(torch, torch._C.Future, "then", self._delivering_first)
        hooks.wrap(torch, torch._C.Future, "add_done_callback", self._delivering_first)
        hooks.wrap(torch, torch._C, "_collect_all", self._collecting)

    def _returning_tensors(self, redispatch: Callable[..., Any]) -> hooks.Kernel:
        def kernel(keys: Any, *args: Any, **kwargs: Any) -> Any:
            thread, below = get_ident(), keys.remove(self._kernels.key)
            if thread in self.in_methods:
                return redispatch(below, *args, **kwargs)
            calls = self.in_methods[thread] = []
            try:
                results = redispatch(below, *args, **kwargs)
            finally:
                del self.in_methods[thread]
            if any(call in self._recorder.flights.in_the_air for call in calls):
                for result in flattened(results):
                    self._late_results.setdefault(self._storage_of(result), (result, []))[1].extend(calls)
            elif calls:
                self.for_tensors(results, calls[-1])
            return results

        return kernel

    def _calls_behind(self, tensor: Any) -> Sequence[Pending]:
        late = self._late_results.pop(self._storage_of(tensor), None) if self._late_results else None
        return late[1] if late else super()._calls_behind(tensor)

    def _follow_a_future(self, future: Any, calls: Sequence[Pending]) -> None:
        if calls:
            self._futures[future] = calls

    def _waiting_for_a_future(self, wait: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def wrapper(future: Any) -> Any:
            calls = self._futures.get(future)
            return self._recorder.wait(calls, (wait, (future,), {})) if calls else wait(future)

        return wrapper

    def _polling_a_future(self, done: Callable[[Any], bool]) -> Callable[[Any], bool]:
        def wrapper(future: Any) -> bool:
            if answer := done(future):
                self._recorder.deliver(self._futures.get(future, ()))
            return answer

        return wrapper

    def _delivering_first(self, add_callback: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def wrapper(future: Any, callback: Callable[[Any], Any]) -> Any:
            calls = self._futures.get(future)
            if not calls:
                return add_callback(future, callback)
            self._recorder.unwaited.discard(calls)

            def with_the_result(done: Any) -> Any:
                self._recorder.deliver(calls)
                return callback(done)

            return add_callback(future, with_the_result)

        return wrapper

    def _collecting(self, collect_all: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def wrapper(futures: Sequence[Any]) -> Any:
            is_ours = self._futures.__contains__
            return collect_all([each.then(lambda done: done.value()) if is_ours(each) else each for each in futures])

        return wrapper
