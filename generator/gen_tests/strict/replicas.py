"""The weights of data-parallel models, of which the supervisor gets checksums when a case or the model ends."""

from __future__ import annotations

import abc
import contextlib
import functools
import os
import threading
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from gen_tests.calls.entries import Place
from gen_tests.calls.record import Group, Record
from gen_tests.calls.system import System
from gen_tests.protocol import recorder
from gen_tests.protocol.events import Weights
from gen_tests.strict.buffers import BufferOf

__tracebackhide__ = True  # pytest leaves these frames out of a failure.


class Replica(abc.ABC):
    """This rank's copy of a model. It has taken a step once its weights have changed after its first gradient."""

    def __init__(self, wrapper: Any, group: Group, place: Place, buffer_of: BufferOf) -> None:
        self._buffer_of = buffer_of
        self.wrapper, self.group = weakref.ref(wrapper), group
        self.title = f"the {type(wrapper).__name__} at {os.path.basename(place.file)}:{place.line}"
        self.must_use_the_same = False  # The framework shares no gradient of a weight that only some ranks use.
        self._at_first_gradient: dict[str, str] | None = None
        self._since_local: dict[str, str] | None = None  # While it keeps its gradients to itself.
        self._may_differ = False
        self._shares_next_backward = False
        self._unused: list[str] | None = None
        self._before_loading: dict[str, str] = {}
        self._as_loaded: dict[str, str] | None = None

    @abc.abstractmethod
    def parameters(self) -> Mapping[str, Any]:
        """Those that all ranks are meant to share."""

    @abc.abstractmethod
    def is_trainable(self, parameter: Any) -> bool: ...

    @abc.abstractmethod
    def has_gradient(self, parameter: Any) -> bool: ...

    @abc.abstractmethod
    def is_told_to_share(self) -> bool: ...

    def go_local(self) -> None:
        """As under no_sync. A step from now on may rightly differ."""
        if self._since_local is None and not self._may_differ:
            self._since_local = self._checksums()

    def share(self) -> None:
        """The next backward will share its gradients, with all that have gathered."""
        self._look_for_a_local_step()
        self._since_local, self._shares_next_backward = None, True

    def leave_alone(self, reason: str) -> None:
        self._may_differ = True
        recorder.note(f"the weights of {self.title} were not compared, since {reason}")

    def after_backward(self) -> None:
        if not self.is_told_to_share():
            self.go_local()
        is_first_shared = self.must_use_the_same and self._shares_next_backward and self._unused is None
        if self._at_first_gradient is not None and not is_first_shared:
            return
        parameters = self._trained()
        unused = [name for name, parameter in parameters.items() if not self.has_gradient(parameter)]
        if len(unused) < len(parameters):
            self._at_first_gradient = self._at_first_gradient or self._checksums()
            self._unused = unused if is_first_shared else self._unused

    @contextlib.contextmanager
    def loading(self) -> Iterator[None]:
        """The state of some model is loaded, which may be this one's."""
        before = self._checksums()
        yield
        if (after := self._checksums()) != before:
            self._before_loading = self._before_loading if before == self._as_loaded else before
            self._as_loaded = after

    def weights(self, key: str) -> Weights:
        self._look_for_a_local_step()
        now = {} if self._may_differ else self._checksums()
        has_stepped = self._at_first_gradient not in (None, now)
        rank, ranks = self.group.record.member.rank, len(self.group.ranks)
        before_loading = self._before_loading if now == self._as_loaded else {}
        return Weights(rank, ranks, key, self.title, now, before_loading, has_stepped, self._unused)

    def _look_for_a_local_step(self) -> None:
        if not self._may_differ and self._since_local is not None and self._since_local != self._checksums():
            self.leave_alone("it took a step on gradients from under no_sync")

    def _trained(self) -> dict[str, Any]:
        """One that is frozen after its training still counts."""
        earlier = self._at_first_gradient or ()
        return {name: each for name, each in self.parameters().items() if name in earlier or self.is_trainable(each)}

    def _checksums(self) -> dict[str, str]:
        buffers = {name: self._buffer_of(parameter) for name, parameter in self._trained().items()}
        return {name: f"{each.dtype} {each.checksum()}" for name, each in buffers.items() if each}


class Replicas:
    def __init__(self) -> None:
        self._alive: dict[str, Replica] = {}
        self._made: Counter[str] = Counter()
        self._backwards = threading.local()

    def add(self, replica: Replica) -> None:
        """Its key is the same on all its ranks, which make their models in the same order."""
        group = f"{replica.group.record.member.address} {tuple(replica.group.name)}"
        self._made[group] += 1
        key = f"{group} {self._made[group]}"
        self._alive[key] = replica
        # Often a case's own variable, which must not live longer for our sake.
        weakref.finalize(replica.wrapper(), self._end, key, System.getpid()).atexit = False

    def __iter__(self) -> Iterator[Replica]:
        return iter(list(self._alive.values()))

    def of(self, wrapper: Any) -> Replica | None:
        return next((each for each in self if each.wrapper() is wrapper), None)

    def following_no_sync(self, no_sync: Callable[[Any], Any]) -> Callable[[Any], Any]:
        @functools.wraps(no_sync)
        def wrapper(model: Any) -> Any:
            if replica := self.of(model):
                replica.go_local()
            return no_sync(model)

        return wrapper

    def following_backward(self, run_backward: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(run_backward)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            is_inner = getattr(self._backwards, "is_running", False)  # as under recomputation
            self._backwards.is_running = True
            try:
                result = run_backward(*args, **kwargs)
            finally:
                self._backwards.is_running = is_inner
            for replica in () if is_inner else self:
                replica.after_backward()
            return result

        return wrapper

    def following_a_load(self, load: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(load)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            with contextlib.ExitStack() as stack:
                for replica in self:
                    stack.enter_context(replica.loading())
                return load(*args, **kwargs)

        return wrapper

    def end_case(self) -> None:
        for key, replica in list(self._alive.items()):
            recorder.record(replica.weights(key))

    def end_world(self, record: Record) -> None:
        for key, replica in list(self._alive.items()):
            if replica.group.record is record:
                self._end(key, System.getpid())

    def forget(self) -> None:
        self._alive.clear()

    def _end(self, key: str, pid: int) -> None:
        if pid == System.getpid() and (replica := self._alive.pop(key, None)):
            recorder.record(replica.weights(key))
