"""How the ranks' pieces of an activation lie in the twin's. No framework says, so the best fit decides."""

import enum
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gen_tests.checks.numbers.errors import Array, Error, finite_scale, fraction_of, measure, without_shared_infinities
from gen_tests.checks.numbers.looks import Piece, joined, plain_factor, sums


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
    OF_OWN_ROWS = "one number for a replica's rows"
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
    lined = Lined(Fit.WRONG if wrong_ranks else Fit.RIGHT, pieces, wrong_ranks, scale, error, tolerance)
    if not wrong_ranks:
        return lined
    if whole.size == 1 and not is_gradient and any(part for part, _ in grid):  # Such as the model's own loss.
        return lined._replace(fit=Fit.OF_OWN_ROWS)
    if _is_partial_sum(grid, whole, is_gradient, scale, tolerance):
        return lined._replace(fit=Fit.PARTIAL_SUM)
    return _in_any_order(lined, grid, whole)


def _arrangements(grid: Grid, whole: Array, is_gradient: bool) -> Iterator[list[Piece]]:
    """The batch is cut along one axis or none, and so is each part of it among the mp ranks. Cuts may be uneven."""
    parts, mp = (max(each) + 1 for each in zip(*grid, strict=True))
    if any(held.array.ndim != whole.ndim for held in grid.values()):
        return
    rows = [[grid[part, mp_rank] for mp_rank in range(mp)] for part in range(parts)]
    has_one_shape = len({held.array.shape for held in grid.values()}) == 1
    batch_axes, mp_axes = ([None, *range(whole.ndim if count > 1 else 0)] for count in (parts, mp))
    for batch_axis, mp_axis in itertools.product(batch_axes, mp_axes):
        pieces = []
        of_parts = _cut(whole, batch_axis, [row if mp_axis == batch_axis else row[:1] for row in rows])
        for part, (row, of_part) in enumerate(zip(rows, of_parts, strict=True)):
            for mp_rank, twins in enumerate(_cut(of_part, mp_axis, [[each] for each in row])):
                rank, ours = row[mp_rank]
                if ours.shape != twins.shape:
                    break
                if is_gradient and batch_axis is None and has_one_shape:  # All rows have read it.
                    ours = np.sum([each[mp_rank].array for each in rows], 0)
                where = None if batch_axis is None else part, None if mp_axis is None else mp_rank
                pieces.append(Piece(rank, where, *without_shared_infinities(ours, twins)))
        if len(pieces) == len(grid):
            yield pieces


def _cut(whole: Array, axis: int | None, takers: Sequence[Sequence[Held]]) -> list[Array]:
    """Each taker gets as much of the axis as its arrays have together. Without an axis, each gets all."""
    if axis is None:
        return [whole] * len(takers)
    return np.split(whole, np.cumsum([sum(each.array.shape[axis] for each in held) for held in takers[:-1]]), axis)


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


def _in_any_order(wrong: Lined, grid: Grid, whole: Array) -> Lined:
    """A fused layer's output has the twin's values in another order, as has one with its axes swapped."""
    of_mp_ranks = [
        np.concatenate([held.array.ravel() for (_, theirs), held in grid.items() if theirs == mp_rank])
        for mp_rank in sorted({mp_rank for _, mp_rank in grid})
    ]
    copies = of_mp_ranks if of_mp_ranks[0].size == whole.size else [np.concatenate(of_mp_ranks)]
    if any(each.size != whole.size for each in copies):
        return wrong
    ours, twins = np.concatenate([np.sort(each) for each in copies]), np.tile(np.sort(whole.ravel()), len(copies))
    # Any two samples of one distribution are close once sorted, but not this close.
    strict = wrong.tolerance._replace(largest=wrong.tolerance.largest / 2)
    if measure(ours, twins, wrong.scale).over(strict) <= 1:
        return wrong._replace(fit=Fit.REORDERED)
    in_place = joined([each for each in wrong.pieces if each.rank in wrong.wrong_ranks])
    if plain_factor(ours, twins, wrong.scale, strict) and not plain_factor(*in_place, wrong.scale, wrong.tolerance):
        return wrong._replace(pieces=[Piece(rank, None, ours, twins) for rank in wrong.wrong_ranks])
    return wrong
