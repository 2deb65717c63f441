"""What an error looks like, in words."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from gen_tests.checks.degrees import Degrees
from gen_tests.checks.numbers.errors import Array, Error, fitted_factor, largest, measure


class Piece(NamedTuple):
    """What one rank has of a tensor, and what it should have."""

    rank: int
    part: Hashable
    """Equal for the pieces that stand for the same part of the twin's tensor."""
    ours: Array
    twins: Array


class Look(NamedTuple):
    text: str
    """It follows the tensor's name, as in "is all zeros"."""
    remarks: list[str]


def joined(pieces: Sequence[Piece]) -> tuple[Array, Array]:
    return np.concatenate([np.ravel(each.ours) for each in pieces]), np.concatenate(
        [np.ravel(each.twins) for each in pieces]
    )


def plain_factor(ours: Array, twins: Array, scale: float, tolerance: Error) -> float | None:
    """The factor, if that is all that is wrong."""
    factor, error = fitted_factor(ours, twins), measure(ours, twins, scale)
    if not math.isfinite(factor) or factor == 0 or abs(factor - 1) <= min(tolerance):
        return None
    rest = measure(ours / factor, twins, scale).largest
    return factor if rest <= min(max(tolerance.largest, error.largest / 100), error.largest) else None


def sums(pieces: Sequence[Piece]) -> list[Piece]:
    """The sum of each part's pieces, if some of them differ from one another."""
    groups = defaultdict(list)
    for piece in pieces:
        groups[piece.part].append(piece)
    if not any(
        largest(each.ours - group[0].ours) > largest(each.twins) / 100 for group in groups.values() for each in group
    ):
        return []
    return [group[0]._replace(ours=np.sum([each.ours for each in group], 0)) for group in groups.values()]


def look_of(
    pieces: Sequence[Piece], wrong_ranks: Collection[int], scale: float, tolerance: Error, degrees: Degrees
) -> Look:
    wrong = [each for each in pieces if each.rank in wrong_ranks]
    right_parts = {each.part for each in pieces if each.rank not in wrong_ranks}
    remarks = []
    if all(each.part in right_parts for each in wrong):
        alone = "this replica alone is" if len(wrong_ranks) == 1 else "these replicas alone are"
        remarks.append(f"{alone} wrong: the others have the twin's")
    ours, twins = joined(wrong)
    error, limit = measure(ours, twins, scale), f"the tolerance is {tolerance.largest:.2g}"
    if not np.isfinite(twins).all():
        return Look("cannot be compared: the twin's is not finite", [])
    if not np.isfinite(ours).all():
        what, count = ("NaN", np.isnan(ours).sum()) if np.isnan(ours).any() else ("infinite", np.isinf(ours).sum())
        return Look(f"is {what} in {count} of {ours.size} elements", remarks)
    if not ours.any():
        return Look("is all zeros, and the twin's is not", remarks)
    is_off = np.abs(ours - twins) > tolerance.largest * scale
    if is_off.any() and not ours[is_off].any():
        return Look(f"has zeros in {is_off.sum()} of {ours.size} elements, where the twin's has none", remarks)
    if factor := plain_factor(ours, twins, scale, tolerance):
        text = f"is {_as_factor(factor)} times the twin's; the tolerance is {min(tolerance):.2g}"
        return Look(text, remarks + _degrees_like(factor, tolerance, degrees))
    if not remarks and (text := _as_terms(pieces, scale, tolerance)):
        return Look(text, [])
    if error.largest <= tolerance.largest:
        slope = _as_factor(fitted_factor(ours, twins))
        return Look(f"is on the whole {slope} times the twin's; the tolerance is {tolerance.slope:.2g}", remarks)
    return Look(f"differs from the twin's by {error.largest:.2g} of its largest element; {limit}", remarks)


def _as_factor(factor: float) -> str:
    """With enough digits to tell it from 1, and from 0."""
    if not 0.1 <= abs(factor) < 100:
        return f"{factor:.3g}"
    return f"{factor:.{max(2, math.ceil(-math.log10(max(abs(factor - 1), 1e-9) * 1.05)))}f}"


def _degrees_like(factor: float, tolerance: Error, degrees: Degrees) -> list[str]:
    sizes = {f"the degree {name}={degree}": degree for name, degree in asdict(degrees).items() if degree > 1}
    if len(sizes) > 1:
        sizes["the number of ranks"] = math.prod(sizes.values())
    size, leeway = max(factor, 1 / factor), max(1e-3, min(*tolerance, 0.05))
    like = [name for name, degree in sizes.items() if abs(size / degree - 1) <= leeway]
    return [f"that factor is {'1 over ' * (factor < 1)}{' or '.join(like)}"] if like else []


def _as_terms(pieces: Sequence[Piece], scale: float, tolerance: Error) -> str:
    """Whether the ranks' pieces would be right if they were added up, or averaged."""
    totals = sums(pieces)
    if not totals:
        return ""
    terms = len(pieces) / len(totals)
    # Each rank may have added the whole of a bias, which shifts every row alike.
    centred = [each._replace(ours=_centred(each.ours), twins=_centred(each.twins)) for each in totals]
    for total, twins in (joined(totals), joined(centred)):
        copies = round(fitted_factor(total, twins))
        if 1 <= copies <= terms and largest(total / copies - twins) <= terms * tolerance.largest * scale:
            if copies == terms:
                return "is each replica's own: their mean is the twin's, and was not taken"
            has_copies_on_a_rank = len({(each.rank, each.part) for each in pieces}) < len(pieces)
            return "is one copy's part of a sum" if has_copies_on_a_rank else "is one rank's part of a sum"
    return ""


def _centred(array: Array) -> Array:
    return array - array.mean(tuple(range(array.ndim - 1))) if array.ndim > 1 else array
