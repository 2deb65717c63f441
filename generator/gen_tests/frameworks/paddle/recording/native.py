"""Notes where Paddle is set to communicate from C++, since such a call may pair up with another rank's from Python."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

from gen_tests.calls.recorder import Recorder
from gen_tests.frameworks.paddle.recording.worlds import World

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

# Kernels that communicate, by the position of their group's id among their arguments.
_KERNELS = {
    1: (
        *("all_reduce", "all_reduce_", "all_gather", "all_to_all", "broadcast", "broadcast_", "reduce", "reduce_"),
        *("reduce_scatter", "mp_allreduce_sum", "mp_allreduce_sum_", "c_allreduce_sum", "c_allreduce_sum_"),
    ),
    3: (
        *("c_concat", "c_softmax_with_cross_entropy", "class_center_sample", "margin_cross_entropy"),
        *("global_gather", "global_scatter"),
    ),
}


def install(paddle: Any, recorder: Recorder, world: World) -> None:
    def before(owner: Any, name: str, note: Callable[[tuple[Any, ...]], None], kind: Any = lambda f: f) -> None:
        if function := getattr(owner, name, None):

            @functools.wraps(function)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                note(args)
                return function(*args, **kwargs)

            setattr(owner, name, kind(wrapper))

    def in_a_kernel(name: str, position: int, args: tuple[Any, ...]) -> None:
        if len(args) > position and (group := world.group_with_id(args[position])):
            group.miss(f"Paddle's kernel {name} makes them from C++")

    def passing_over(whose: str, _: object) -> None:
        if os.environ.get("PADDLE_TRAINERS_NUM", "1") != "1":  # These may form their world from C++ too.
            recorder.pass_over(whose, "Paddle makes them from C++")

    for position, names in _KERNELS.items():
        for name in names:
            before(paddle._C_ops, name, functools.partial(in_a_kernel, name, position))
    core = paddle.base.core
    before(paddle._C_ops, "sync_batch_norm_", functools.partial(passing_over, "SyncBatchNorm"))
    before(getattr(core, "ProcessMesh", None), "__init__", functools.partial(passing_over, "tensors on a ProcessMesh"))
    for name in ("create_gloo_comm_context", "create_nccl_comm_context", "create_bkcl_comm_context"):
        manager = getattr(core, "CommContextManager", None)
        before(manager, name, functools.partial(passing_over, "static graphs"), staticmethod)
