"""Records the all-reduces of DataParallel's gradients.

Its reducer makes them from C++, in hooks on the parameters. It starts its buckets in order, each once all of its
parameters have their gradients or are known to be unused. Hooks of ours, just before and after its own, follow that.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from weakref import WeakKeyDictionary, ref

from gen_tests.calls.entries import Signature
from gen_tests.calls.record import Group, Pending
from gen_tests.calls.recorder import Recorder, Request
from gen_tests.frameworks.paddle.recording.methods import dtype_name
from gen_tests.frameworks.paddle.recording.worlds import World
from gen_tests.frameworks.patching import require

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class _Buckets:
    """It holds no parameter, since its hooks would keep that alive for good."""

    def __init__(self, recorder: Recorder, group: Group, waiting: list[Pending], arguments: Sequence[Any]) -> None:
        parameters, self._buckets, is_sparse, _, _, self._looks_for_unused = arguments
        self._recorder, self._group, self._waiting = recorder, group, waiting
        self._nodes = [parameter.grad_fn.node_ptr() for parameter in parameters]
        self._parameters = list(map(ref, parameters))
        self._signatures = [
            None if is_sparse[each[0]] else _sum_of([parameters[n] for n in each]) for each in self._buckets
        ]
        self._unused: set[int] | None = None
        self._missing: list[set[int]] = []  # For each bucket that has yet to start, the gradients that it lacks.

    def prepare(self, outputs: Iterable[Any]) -> None:
        if self._unused is None or self._looks_for_unused:
            used = _nodes_behind(outputs)
            self._unused = {index for index, node in enumerate(self._nodes) if node not in used}
        self._missing = [set(bucket) - self._unused for bucket in self._buckets]

    def before_gradient(self, bucket: int, index: int) -> None:
        started = len(self._buckets) - len(self._missing)
        if bucket >= started:
            self._missing[bucket - started].discard(index)
        while self._missing and not self._missing[0]:
            self._start(self._signatures[-len(self._missing)], self._buckets[-len(self._missing)])
            del self._missing[0]
            if not self._missing and self._looks_for_unused:  # The ranks then tell one another which they have used.
                self._start(Signature("all_reduce", "int32", (len(self._nodes),), "SUM"), [])
        if self._waiting:
            self._recorder.begin_wait(self._waiting)

    def after_gradient(self) -> None:
        if self._waiting:
            self._recorder.end_wait(self._waiting)
            self._waiting.clear()

    def _start(self, signature: Signature | None, bucket: Sequence[int]) -> None:
        if signature is None:
            self._group.miss("DataParallel sums sparse gradients from C++")
            return
        place = self._recorder.callers.find(sys._getframe())._replace(maker="DataParallel's gradient")
        call = self._recorder.issue(self._group, signature, place)
        self._waiting.append(call)
        self._recorder.start_unseen(call, Request(signature, place, True, False, lambda: (self._gradients(bucket), [])))

    def _gradients(self, bucket: Sequence[int]) -> list[Any]:
        parameters = (self._parameters[index]() for index in bucket)
        return [parameter._grad_ivar() for parameter in parameters if parameter is not None]


def install(paddle: Any, recorder: Recorder, world: World) -> None:
    core = paddle.base.core
    require(core, "EagerReducer.prepare_for_backward", "eager.run_backward", "GradNodeBase.node_ptr")
    require(paddle.Tensor, "_register_backward_hook", "grad_fn", "_grad_ivar")
    stock_init, stock_prepare = core.EagerReducer.__init__, core.EagerReducer.prepare_for_backward
    followed: WeakKeyDictionary[Any, _Buckets] = WeakKeyDictionary()
    waiting: list[Pending] = []  # The calls of the reducer's hook that is running.

    @functools.cache
    def watch_for_errors() -> None:
        """Not before the first reducer, so that other tests' backward is as it was."""
        core.eager.run_backward = _failing_with(core.eager.run_backward, recorder, waiting)

    def buckets_of(args: Sequence[Any]) -> _Buckets | None:
        group = world.group_of(args[3]) if len(args) > 3 else None
        if group is None:
            return None
        try:
            return _Buckets(recorder, group, waiting, args)
        except (AttributeError, LookupError, TypeError, ValueError):
            group.miss("gen_tests does not know this release's DataParallel")
            return None

    def init(reducer: Any, *args: Any) -> None:
        buckets = buckets_of(args)
        if buckets is None:
            stock_init(reducer, *args)
            return
        followed[reducer] = buckets
        watch_for_errors()
        for number, bucket in enumerate(args[1]):
            for index in bucket:
                args[0][index]._register_backward_hook(functools.partial(buckets.before_gradient, number, index))
        stock_init(reducer, *args)
        for parameter in args[0]:
            parameter._register_backward_hook(buckets.after_gradient)

    def prepare_for_backward(reducer: Any, tensors: Any) -> None:
        stock_prepare(reducer, tensors)
        if buckets := followed.get(reducer):
            buckets.prepare(tensors)

    core.EagerReducer.__init__, core.EagerReducer.prepare_for_backward = init, prepare_for_backward


def _failing_with(run_backward: Callable[..., Any], recorder: Recorder, waiting: list[Pending]) -> Callable[..., Any]:
    @functools.wraps(run_backward)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        try:
            return run_backward(*args, **kwargs)
        finally:
            if waiting:  # The reducer's hook has raised, so ours after it has not run.
                recorder.fail(waiting)
                waiting.clear()

    return wrapper


def _sum_of(parameters: Sequence[Any]) -> Signature:
    size = sum(math.prod(parameter.shape) for parameter in parameters)
    return Signature("all_reduce", dtype_name(parameters[0].dtype), (size,), "SUM")


def _nodes_behind(outputs: Iterable[Any]) -> set[int]:
    """Of the graph of gradients."""
    found: set[int] = set()
    nodes = [output.grad_fn for output in outputs if not output.stop_gradient and output.grad_fn]
    while nodes:
        for node in nodes.pop().next_functions:
            if node and node.node_ptr() not in found:
                found.add(node.node_ptr())
                nodes.append(node)
    return found
