"""One model in training, of which every step leaves a snapshot."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gen_tests.checks.frameworks.interface import Framework, Trainer
from gen_tests.checks.numbers.errors import Array


@dataclass(frozen=True)
class Snapshot:
    """A model after a step, or before its first. All names are the twin's."""

    weights: dict[str, Array]
    buffers: dict[str, Array]
    unchanged_buffers: frozenset[str]
    """Those that are still as they were before the first step."""
    loss: float | None = None
    gradients: dict[str, Array] = field(default_factory=dict)
    weights_before: dict[str, Array] | None = None


class Trained:
    def __init__(self, framework: Framework, network: Any, trainer: Trainer, names: Mapping[str, str]) -> None:
        """`names` has the twin's name for each parameter and buffer that is to be compared."""
        self.framework, self.network, self.trainer, self.names = framework, network, trainer, names
        self._first_buffers = self._arrays(framework.buffers(network))
        self.snapshot, self.steps = self.now(), 0

    def now(self, **of_the_step: Any) -> Snapshot:
        # Read anew each time, since a wrapper may have replaced a tensor.
        weights = self._arrays(self.framework.parameters(self.network))
        buffers = self._arrays(self.framework.buffers(self.network))
        unchanged = (name for name, first in self._first_buffers.items() if np.array_equal(buffers.get(name), first))  # type: ignore[arg-type]
        return Snapshot(weights, buffers, frozenset(unchanged), **of_the_step)

    def step(self, batch: tuple[Any, Any], overflowing: list[str] | None = None) -> Snapshot:
        """`overflowing` names the parameters among which a gradient is to be infinite."""
        own_names = [own for own, name in self.names.items() if name in (overflowing or ())]
        with self.trainer.overflowing(own_names) if overflowing else contextlib.nullcontext():
            loss = self.trainer.step(*batch)
        gradients = {self.names[own]: each for own, each in self.trainer.gradients.items() if own in self.names}
        self.snapshot = self.now(loss=loss, gradients=gradients, weights_before=self.snapshot.weights)
        self.steps += 1
        return self.snapshot

    def _arrays(self, tensors: Mapping[str, Any]) -> dict[str, Array]:
        return {self.names[own]: self.framework.as_array(each) for own, each in tensors.items() if own in self.names}
