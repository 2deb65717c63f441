"""Follows the worlds that a process joins, and the groups that it makes in them."""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from gen_tests.calls.record import Group, Record
from gen_tests.calls.recorder import Recorder, seconds_in
from gen_tests.frameworks.patching import require
from gen_tests.frameworks.torch.ending import wait_until_gloo_is_idle
from gen_tests.frameworks.torch.groups import WITHOUT_PEERS, address_of
from gen_tests.frameworks.torch.recording import hooks

__tracebackhide__ = True  # pytest leaves these frames out of a failure.

Backend = tuple[Group, bool]  # One of a process group's, and whether it tells messages apart by their tags.


class Worlds:
    def __init__(self, torch: Any, recorder: Recorder) -> None:
        self._torch, self._c10d, self._recorder = torch, torch.distributed.distributed_c10d, recorder
        require(self._c10d, "_update_default_pg", "_new_group_with_tag", "_world.pg_map", "_world.pg_group_ranks")
        require(self._c10d, "ProcessGroup._get_backend", "ProcessGroup._device_types", "ProcessGroup.unbox")
        require(torch, "_C._distributed_c10d.Backend")
        # Weak, because a group closes its connections only when the last reference to it goes.
        self._known: WeakKeyDictionary[Any, dict[str, Backend]] = WeakKeyDictionary()
        self._lock = threading.RLock()

    def install(self) -> None:
        torch, c10d, native = self._torch, self._c10d, self._torch._C._distributed_c10d
        for name, wrapping in (
            ("init_process_group", self._meeting),
            ("_update_default_pg", self._following_the_world),
            ("_new_group_with_tag", self._making_a_group),
            ("destroy_process_group", self._destroying),
        ):
            stock = getattr(c10d, name)
            setattr(c10d, name, functools.wraps(stock)(wrapping(stock)))
            if hasattr(torch.distributed, name):
                setattr(torch.distributed, name, getattr(c10d, name))
        for name in {"shutdown", "abort"} & vars(c10d.ProcessGroup).keys():
            hooks.wrap(torch, c10d.ProcessGroup, name, _letting_gloo_finish)
        for name in hooks.communicating_methods(native.Backend):
            hooks.wrap(torch, native.Backend, name, self._going_round_the_operators)
        for kind in (c10d.ProcessGroup, native.Backend, *native.Backend.__subclasses__()):
            for name in {"set_timeout", "_set_default_timeout"} & vars(kind).keys():
                hooks.wrap(torch, kind, name, self._changing_a_timeout)

    def backend(self, process_group: Any, device: str) -> Backend | None:
        """None for one whose calls are not recorded."""
        known = self._known.get(process_group)
        if known is None:
            self._take_in_new_groups()
            if process_group not in self._known:
                self._known[process_group] = {}
                self._pass_over(process_group, "it was not made by new_group")
            known = self._known[process_group]
        return known.get(device)

    def _meeting(self, init: Callable[..., Any]) -> Callable[..., Any]:
        def init_process_group(*args: Any, **kwargs: Any) -> Any:
            size, rank = os.environ.get("WORLD_SIZE", ""), os.environ.get("RANK", "")
            is_whole_job = size.isdigit() and rank.isdigit() and kwargs.get("world_size", -1) in (-1, int(size))
            if not is_whole_job or len(args) > 2 or "store" in kwargs:
                result = init(*args, **kwargs)
            else:
                timeout = seconds_in(kwargs.get("timeout"))
                result = self._recorder.meet("init_process_group", int(size), int(rank), (init, args, kwargs), timeout)
            self._take_in_new_groups()
            return result

        return init_process_group

    def _following_the_world(self, update: Callable[[Any], None]) -> Callable[[Any], None]:
        def update_default_group(process_group: Any) -> None:
            update(process_group)
            self._known.clear()
            self._recorder.membership.leave()
            if process_group is None:
                return
            if address := self._address_of(process_group):
                self._recorder.membership.join(address, process_group.size(), process_group.rank())
            else:
                self._pass_over(process_group, "its store does not say which processes share it")

        return update_default_group

    def _making_a_group(self, make: Callable[..., Any]) -> Callable[..., Any]:
        def new_group(*args: Any, **kwargs: Any) -> Any:
            world = self._recorder.membership.world
            if world is None:
                return make(*args, **kwargs)
            given = inspect.signature(make).bind(*args, **kwargs).arguments
            everyone = range(world.member.size)
            ranks = everyone if given.get("ranks") is None else given["ranks"]
            among = ranks if given.get("use_local_synchronization") else everyone
            backend = given.get("backend") or self._backend_asked_for(self._c10d._world.default_pg)
            connecting = () if str(backend).lower() in WITHOUT_PEERS else ranks
            timeout = seconds_in(given.get("timeout"))
            group = self._recorder.make_group(connecting, among, (make, args, kwargs), timeout)
            self._take_in_new_groups()
            return group

        return new_group

    def _destroying(self, destroy: Callable[..., Any]) -> Callable[..., Any]:
        def destroy_process_group(group: Any = None, *args: Any, **kwargs: Any) -> Any:
            self._take_in_new_groups()  # so that one which has never been used keeps its place in the order
            if not args and not kwargs and (group is None or group is self._c10d._world.default_pg):
                self._recorder.membership.leave()  # now, since NCCL may wait here for a peer that waits for us
            return destroy(group, *args, **kwargs)

        return destroy_process_group

    def _going_round_the_operators(self, method: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(backend: Any, *args: Any, **kwargs: Any) -> Any:
            reason = "the test calls a backend's own methods"
            groups = {group for native, group in self._backends() if native is backend}
            for group in groups:
                group.miss(reason)
            if not groups and backend.size() > 1 and "fake" not in type(backend).__name__.lower():
                self._recorder.pass_over(f"a group of {backend.size()} ranks", reason)
            return method(backend, *args, **kwargs)

        return wrapper

    def _changing_a_timeout(self, change: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> None:
            change(*args, **kwargs)
            for native, group in self._backends():
                group.timeout = _timeout_of(native)

        return wrapper

    def _backends(self) -> list[tuple[Any, Group]]:
        self._take_in_new_groups()
        return [
            (process_group._get_backend(self._torch.device(device)), group)
            for process_group, known in list(self._known.items())
            for device, (group, _) in known.items()
        ]

    def _take_in_new_groups(self) -> None:
        """PyTorch's table has them in the order in which they were made."""
        if world := self._recorder.membership.world:
            with self._lock:
                for process_group, ranks in list(self._c10d._world.pg_group_ranks.items()):
                    is_member = isinstance(process_group, self._c10d.ProcessGroup)
                    if is_member and process_group not in self._known:
                        self._known[process_group] = self._describe(world, process_group, sorted(ranks, key=ranks.get))

    def _describe(self, world: Record, process_group: Any, ranks: list[int]) -> dict[str, Backend]:
        if len(ranks) < 2 or self._backend_asked_for(process_group) in WITHOUT_PEERS:
            return {}
        is_in_its_place = ranks[process_group.rank() :][:1] == [world.member.rank] and max(ranks) < world.member.size
        if not is_in_its_place or self._address_of(process_group) != self._address_of(self._c10d._world.default_pg):
            self._pass_over(process_group, "it is not part of the default group's world")
            return {}
        name = world.next_name(ranks)
        if type(process_group) is not self._c10d.ProcessGroup or not process_group._device_types:
            self._pass_over(process_group, "its class goes round PyTorch's operators")
            return {}
        natives = {device.type: process_group._get_backend(device) for device in process_group._device_types}
        kinds = {device: native.name().lower() for device, native in natives.items()}
        by_kind: dict[str, Backend] = {}
        for device, kind in kinds.items():
            own_name = name._replace(backend=kind) if len(set(kinds.values())) > 1 else name
            group = Group(world, own_name, ranks, on_host=kind == "gloo")
            group.timeout = _timeout_of(natives[device])
            by_kind.setdefault(kind, (group, "ccl" not in kind))  # NCCL and its kin ignore tags.
        return {device: by_kind[kind] for device, kind in kinds.items()}

    def _pass_over(self, process_group: Any, reason: str) -> None:
        if process_group.size() > 1 and self._backend_asked_for(process_group) not in WITHOUT_PEERS:
            self._recorder.pass_over(f"a group of {process_group.size()} ranks", reason)

    def _backend_asked_for(self, process_group: Any) -> str:
        return str(self._c10d._world.pg_map.get(process_group, ("", None))[0]).lower()

    def _address_of(self, process_group: Any) -> str | None:
        return address_of(self._c10d._world.pg_map.get(process_group, (None, None))[1])


def _letting_gloo_finish(shut_down: Callable[..., Any]) -> Callable[..., Any]:
    """Tensors that C++ has made become Python's in our kernels, and then gloo needs the GIL to release them."""

    def wrapper(*args: Any, **kwargs: Any) -> None:
        shut_down(*args, **kwargs)
        wait_until_gloo_is_idle()

    return wrapper


def _timeout_of(backend: Any) -> float:
    return seconds_in(getattr(getattr(backend, "options", None), "_timeout", None))
