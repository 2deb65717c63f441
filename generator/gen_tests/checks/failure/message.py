"""The message of a failed step: its first wrong place, and a count of what follows. All ranks run this in step."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from gen_tests.base.errors import as_our_fault
from gen_tests.checks.failure import picture
from gen_tests.checks.failure.evidence import Culprit, Evidence, listed, on_ranks
from gen_tests.checks.failure.in_layers import culprit_at, passed_over
from gen_tests.checks.failure.in_results import culprit_in_results, wrong_loss
from gen_tests.checks.judge import BUFFER, GRADIENT, LOSS, UPDATE, WEIGHT, Quantity
from gen_tests.checks.layers.lining_up import Fit
from gen_tests.checks.layers.points import BACKWARD, FORWARD, Point
from gen_tests.checks.layers.search import first_wrong, harmless
from gen_tests.checks.layers.survey import Survey, Surveyed

_Result = TypeVar("_Result")


def explain(evidence: Evidence) -> str:
    """The same text on every rank."""
    framework, faults = evidence.framework, list[str]()
    survey = _survey(evidence, faults)
    # Every rank must take the same turn below, even if its twin has drawn other random numbers.
    culprit = framework.gather(_unless_we_fail(lambda: _in_layers(evidence, survey), faults))[0]
    if culprit is None:
        culprit = wrong_loss(evidence) if evidence.wrong_names(LOSS) else culprit_in_results(evidence)
        culprit = _with_what_layers_tell(culprit, survey)
    when = f"step {evidence.step}, {culprit.phase}" if evidence.step else "before step 1"
    headline = f"{when}: {culprit.headline}, on {on_ranks(culprit.ranks)}"
    lines = [*culprit.details, *filter(None, [evidence.remark])]
    if culprit.right_so_far:
        lines.append(f"right up to there: {', and '.join(culprit.right_so_far)}")
    if counts := list(_counts(evidence, survey, culprit)):
        lines.append(f"wrong after it: {listed(counts)}")
    if evidence.step and framework.rank() == 0:
        measured = [each.measured for each in evidence.findings]
        path = _unless_we_fail(lambda: picture.leave(headline, picture.dots(survey, measured, culprit)), faults)
        lines += [f"the error by layer is drawn in {path}"] if path else []
    text: str = framework.gather("\n  ".join([headline, *lines, *faults]))[0]
    return text


def _survey(evidence: Evidence, faults: list[str]) -> list[Surveyed]:
    trace, micro_batches = evidence.trace, evidence.recipe.micro_batches
    if trace is None:
        return []
    survey = _unless_we_fail(lambda: Survey(evidence.twin, evidence.judge.tolerance), faults)
    own = survey and _unless_we_fail(
        lambda: survey.of_this_rank(evidence.model, trace, micro_batches, evidence.degrees.replicas), faults
    )
    by_rank = evidence.framework.gather(own)
    if survey is None or None in by_rank:
        return []
    return _unless_we_fail(lambda: survey.of_all_ranks(by_rank, evidence.positions, micro_batches), faults) or []


def _unless_we_fail(work: Callable[[], _Result], faults: list[str]) -> _Result | None:
    """The step has failed whatever happens here, and the other ranks wait for this one."""
    try:
        return work()
    except Exception as error:
        faults.append(as_our_fault(f"while looking for the layer: {error!r}"))
        return None


def _in_layers(evidence: Evidence, survey: Sequence[Surveyed]) -> Culprit | None:
    """A layer that differs is no fault while the loss and all gradients are right."""
    has_wrong_loss = bool(evidence.wrong_names(LOSS))
    if has_wrong_loss:
        survey = [each for each in survey if each.site.point.phase == FORWARD]
    elif not evidence.wrong_names(GRADIENT):
        return None
    index = first_wrong(survey, has_wrong_loss)
    return None if index is None else culprit_at(survey, index, evidence.degrees)


def _with_what_layers_tell(culprit: Culprit, survey: Sequence[Surveyed]) -> Culprit:
    """No layer is the culprit, which says the less, the fewer could be compared."""
    if not isinstance(culprit.place, Quantity) or culprit.place.kind not in (LOSS, GRADIENT):
        return culprit
    phase = FORWARD if culprit.place.kind == LOSS else BACKWARD
    of_phase = [each for each in survey if each.site.point.phase == phase]
    layers = {site.point.visit.layer for site, lined, _ in of_phase if lined.fit is Fit.RIGHT} - {""}
    if not layers:
        return replace(culprit, details=[*culprit.details, f"no layer's {phase} could be compared with the twin's"])
    compared = f"the {phase} of {'the one layer' if len(layers) == 1 else f'all {len(layers)} layers'} compared"
    details = culprit.details + passed_over(of_phase, len(of_phase), phase)
    return replace(culprit, details=details, right_so_far=[*culprit.right_so_far, compared])


def _counts(evidence: Evidence, survey: Sequence[Surveyed], culprit: Culprit) -> Iterator[str]:
    layers = {
        site.point.visit.layer
        for (site, lined, _), is_harmless in zip(survey, harmless(survey), strict=True)
        if lined.fit is Fit.WRONG and not is_harmless
    }
    counts = {"layer": len(layers - {"", culprit.place.visit.layer}) if isinstance(culprit.place, Point) else 0}
    for kind in (GRADIENT, UPDATE, WEIGHT, BUFFER):
        counts[kind] = sum(Quantity(kind, name) != culprit.place for name in evidence.wrong_names(kind))
    if evidence.wrong_names(LOSS) and culprit.place != Quantity(LOSS):
        yield "the loss"
    yield from (f"{count} {kind}{'s' * (count > 1)}" for kind, count in counts.items() if count)
    if drifted := len({each.name for each in evidence.drifts}) - (culprit.phase == "replicas"):
        yield f"the replicas of {drifted} tensor{'s' * (drifted > 1)}"
