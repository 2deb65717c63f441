"""A trace as a table: each tensor under a name that is the same in the twin and on every rank."""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import NamedTuple

from gen_tests.checks.frameworks.interface import Framework
from gen_tests.checks.layers.trace import LayerCall, Sighting, Trace
from gen_tests.checks.numbers.errors import Array

FORWARD, RECOMPUTATION, BACKWARD = "forward", "recomputation", "backward"


class Visit(NamedTuple):
    """One call of one of the twin's layers."""

    layer: str
    number: int


class Point(NamedTuple):
    phase: str
    visit: Visit
    side: str
    slot: tuple[Hashable, ...]


class Site(NamedTuple):
    """A point's place in the twin."""

    point: Point
    tensor: Hashable
    callers: tuple[Visit, ...]
    """Innermost first."""


def calls_by_layer(trace: Trace) -> Counter[str]:
    return Counter(call.layer for call in trace.calls if not call.is_recomputation)


def table_of(
    framework: Framework,
    trace: Trace,
    names: Mapping[str, str],
    twins_calls: Mapping[str, int],
    micro_batches: int = 1,
    replicas: int = 1,
) -> dict[tuple[Point, int], Array]:
    """By point and micro-batch. Gradients are on the scale of the whole batch's mean loss."""
    table, factor = {}, trace.gradient_factor * replicas
    for sighting, visit, micro_batch in _visits(trace, names, twins_calls, micro_batches):
        point = Point(RECOMPUTATION if sighting.call.is_recomputation else FORWARD, visit, sighting.side, sighting.slot)
        table[point, micro_batch] = framework.as_array(sighting.value)
        if sighting.gradient is not None:
            table[point._replace(phase=BACKWARD), micro_batch] = framework.as_array(sighting.gradient) / factor
    return table


def running_order(trace: Trace) -> list[Site]:
    """Of the twin's points. What is recomputed comes between the forward and the backward pass."""
    calls = calls_by_layer(trace)
    visits = list(_visits(trace, {name: name for name in calls}, calls, 1))
    of_call = {sighting.call: visit for sighting, visit, _ in visits}
    forward = [
        Site(Point(FORWARD, visit, each.side, each.slot), each.tensor, tuple(_callers(each.call, of_call)))
        for each, visit, _ in visits
        if not each.call.is_recomputation
    ]
    times = {
        Point(FORWARD, visit, each.side, each.slot): each.gradient_time
        for each, visit, _ in visits
        if each.gradient_time
    }
    # A tensor's gradient is whole only when all its readers have given theirs, so it stands where it arrived.
    arrival = {site.tensor: times[site.point] for site in forward if site.point in times}
    backward = sorted(
        (site for site in reversed(forward) if site.point in times), key=lambda site: arrival[site.tensor]
    )
    return [
        site._replace(point=site.point._replace(phase=phase))
        for phase, sites in ((FORWARD, forward), (RECOMPUTATION, forward), (BACKWARD, backward))
        for site in sites
    ]


def _callers(call: LayerCall, of_call: Mapping[LayerCall, Visit]) -> Iterator[Visit]:
    while call.caller:
        call = call.caller
        if call in of_call:
            yield of_call[call]


def _visits(
    trace: Trace, names: Mapping[str, str], twins_calls: Mapping[str, int], micro_batches: int
) -> Iterator[tuple[Sighting, Visit, int]]:
    """Leaves out a layer that ran more or less often than the twin's, since its calls cannot be told apart."""
    totals = Counter((call.layer, call.is_recomputation) for call in trace.calls)
    counts: Counter[tuple[str, bool]] = Counter()
    places = {}
    for call in trace.calls:
        kind = call.layer, call.is_recomputation
        each = twins_calls.get(names[call.layer], 0) if call.layer in names else 0
        # Recomputations run last first, so several in one layer are in no known order.
        if totals[kind] == each * micro_batches and not (call.is_recomputation and each > 1):
            micro_batch, number = divmod(counts[kind], each)
            places[call] = Visit(names[call.layer], number), micro_batch
        counts[kind] += 1
    return ((sighting, *places[sighting.call]) for sighting in trace.sightings if sighting.call in places)
