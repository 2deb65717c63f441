"""The loss, gradients, updates and buffers against the twin's. These decide a check; the layers only locate."""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from gen_tests.checks.models.shares import Share
from gen_tests.checks.models.trained import Snapshot
from gen_tests.checks.numbers import errors
from gen_tests.checks.numbers.errors import EPSILON, Array, Error, largest, scale_of
from gen_tests.checks.numbers.noise import Noise, Sample, sample_of

LOSS, GRADIENT, UPDATE, WEIGHT, BUFFER = "loss", "gradient", "update", "weight", "buffer"


class Quantity(NamedTuple):
    kind: str
    name: str = ""


class Compared(NamedTuple):
    """This rank's part of a quantity, and the twin's."""

    ours: Array
    twins: Array
    scale: float
    slack: Array | float = 0


class Observed(NamedTuple):
    """All that any rank needs to judge one rank's part."""

    error: Error
    whole: Quantity
    scale: float
    fraction: float
    is_rounded: bool


class Measured(NamedTuple):
    error: Error
    tolerance: Error

    @property
    def is_wrong(self) -> bool:
        return self.error.over(self.tolerance) > 1


class Judge:
    def __init__(
        self,
        dtype: str,
        storage_epsilons: Mapping[str, float],
        integer_buffers: Collection[str],
        tolerance: float | None,
    ) -> None:
        """A user's `tolerance` replaces noise, slopes and updates with one limit on the largest error."""
        self.tolerance, self._dtype, self._storage_epsilons = tolerance, dtype, storage_epsilons
        self.compares_updates = tolerance is None
        self._integer_buffers = integer_buffers
        self._noise = Noise(dtype)
        self._unsteady: dict[str, Any] = {}
        self._twins: dict[Quantity, Array] = {}
        self._scales: dict[Quantity, float] = {}
        self.compared: dict[Quantity, Compared] = {}

    def expect(self, twins: Snapshot, has_plain_updates: bool) -> None:
        if not has_plain_updates:
            self._mark_unsteady(twins.gradients)
        self._twins = dict(self._quantities(twins))
        self._scales = {
            quantity: (errors.finite_scale if quantity.kind == BUFFER else scale_of)(array)
            for quantity, array in self._twins.items()
        }

    def observe(self, ours: Snapshot, shares: Mapping[str, Share]) -> dict[Quantity, Observed]:
        tops: dict[str, float] = {}
        for (kind, _), scale in self._scales.items():
            tops[kind] = max(tops.get(kind, 0), scale)
        self.compared, observed = {}, {}
        for quantity, own in self._quantities(ours):
            share = shares.get(quantity.name, Share("", lambda whole: whole, None))
            whole = quantity._replace(name=share.source)
            if whole not in self._twins:
                continue
            part, scale, slack = share.of(self._twins[whole]), self._scales[whole], self._slack(quantity, ours, tops)
            own, part = self._comparable(whole, own, part, share)
            if self.tolerance is not None and quantity.kind != BUFFER:
                scale = max(scale_of(part), tops[quantity.kind] / 100)
            compared = self.compared[quantity] = Compared(own, part, scale, slack)
            fraction = errors.fraction_of(part, self._twins[whole])
            observed[quantity] = Observed(
                errors.measure(*compared), whole, scale, fraction, quantity.name not in self._integer_buffers
            )
        return observed

    def noise_in(self, perturbed: Snapshot) -> dict[Quantity, Sample]:
        return {
            quantity: sample_of(*self._comparable(quantity, array, self._twins[quantity]), self._scales[quantity])
            for quantity, array in self._quantities(perturbed)
            if quantity in self._twins and array.shape == self._twins[quantity].shape
        }

    def add_noise(self, samples: Mapping[Quantity, Sample]) -> None:
        for quantity, sample in samples.items():
            self._noise.add(quantity, sample)

    def measured(self, observed: Mapping[Quantity, Observed]) -> dict[Quantity, Measured]:
        return {quantity: Measured(each.error, self._tolerance_for(each)) for quantity, each in observed.items()}

    def sees_updates(self) -> bool:
        """Whether the last step has moved some weight of this rank by well more than its rounding."""
        updates = (each for quantity, each in self.compared.items() if quantity.kind == UPDATE)
        return any((np.abs(each.twins) > 4 * each.slack).any() for each in updates)

    def _tolerance_for(self, observed: Observed) -> Error:
        if self.tolerance is None:
            return self._noise.tolerance(observed.whole, observed.scale, observed.fraction, observed.is_rounded)
        # Adam magnifies a gradient's error, in the elements that are compared, by up to 1 / sqrt(tolerance).
        return Error(2 * math.sqrt(self.tolerance) if observed.whole.kind == UPDATE else self.tolerance, math.inf)

    def _quantities(self, snapshot: Snapshot) -> Iterator[tuple[Quantity, Array]]:
        if snapshot.loss is not None:
            yield Quantity(LOSS), np.array(snapshot.loss)
        yield from ((Quantity(GRADIENT, name), each) for name, each in snapshot.gradients.items())
        before = snapshot.weights_before if self.compares_updates else None
        if before:  # A weight's change is far smaller than the weight, so it shows a fault far sooner.
            yield from ((Quantity(UPDATE, name), each - before[name]) for name, each in snapshot.weights.items())
        if not before or self.tolerance is not None:
            yield from ((Quantity(WEIGHT, name), each) for name, each in snapshot.weights.items())
        yield from ((Quantity(BUFFER, name), each) for name, each in snapshot.buffers.items())

    def _comparable(
        self, whole: Quantity, ours: Array, twins: Array, share: Share | None = None
    ) -> tuple[Array, Array]:
        if whole.kind == BUFFER:
            return errors.without_shared_infinities(ours, twins)
        if whole.kind in (UPDATE, WEIGHT) and whole.name in self._unsteady:
            is_unsteady = self._unsteady[whole.name]
            return np.where(share.of(is_unsteady.astype(np.float32)) if share else is_unsteady, twins, ours), twins
        return ours, twins

    def _slack(self, quantity: Quantity, ours: Snapshot, tops: Mapping[str, float]) -> Array | float:
        if quantity.kind in (LOSS, BUFFER) or (self.tolerance is not None and quantity.kind != UPDATE):
            return 0
        # Some gradients are zero but for rounding (an attention key's bias), and have no scale of their own.
        beside_the_largest = EPSILON["float32"] * tops[quantity.kind]
        if quantity.kind == GRADIENT:
            return beside_the_largest
        rounding: Array = 2 * self._storage_epsilons[quantity.name] * np.abs(ours.weights[quantity.name])
        return rounding + beside_the_largest

    def _mark_unsteady(self, gradients: Mapping[str, Array]) -> None:
        """Adam and its kind divide a gradient by its size, so rounding steers the weights whose gradient is tiny."""
        usual_error = 1e-4 if self._dtype == "float32" else 10 * EPSILON[self._dtype]
        fraction = math.sqrt(usual_error if self.tolerance is None else self.tolerance)
        least_scale = max(map(largest, gradients.values()), default=0) / 100
        for name, gradient in gradients.items():
            is_tiny = np.abs(gradient) < fraction * max(largest(gradient), least_scale)
            self._unsteady[name] = is_tiny | self._unsteady.get(name, False)
