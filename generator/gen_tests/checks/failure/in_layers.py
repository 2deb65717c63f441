"""A culprit among the layers, in words."""

from collections.abc import Sequence

from gen_tests.checks.degrees import Degrees
from gen_tests.checks.failure.evidence import Culprit, listed
from gen_tests.checks.layers.lining_up import Fit
from gen_tests.checks.layers.points import BACKWARD, FORWARD, RECOMPUTATION, Site, Visit
from gen_tests.checks.layers.search import harmless, is_result
from gen_tests.checks.layers.survey import Surveyed
from gen_tests.checks.layers.trace import INPUT, OUTPUT
from gen_tests.checks.numbers.looks import Look, look_of

_LAYERS_SHOWN = 4


def culprit_at(survey: Sequence[Surveyed], index: int, degrees: Degrees) -> Culprit:
    site, lined, _ = survey[index]
    if lined.fit is Fit.PARTIAL_SUM:
        look = Look("is one rank's part of a sum, which is never taken", [])
    else:
        look = look_of(lined.pieces, lined.wrong_ranks, lined.scale, lined.tolerance, degrees)
    headline, tensor = _blame(survey, index)
    details = [f"{tensor} {look.text}", *look.remarks, *passed_over(survey, index, site.point.phase)]
    right = [] if site.point.phase == FORWARD else ["the whole forward"]
    if layers := _right_layers([each for each in survey if each.site.point.phase == site.point.phase], site):
        right.append(f"the {site.point.phase} of {layers}")
    return Culprit(site.point.phase, headline, lined.wrong_ranks, details, right, site.point)


def passed_over(survey: Sequence[Surveyed], before: int, phase: str) -> list[str]:
    """The layers that nothing vouches for, so that the fault may be theirs. The nearest come first."""
    unknown = {
        _name(site.point.visit): lined.fit.value
        for (site, lined, _), is_harmless in zip(survey[:before], harmless(survey), strict=False)
        if site.point.phase == phase and is_result(site) and lined.fit not in (Fit.RIGHT, Fit.WRONG) and not is_harmless
    }
    words = [f"{name} ({why})" for name, why in reversed(unknown.items())]
    return [f"passed over before it: {listed(words, most=_LAYERS_SHOWN)}"] if words else []


def _blame(survey: Sequence[Surveyed], index: int) -> tuple[str, str]:
    """The headline, and what the wrong tensor is to the layer in it."""
    site, lined, is_plain = survey[index]
    point, name = site.point, _name(site.point.visit)
    caller = _name(site.callers[0]) if site.callers else "the model"
    which = "" if point.slot == (0,) else f" {'.'.join(map(str, point.slot))}"
    if point.phase == FORWARD and point.side == INPUT:
        if not point.visit.layer:
            return "the model's input is the first wrong tensor", f"its input{which}"
        return f"{caller} is the first wrong layer, just before {name}", f"the input{which} that it gives {name}"
    if point.phase == FORWARD and lined.fit is Fit.PARTIAL_SUM and is_plain and site.callers:
        # A plain layer is not there to sum anything.
        return f"{caller} is the first wrong layer, just after {name}", f"the output{which} of {name}"
    if point.phase == RECOMPUTATION:
        return f"{name} is the first wrong layer", f"its {point.side}{which}, right the first time,"
    if point.phase == FORWARD:
        return f"{name} is the first wrong layer", f"its output{which}"
    if point.side == OUTPUT and not point.visit.layer:
        return "the loss is the first wrong place", "the gradient that it gives the model's output"
    readers = _readers(survey, site) if point.side == INPUT else []
    if len(readers) > 1:
        return f"{listed(readers, 'or')} is the first wrong layer", "the gradient of the input that they share"
    return f"{name} is the first wrong layer", f"the gradient of its {point.side}{which}{_maker(survey, site)}"


def _maker(survey: Sequence[Surveyed], culprit: Site) -> str:
    """A hook on the tensor, which its maker may have put there, would look like the reader's fault."""
    points = [site.point for site, _, _ in survey if site.tensor == culprit.tensor and site.point.phase == FORWARD]
    is_made = culprit.point.side == INPUT and points and points[0].side == OUTPUT
    return f", which is the output of {_name(points[0].visit)}," if is_made else ""


def _readers(survey: Sequence[Surveyed], culprit: Site) -> list[str]:
    """The innermost layers that have read the tensor, and that each add to its gradient."""
    sites = [site for site, _, _ in survey if site.point.phase == BACKWARD and site.tensor == culprit.tensor]
    not_readers = {caller for site in sites for caller in site.callers}
    not_readers |= {site.point.visit for site in sites if site.point.side == OUTPUT}
    visits = [site.point.visit for site in reversed(sites) if site.point.visit not in not_readers]
    return list(dict.fromkeys(map(_name, visits)))


def _right_layers(of_phase: Sequence[Surveyed], culprit: Site) -> str:
    """The outermost layers that have finished before the culprit's place."""
    position = next(number for number, each in enumerate(of_phase) if each.site is culprit)
    unfinished = {each.site.point.visit for each in of_phase[position:]}
    finished = {
        site.point.visit: site.callers
        for site, lined, _ in of_phase[:position]
        if lined.fit is Fit.RIGHT and is_result(site) and site.point.visit not in unfinished
    }
    names = [_name(visit) for visit, callers in finished.items() if finished.keys().isdisjoint(callers)]
    earlier = len(names) - _LAYERS_SHOWN
    return listed([f"{earlier} earlier layers", *names[earlier:]] if earlier > 1 else names) if names else ""


def _name(visit: Visit) -> str:
    return (visit.layer or "the model") + (f" (call {visit.number + 1})" if visit.number else "")
