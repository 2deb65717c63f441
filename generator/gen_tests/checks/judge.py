"""One rank's loss, gradients, updates and buffers against the twin's. These decide a check; layers only locate."""

import math
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from gen_tests.checks.models.shares import Share
from gen_tests.checks.models.trained import Snapshot
from gen_tests.checks.numbers.errors import EPSILON, Array, Error, finite_scale, largest, measure, scale_of
from gen_tests.checks.numbers.errors import without_shared_infinities as finite_parts
from gen_tests.checks.numbers.noise import Noise

LOSS, GRADIENT, UPDATE, WEIGHT, BUFFER = "loss", "gradient", "update", "weight", "buffer"


class Quantity(NamedTuple):
    kind: str
    name: str = ""


class Compared(NamedTuple):
    ours: Array
    twins: Array
    scale: float
    slack: Array | float = 0


class Measured(NamedTuple):
    error: Error
    tolerance: Error

    @property
    def is_wrong(self) -> bool:
        return self.error.over(self.tolerance) > 1


@dataclass
class Judge:
    shares: Mapping[str, Share]
    dtype: str
    storage_epsilons: Mapping[str, float]
    tolerance: float | None
    """The user's. It replaces noise, slopes and updates with one limit on losses, gradients and weights."""

    def __post_init__(self) -> None:
        self._noise = Noise(self.dtype)
        self._unsteady: dict[str, Any] = {}
        self._errors: dict[Quantity, Error] = {}
        self.compared: dict[Quantity, Compared] = {}

    def compare(self, ours: Snapshot, twins: Snapshot, buffers: list[str], has_plain_updates: bool) -> None:
        if not has_plain_updates:
            self._mark_unsteady(twins)
        self._buffers = buffers
        self.compared = dict(self._pairs(ours, twins))
        self._errors = {quantity: measure(*each) for quantity, each in self.compared.items()}

    def measured(self) -> dict[Quantity, Measured]:
        return {quantity: Measured(error, self._tolerance_of(quantity)) for quantity, error in self._errors.items()}

    def add_noise(self, perturbed: Snapshot, twins: Snapshot) -> None:
        for quantity, each in self._pairs(self.own_part(perturbed), twins):
            self._noise.add(quantity, each.ours, each.twins, each.scale)

    def typical_tolerance(self) -> float:
        """Of this rank's gradients."""
        tolerances = [self._tolerance_of(each).largest for each in self._errors if each.kind == GRADIENT]
        return statistics.median(tolerances) if tolerances else 0.0

    def own_part(self, whole: Snapshot) -> Snapshot:
        def parts(arrays: Mapping[str, Array]) -> dict[str, Array]:
            return {
                name: share.of(arrays[share.source]) for name, share in self.shares.items() if share.source in arrays
            }

        before = None if whole.weights_before is None else parts(whole.weights_before)
        buffers, gradients = parts(whole.buffers), parts(whole.gradients)
        return Snapshot(parts(whole.weights), buffers, whole.unchanged_buffers, whole.loss, gradients, before)

    def _tolerance_of(self, quantity: Quantity) -> Error:
        if self.tolerance is not None:
            return Error(self.tolerance, math.inf)
        return self._noise.tolerance(quantity, self.compared[quantity].scale)

    def _pairs(self, ours: Snapshot, twins: Snapshot) -> Iterator[tuple[Quantity, Compared]]:
        if ours.loss is not None and twins.loss is not None:
            yield Quantity(LOSS), Compared(np.array(ours.loss), np.array(twins.loss), scale_of(np.array(twins.loss)))
        yield from self._gradients(ours, twins)
        yield from self._weights(ours, twins)
        for name in self._buffers:
            share = self.shares[name]
            whole = twins.buffers[share.source]
            # A buffer may grow, as a cache does.
            if name in ours.buffers and ours.buffers[name].shape == (part := share.of(whole)).shape:
                yield Quantity(BUFFER, name), Compared(*finite_parts(ours.buffers[name], part), finite_scale(whole))

    def _gradients(self, ours: Snapshot, twins: Snapshot) -> Iterator[tuple[Quantity, Compared]]:
        scales = {name: scale_of(whole) for name, whole in twins.gradients.items()}
        top = max(scales.values(), default=0)
        for name, gradient in ours.gradients.items():
            share = self.shares[name]
            if share.source not in scales:
                continue
            part = share.of(twins.gradients[share.source])
            # Some gradients are zero but for rounding (an attention key's bias), and have no scale of their own.
            if self.tolerance is None:
                yield Quantity(GRADIENT, name), Compared(gradient, part, scales[share.source], EPSILON["float32"] * top)
            else:
                yield Quantity(GRADIENT, name), Compared(gradient, part, max(scale_of(part), top / 100))

    def _weights(self, ours: Snapshot, twins: Snapshot) -> Iterator[tuple[Quantity, Compared]]:
        """A weight's change is far smaller than the weight, so it shows a fault far sooner."""
        as_updates = self.tolerance is None and twins.weights_before is not None
        wholes = _updates(twins) if as_updates else twins.weights
        scales = {name: scale_of(whole) for name, whole in wholes.items()}
        top = max(scales.values(), default=0)
        for name, own in (_updates(ours) if as_updates else ours.weights).items():
            share = self.shares[name]
            part = share.of(wholes[share.source])
            if name in self._unsteady:
                own = np.where(self._unsteady[name], part, own)
            if self.tolerance is not None:
                yield Quantity(WEIGHT, name), Compared(own, part, max(scale_of(part), top / 100))
                continue
            rounding = 2 * self.storage_epsilons[name] * np.abs(ours.weights[name]) + EPSILON["float32"] * top
            yield Quantity(UPDATE if as_updates else WEIGHT, name), Compared(own, part, scales[share.source], rounding)

    def _mark_unsteady(self, twins: Snapshot) -> None:
        """Adam and its kind divide a gradient by its size, so rounding steers the weights whose gradient is tiny."""
        usual = 1e-4 if self.dtype == "float32" else 10 * EPSILON[self.dtype]
        fraction = math.sqrt(usual if self.tolerance is None else self.tolerance)
        floor = max(map(largest, twins.gradients.values()), default=0) / 100
        for name, share in self.shares.items():
            if share.source in twins.gradients:
                gradient = share.of(twins.gradients[share.source])
                is_tiny = np.abs(gradient) < fraction * max(largest(gradient), floor)
                self._unsteady[name] = is_tiny | self._unsteady.get(name, False)


def _updates(snapshot: Snapshot) -> dict[str, Array]:
    assert snapshot.weights_before is not None
    return {name: weight - snapshot.weights_before[name] for name, weight in snapshot.weights.items()}
