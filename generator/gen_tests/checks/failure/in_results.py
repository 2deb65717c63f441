"""A culprit among the loss, the parameters and the buffers, where no layer is one. All ranks run this in step."""

import statistics
from collections.abc import Collection

from gen_tests.checks.failure.evidence import Culprit, Evidence, listed
from gen_tests.checks.judge import BUFFER, GRADIENT, LOSS, UPDATE, WEIGHT, Quantity
from gen_tests.checks.numbers.errors import largest
from gen_tests.checks.numbers.looks import Look, Piece, look_of, plain_factor


def wrong_loss(evidence: Evidence) -> Culprit:
    loss, look = Quantity(LOSS), _look(evidence, Quantity(LOSS))
    details = [f"the mean of the replicas' losses {look.text}" if evidence.degrees.replicas > 1 else f"it {look.text}"]
    headline = "the loss is the first wrong place"
    return Culprit("forward", headline, evidence.ranks_with(loss), details + look.remarks, [], loss)


def culprit_in_results(evidence: Evidence) -> Culprit:
    if not evidence.step and evidence.drifts:
        return _drift(evidence)
    if names := evidence.wrong_names(GRADIENT):
        return _wrong_gradient(evidence, names)
    if names := {name for theirs in evidence.findings for name in theirs.one_sided}:
        return _one_sided(evidence, names)
    for kind in (UPDATE, WEIGHT, BUFFER):
        if names := evidence.wrong_names(kind):
            return _wrong_state(evidence, Quantity(kind, _in_order(evidence, names)[0]))
    return _drift(evidence)


def _wrong_gradient(evidence: Evidence, names: set[str]) -> Culprit:
    """A wrong gradient changes the global norm, and through clipping it changes all others by one factor."""
    followers = _with_one_factor(evidence)
    quantity = Quantity(GRADIENT, _in_order(evidence, names - followers or names)[-1])
    look, phase = _look(evidence, quantity), "backward"
    details = [f"its gradient {look.text}", *look.remarks, *_ties(evidence, quantity.name)]
    if followers == names:
        is_clipped = evidence.recipe.clip_norm is not None
        phase = "clipping" if is_clipped else "backward"
        cause = "the clipping and its norm" if is_clipped else "how they are averaged or unscaled"
        details.append(f"so are {len(names) - 1} other gradients, by the same factor: look at {cause}")
    headline = f"{quantity.name} is the first wrong parameter"
    return Culprit(phase, headline, evidence.ranks_with(quantity), details, ["the loss"], quantity)


def _with_one_factor(evidence: Evidence) -> set[str]:
    """The wrong gradients that a factor explains, if on each rank it is one factor and explains most."""
    judge, own = evidence.judge, evidence.findings[evidence.framework.rank()].wrong
    wrong = {each.name: (judge.compared[each], own[each].tolerance) for each in own if each.kind == GRADIENT}
    factors = {name: plain_factor(*compared[:3], tolerance) for name, (compared, tolerance) in wrong.items()}
    usual = statistics.median([each for each in factors.values() if each] or [1])
    followers = {
        name
        for name, (compared, tolerance) in wrong.items()
        if largest(compared.ours / usual - compared.twins) <= tolerance.largest * compared.scale + compared.slack
    }
    is_common = usual != 1 and len(followers) > max(1, sum(each.kind == GRADIENT for each in judge.compared) / 2)
    everyone = evidence.framework.gather((set(wrong), followers if is_common else set()))
    unexplained = {name for wrong_there, explained in everyone for name in wrong_there - explained}
    return {name for _, explained in everyone for name in explained} - unexplained


def _one_sided(evidence: Evidence, names: set[str]) -> Culprit:
    name = _in_order(evidence, names)[-1]
    ranks = [rank for rank, theirs in enumerate(evidence.findings) if name in theirs.one_sided]
    if evidence.findings[ranks[0]].one_sided[name]:
        details = ["the twin updated it, but the parallel model did not: it got no gradient, or the optimizer lacks it"]
    else:
        details = ["the parallel model updated it, but the twin did not"]
    right = ["the loss and every gradient that was applied"]
    return Culprit("update", f"{name} is the first wrong parameter", ranks, details, right)


def _wrong_state(evidence: Evidence, quantity: Quantity) -> Culprit:
    look, is_buffer = _look(evidence, quantity), quantity.kind == BUFFER
    headline = f"{quantity.name} is the first wrong {'buffer' if is_buffer else 'parameter'}"
    details = [f"{'its update' if quantity.kind == UPDATE else 'it'} {look.text}", *look.remarks]
    if not evidence.step:
        details.append(
            "buffers are not copied from the twin; build them alike, or describe this rank's part with share"
            if is_buffer
            else "it had the twin's values until the model was wrapped; is it split, and not marked as such?"
        )
    right = ["the loss and every gradient"] if evidence.step else []
    return Culprit(
        "buffers" if is_buffer else "update", headline, evidence.ranks_with(quantity), details, right, quantity
    )


def _drift(evidence: Evidence) -> Culprit:
    name = _in_order(evidence, {each.name for each in evidence.drifts})[0]
    drifts = [each for each in evidence.drifts if each.name == name]
    first, snapshot = drifts[0], evidence.model.snapshot
    tensors = snapshot.weights | snapshot.buffers
    everyone = evidence.framework.gather((tensors.get(first.name), tensors.get(first.other_name)))
    ours, others = everyone[first.rank][0], everyone[first.other_rank][1]
    other = f"rank {first.other_rank}'s" + ("" if first.other_name == name else f" {first.other_name}")
    details = [f"it is a replica of {other}, but differs from that by up to {largest(ours - others):.2g}"]
    if not evidence.step:
        details.append("it was built with other values, and no broadcast has made the replicas equal")
    kind = "parameter" if evidence.twin.first_name[name] in evidence.twin.first_weights else "buffer"
    right = ["all that the twin can tell"] if evidence.step else []
    return Culprit(
        "replicas", f"{name} is the first wrong {kind}", sorted({each.rank for each in drifts}), details, right
    )


def _ties(evidence: Evidence, name: str) -> list[str]:
    source = evidence.twin.first_name[name]
    others = [alias for alias, first in evidence.twin.first_name.items() if first == source and alias != name]
    return [f"in the twin it is tied to {listed(others)}, so it takes the sum of their gradients"] if others else []


def _look(evidence: Evidence, quantity: Quantity) -> Look:
    judge, rank, source = evidence.judge, evidence.framework.rank(), evidence.twin.first_name.get(quantity.name)
    own = [
        (each.name, Piece(rank, evidence.shares[each.name].part if source else None, *compared[:2]), compared.scale)
        for each, compared in judge.compared.items()
        if each.kind == quantity.kind and evidence.twin.first_name.get(each.name) == source
    ]
    everyone = [each for theirs in evidence.framework.gather(own) for each in theirs]
    wrong = {each for name, _, _ in everyone for each in evidence.ranks_with(quantity._replace(name=name))}
    first = evidence.ranks_with(quantity)[0]
    scale = next(scale for _, piece, scale in everyone if piece.rank == first)
    tolerance = evidence.findings[first].wrong[quantity].tolerance
    return look_of([piece for _, piece, _ in everyone], wrong, scale, tolerance, evidence.degrees)


def _in_order(evidence: Evidence, names: Collection[str]) -> list[str]:
    """As the twin has them. The backward pass reaches the last one first."""
    return [name for name in evidence.twin.first_name if name in names]
