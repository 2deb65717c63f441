"""Follows the world that a process joins, and the groups that it makes in it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from threading import get_ident
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls.record import Group
from gen_tests.calls.recorder import Recorder
from gen_tests.frameworks.paddle.store import store_port
from gen_tests.frameworks.patching import require

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class World:
    def __init__(self, paddle: Any, recorder: Recorder) -> None:
        require(paddle, "distributed.collective._group_map", "distributed.collective._custom_gid")
        self._paddle, self._collective, self._recorder = paddle, paddle.distributed.collective, recorder
        # Weak: a group that outlives Python keeps Paddle's store serving during the exit, which can abort rank 0.
        self._groups: WeakKeyDictionary[Any, Group | None] = WeakKeyDictionary()
        self._has_met = False

    def install(self) -> None:
        core, stock = self._paddle.base.core, self._collective.new_group
        core.create_or_get_global_tcp_store = self._meeting(core.create_or_get_global_tcp_store)
        new_group = self._making_a_group(stock)
        for name, module in list(sys.modules.items()):  # Some have taken it by name.
            if name.startswith("paddle.distributed") and vars(module).get("new_group") is stock:
                module.new_group = new_group  # type: ignore[attr-defined]

    def group_of(self, process_group: Any) -> Group | None:
        """None for one whose calls are not recorded."""
        recorder = self._recorder
        if recorder.membership.world is None or process_group is None or get_ident() in recorder.busy_threads:
            return None
        group = self._groups.get(process_group)
        if group is None and process_group not in self._groups:
            self._take_in_new_groups()
            group = self._groups.setdefault(process_group, None)
            if group is None and process_group.size() > 1:  # Only Paddle's own tables say who is in a group.
                recorder.pass_over(f"a group of {process_group.size()} ranks", "it was not made by new_group")
        return group

    def group_with_id(self, ring_id: object) -> Group | None:
        known = self._collective._group_map.get(ring_id) if isinstance(ring_id, int) else None
        return self.group_of(getattr(known, "process_group", None))

    def _take_in_new_groups(self) -> None:
        """Paddle's table has them in the order in which they were made."""
        world = self._recorder.membership.world
        for known in list(self._collective._group_map.values()):
            if world and known.process_group is not None and known.process_group not in self._groups:
                name, on_host = world.next_name(known.ranks), is_on_host(known.process_group)
                group = self._groups[known.process_group] = Group(world, name, known.ranks, on_host=on_host)
                group.keeps_order = True  # Paddle's gloo does each on the spot.

    def _meeting(self, open_store: Callable[[], Any]) -> Callable[[], Any]:
        @functools.wraps(open_store)
        def meet() -> Any:
            if self._has_met:
                return open_store()
            size, rank = int(os.environ.get("PADDLE_TRAINERS_NUM", "1")), int(os.environ.get("PADDLE_TRAINER_ID", "0"))
            store = self._recorder.meet("init_parallel_env", size, rank, (open_store, (), {}))
            self._has_met = True
            self._recorder.membership.join(f"paddle:{store_port()}", size, rank)
            return store

        return meet

    def _making_a_group(self, make: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(make)
        def new_group(*args: Any, **kwargs: Any) -> Any:
            world = self._recorder.membership.world
            if world is None or not self._paddle.in_dynamic_mode():
                return make(*args, **kwargs)
            everyone, given = range(world.member.size), args[0] if args else kwargs.get("ranks")
            ranks = everyone if given is None else given
            among = ranks if self._collective._custom_gid else everyone  # An id of the user's own counts nothing.
            group = self._recorder.make_group(ranks, among, (make, args, kwargs))
            self._take_in_new_groups()  # so that one which is destroyed unused keeps its place in the order
            return group

        return new_group


def is_on_host(process_group: Any) -> bool:
    return type(process_group).__name__ == "ProcessGroupGloo"
