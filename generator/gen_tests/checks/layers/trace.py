"""Copies of what enters and leaves each layer during one step, and of the gradients there. It changes no value."""

import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from gen_tests.checks.frameworks.interface import Tensor
from gen_tests.checks.models.trained import Trained

INPUT, OUTPUT = "input", "output"


@dataclasses.dataclass(eq=False)
class LayerCall:
    layer: str
    caller: "LayerCall | None"
    is_recomputation: bool


@dataclasses.dataclass(eq=False)
class Sighting:
    """One tensor, where it enters or leaves one call."""

    call: LayerCall
    side: str
    slot: tuple[Hashable, ...]
    tensor: Hashable
    """Equal where the same tensor is seen again, if the trace tells tensors apart."""
    value: Tensor
    gradient: Tensor = None
    gradient_time: int = 0


class Trace(contextlib.AbstractContextManager["Trace"]):
    def __init__(self, model: Trained, tells_tensors_apart: bool = False) -> None:
        """Telling tensors apart keeps them alive, which is for the twin alone."""
        self._framework, self._model = model.framework, model
        self._kept: list[Tensor] | None = [] if tells_tensors_apart else None
        self._open: list[LayerCall] = []
        self._clock = itertools.count(1)
        self._undo = contextlib.ExitStack()
        self._is_in_forward = self._has_begun = False
        self.calls: list[LayerCall] = []
        self.sightings: list[Sighting] = []
        self.gradient_factor = model.trainer.gradient_factor()
        self.layers = self._framework.layers(model.network)

    def __enter__(self) -> "Trace":
        hooked = set()
        for name, layer in self.layers.items():
            if id(layer) not in hooked:
                hooked.add(id(layer))
                hooks = functools.partial(self._before, name), functools.partial(self._after, name)
                for undo in self._framework.on_call(layer, *hooks):
                    self._undo.callback(undo)
        for owner, method in self._model.trainer.forward_passes():
            self._mark_as_forward(owner, method)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def _mark_as_forward(self, owner: object, name: str) -> None:
        method: Callable[..., Any] = getattr(owner, name)

        def marked(*args: Any, **kwargs: Any) -> Any:
            self._is_in_forward = self._has_begun = True
            self._open.clear()  # A recomputation may have stopped halfway.
            try:
                return method(*args, **kwargs)
            finally:
                self._is_in_forward = False

        own = vars(owner)
        self._undo.callback(*((own.__setitem__, name, method) if name in own else (own.pop, name)))
        own[name] = marked

    def _before(self, layer: str, arguments: Mapping[Any, Any]) -> None:
        if self._has_begun:  # A pipeline first runs its layers to learn their shapes.
            call = LayerCall(layer, self._open[-1] if self._open else None, not self._is_in_forward)
            self.calls.append(call)
            self._open.append(call)
            self._see(call, INPUT, (), arguments)

    def _after(self, layer: str, result: Any) -> None:
        while self._open:
            if (call := self._open.pop()).layer == layer:
                self._see(call, OUTPUT, (), [result] if self._framework.is_tensor(result) else result)
                return

    def _see(self, call: LayerCall, side: str, slot: tuple[Any, ...], value: Any) -> None:
        if self._framework.is_tensor(value):
            self._copy(call, side, slot, value)
        elif isinstance(value, tuple | list | dict):
            for key, part in value.items() if isinstance(value, dict) else enumerate(value):
                self._see(call, side, (*slot, key), part)
        elif dataclasses.is_dataclass(value) and not isinstance(value, type):
            self._see(
                call, side, slot, {each.name: getattr(value, each.name, None) for each in dataclasses.fields(value)}
            )

    def _copy(self, call: LayerCall, side: str, slot: tuple[Hashable, ...], tensor: Tensor) -> None:
        identity = None
        if self._kept is not None:
            self._kept.append(tensor)
            identity = id(tensor), self._framework.version(tensor)
        sighting = Sighting(call, side, slot, identity, self._framework.copy(tensor))
        if sighting.value is None:
            return
        self.sightings.append(sighting)

        def listen(gradient: Tensor) -> None:
            if gradient is not None and sighting.gradient is None:
                sighting.gradient, sighting.gradient_time = self._framework.copy(gradient), next(self._clock)

        if undo := self._framework.on_gradient(tensor, listen):
            self._undo.callback(undo)
