"""Every layer's tensors from all ranks, beside the twin's, in running order."""

import functools
import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from gen_tests.checks.degrees import Position
from gen_tests.checks.layers.lining_up import Held, Lined, line_up
from gen_tests.checks.layers.pairing import Outline, pair_layers
from gen_tests.checks.layers.points import (
    BACKWARD,
    FORWARD,
    RECOMPUTATION,
    Point,
    Site,
    calls_by_layer,
    running_order,
    table_of,
)
from gen_tests.checks.layers.trace import Trace
from gen_tests.checks.models.trained import Trained
from gen_tests.checks.models.twin import Twin
from gen_tests.checks.numbers.errors import Array, Error, finite_scale, without_shared_infinities
from gen_tests.checks.numbers.noise import Noise, sample_of

_DRAWS = 6


class Surveyed(NamedTuple):
    site: Site
    lined: Lined
    is_plain: bool
    """Whether the layer has the twin's class."""


class OnOneRank(NamedTuple):
    table: dict[tuple[Point, int], Array]
    plain_layers: set[str]


class Survey:
    """The twin's step is taken again with a trace, which a step that passes need not pay for."""

    def __init__(self, twin: Twin, tolerance: float | None) -> None:
        self._twin, self._tolerance = twin, tolerance
        self._trace = self._traced(twin.another())
        self._calls = calls_by_layer(self._trace)

    def of_this_rank(self, model: Trained, trace: Trace, micro_batches: int, replicas: int) -> OnOneRank:
        parameters = model.framework.parameters(model.network)
        sources = {
            id(parameters[own]): self._twin.first_name[name] for own, name in model.names.items() if own in parameters
        }
        ours = Outline(
            _classes(trace), {own: sources[id(each)] for own, each in parameters.items() if id(each) in sources}
        )
        weights = {alias: name for alias, name in self._twin.first_name.items() if name in self._twin.first_weights}
        twins = Outline(_classes(self._trace), weights)
        names = pair_layers(ours, twins)
        plain = {name for own, name in names.items() if ours.classes[own] == twins.classes[name]}
        return OnOneRank(table_of(model.framework, trace, names, self._calls, micro_batches, replicas), plain)

    def of_all_ranks(self, by_rank: list[OnOneRank], positions: list[Position], micro_batches: int) -> list[Surveyed]:
        grids: dict[Point, dict[tuple[int, int], Held]] = defaultdict(dict)
        for rank, (theirs, position) in enumerate(zip(by_rank, positions, strict=True)):
            for (point, micro_batch), array in theirs.table.items():
                grids[point][position.replica * micro_batches + micro_batch, position.mp_rank] = Held(rank, array)
        cells = len({position._replace(stage=0) for position in positions}) * micro_batches
        plain = set[str]().union(*(each.plain_layers for each in by_rank))
        twins = self._table(self._trace)
        noise = self._noise(twins)

        def tolerance_for(point: Point, scale: float, fraction: float) -> Error:
            return (
                noise.tolerance(point, scale, fraction) if self._tolerance is None else Error(self._tolerance, math.inf)
            )

        surveyed = []
        for site in running_order(self._trace):
            point = site.point._replace(phase=FORWARD) if site.point.phase == RECOMPUTATION else site.point
            if len(grid := grids[site.point]) == cells:
                lined = line_up(grid, twins[point], point.phase == BACKWARD, functools.partial(tolerance_for, point))
                surveyed.append(Surveyed(site, lined, point.visit.layer in plain))
        return surveyed

    def _noise(self, twins: Mapping[Point, Array]) -> Noise:
        noise = Noise(self._twin.dtype)
        for draw in range(_DRAWS if self._tolerance is None else 0):
            table = self._table(self._traced(self._twin.another(draw)))
            for point, array in table.items():
                if point in twins and array.shape == twins[point].shape:
                    noise.add(
                        point, sample_of(*without_shared_infinities(array, twins[point]), finite_scale(twins[point]))
                    )
        return noise

    def _table(self, trace: Trace) -> dict[Point, Array]:
        table = table_of(self._twin.model.framework, trace, {name: name for name in self._calls}, self._calls)
        return {point: array for (point, _), array in table.items()}

    def _traced(self, model: Trained) -> Trace:
        self._twin.catch_up(model, but_for=1)
        with Trace(model, tells_tensors_apart=True) as trace:
            self._twin.catch_up(model)
        return trace


def _classes(trace: Trace) -> dict[str, str]:
    called = {call.layer for call in trace.calls}
    return {name: type(layer).__name__ for name, layer in trace.layers.items() if name in called}
