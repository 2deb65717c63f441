"""How the ranks' pieces of an activation lie in the twin's. No framework says, so the best fit decides."""

import enum
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gen_tests.checks.numbers.errors import Array, Error, finite_scale, fraction_of, measure, without_shared_infinities
from gen_tests.checks.numbers.looks import Piece, joined, sums


class Held(NamedTuple):
    rank: int
    array: Array


Grid = Mapping[tuple[int, int], Held]
"""By the part of the batch, and the mp rank."""


class Fit(enum.Enum):
    RIGHT = "right"
    WRONG = "wrong"
    PARTIAL_SUM = "a partial sum"
    REORDERED = "in another order"
    OTHER_SHAPE = "of another shape"


class Lined(NamedTuple):
    fit: Fit
    pieces: Sequence[Piece] = ()
    wrong_ranks: Sequence[int] = ()
    scale: float = 1
    error: Error = Error(0, 0)
    """That of the worst rank, as is the tolerance."""
    tolerance: Error = Error(0, 0)

    @property
    def replicas_are_all_apart(self) -> bool | None:
        """Whether every rank is wrong in a way of its own. None if no two hold the same part."""
        if len({each.part for each in self.pieces}) == len(self.pieces):
            return None
        differences = (
            measure(one.ours, other.ours, self.scale).largest
            for one, other in itertools.combinations(self.pieces, 2)
            if one.part == other.part
        )
        are_all_wrong = len(self.wrong_ranks) == len({each.rank for each in self.pieces})
        return are_all_wrong and any(each > self.tolerance.largest for each in differences)


def line_up(grid: Grid, whole: Array, is_gradient: bool, tolerance_for: Callable[[float, float], Error]) -> Lined:
    """`tolerance_for` takes the tensor's scale, and the fraction of its squared norm that is measured."""
    scale = finite_scale(whole)
    pieces = min(_arrangements(grid, whole, is_gradient), key=_distance, default=[])
    by_rank = {}
    for rank in sorted({each.rank for each in pieces}):
        ours, twins = joined([each for each in pieces if each.rank == rank])
        by_rank[rank] = measure(ours, twins, scale), tolerance_for(scale, fraction_of(twins, whole))
    wrong_ranks = [rank for rank, (error, tolerance) in by_rank.items() if error.over(tolerance) > 1]
    if not pieces:
        return Lined(Fit.OTHER_SHAPE)
    error, tolerance = max(by_rank.values(), key=lambda both: both[0].over(both[1]))
    if not wrong_ranks:
        fit = Fit.RIGHT
    elif _is_partial_sum(grid, whole, is_gradient, scale, tolerance):
        fit = Fit.PARTIAL_SUM
    else:
        fit = Fit.REORDERED if _has_the_same_values(grid, whole, scale, tolerance) else Fit.WRONG
    return Lined(fit, pieces, wrong_ranks, scale, error, tolerance)


def _arrangements(grid: Grid, whole: Array, is_gradient: bool) -> Iterator[list[Piece]]:
    """The batch is cut along one axis or none, and so is each part of it among the mp ranks."""
    parts, mp = (max(each) + 1 for each in zip(*grid, strict=True))
    if any(held.array.ndim != whole.ndim for held in grid.values()):
        return
    for batch_axis, mp_axis in itertools.product([None, *range(whole.ndim)], repeat=2):
        if (batch_axis is not None and (parts == 1 or whole.shape[batch_axis] % parts)) or (
            mp_axis is not None and mp == 1
        ):
            continue
        pieces = []
        for part, rows in enumerate([whole] * parts if batch_axis is None else np.split(whole, parts, batch_axis)):
            row = [grid[part, mp_rank] for mp_rank in range(mp)]
            ends = np.cumsum([] if mp_axis is None else [each.array.shape[mp_axis] for each in row[:-1]])
            for mp_rank, twins in enumerate([rows] * mp if mp_axis is None else np.split(rows, ends, mp_axis)):
                ours = row[mp_rank].array
                if ours.shape != twins.shape:
                    break
                if is_gradient and batch_axis is None and all(each.array.shape == ours.shape for each in grid.values()):
                    ours = np.sum([grid[other, mp_rank].array for other in range(parts)], 0)  # All rows have read it.
                where = None if batch_axis is None else part, None if mp_axis is None else mp_rank
                pieces.append(Piece(row[mp_rank].rank, where, *without_shared_infinities(ours, twins)))
        if len(pieces) == len(grid):
            yield pieces


def _distance(pieces: Sequence[Piece]) -> float:
    ours, twins = joined(pieces)
    with np.errstate(all="ignore"):
        # By angle, so that a wrong factor does not hide the right arrangement.
        ours, twins = (np.nan_to_num(each.astype(np.float64), posinf=0, neginf=0) for each in (ours, twins))
        cosine = abs(ours @ twins) / (np.linalg.norm(ours) * np.linalg.norm(twins))
    return -float(cosine) if math.isfinite(cosine) else 0


def _is_partial_sum(grid: Grid, whole: Array, is_gradient: bool, scale: float, tolerance: Error) -> bool:
    mp = max(mp_rank for _, mp_rank in grid) + 1
    for pieces in _arrangements(grid, whole, is_gradient):
        if mp > 1 and (totals := sums(pieces)):
            total, twins = joined(totals)
            if measure(total * (mp * len(totals) / len(pieces)), twins, scale).over(tolerance.times(mp)) <= 1:
                return True
    return False


def _has_the_same_values(grid: Grid, whole: Array, scale: float, tolerance: Error) -> bool:
    """As the output of a fused layer has, or one with its axes swapped."""
    mp_ranks = sorted({mp_rank for _, mp_rank in grid})
    for group in ([mp_ranks], [[each] for each in mp_ranks]):
        values = [
            np.sort(np.concatenate([held.array.ravel() for (_, mp_rank), held in grid.items() if mp_rank in ranks]))
            for ranks in group
        ]
        if all(each.size == whole.size for each in values):
            expected = np.sort(whole.ravel())
            # Any two samples of one distribution are close once sorted, but not this close.
            strict = tolerance._replace(largest=tolerance.largest / 2)
            return all(measure(each, expected, scale).over(strict) <= 1 for each in values)
    return False
