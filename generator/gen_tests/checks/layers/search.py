"""The first place in a survey where right inputs gave a wrong result."""

import math
from collections.abc import Hashable, Sequence

from gen_tests.checks.layers.lining_up import Fit
from gen_tests.checks.layers.points import BACKWARD, Site
from gen_tests.checks.layers.survey import Surveyed
from gen_tests.checks.layers.trace import INPUT, OUTPUT

_GROSS_ERROR = 0.3
_MOST_DILUTION = 100


def is_result(site: Site) -> bool:
    """Whether the layer has made this tensor, and not been given it."""
    return site.point.side == (INPUT if site.point.phase == BACKWARD else OUTPUT)


def harmless(survey: Sequence[Surveyed]) -> list[bool]:
    """For each point, whether something that follows from it is right, and could not be if this were a fault.

    So a layer may leave its bias to its caller, or a sum to a later layer, without being accused.
    """
    # The tightest tolerance that is met by a tensor, or by all that a call has made, or by what follows from them.
    met: dict[Hashable, float] = {}
    found = []
    for site, lined, _ in reversed(survey):
        phase, visit = site.point.phase, site.point.visit
        readers = [site.tensor, *site.callers, *([] if is_result(site) else [visit])]
        later = min(met.get((phase, each), math.inf) for each in readers)
        is_gross = not lined.error.largest < min(_GROSS_ERROR, _MOST_DILUTION * later)
        found.append(later < math.inf and (is_gross or lined.fit is not Fit.WRONG))
        met[phase, site.tensor] = own = min(later, lined.tolerance.largest if lined.fit is Fit.RIGHT else math.inf)
        if is_result(site):
            met[phase, visit] = max(own, met.get((phase, visit), 0))
    return found[::-1]


def first_wrong(survey: Sequence[Surveyed], is_followed_by_wrong_loss: bool = False) -> int | None:
    """A partial sum is the place only if all that follows shows that nothing has summed it."""
    partial_sum = None
    for index, ((_, lined, _), is_harmless) in enumerate(zip(survey, harmless(survey), strict=True)):
        if lined.fit is Fit.RIGHT or is_harmless:
            partial_sum = None
        elif lined.fit is Fit.PARTIAL_SUM and partial_sum is None:
            partial_sum = index
        elif lined.fit is Fit.WRONG:
            return index if partial_sum is None or lined.replicas_are_all_apart is False else partial_sum
    return partial_sum if is_followed_by_wrong_loss else None
