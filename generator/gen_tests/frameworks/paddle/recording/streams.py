"""Paddle's ways to wait for asynchronous calls without their tasks."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from gen_tests.calls.recorder import Recorder
from gen_tests.frameworks.paddle.cpu.spellings import device_modules
from gen_tests.frameworks.paddle.recording.worlds import World

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


def install(paddle: Any, recorder: Recorder, world: World) -> None:
    def after(owner: Any, name: str, act: Callable[..., None]) -> None:
        if function := getattr(owner, name, None):

            @functools.wraps(function)
            def wrapper(*args: Any, **kwargs: Any) -> Any:
                result = function(*args, **kwargs)
                act(*args, **kwargs)
                return result

            setattr(owner, name, wrapper)

    def for_the_device(*args: Any, **kwargs: Any) -> None:
        recorder.wait_for_all(lambda group: True)

    def for_a_group(tensor: Any, ring_id: int = 0) -> None:
        wanted = world.group_with_id(ring_id)
        recorder.wait_for_all(lambda group: group is wanted)

    def by_hand(process_group: Any, *args: Any, **kwargs: Any) -> None:
        """Events and other streams may now wait for the group's, which we cannot follow."""
        if wanted := world.group_of(process_group):
            wanted.is_waited_for_by_hand = True
            recorder.wait_for_all(lambda group: group is wanted)

    for module in device_modules():
        after(module, "synchronize", for_the_device)
    after(paddle.distributed.communication.group, "_sync_comm_stream", for_a_group)
    for backend in paddle.base.core.ProcessGroup.__subclasses__():
        after(backend, "get_stream", by_hand)
