"""Measuring as much of the twin's noise as a step needs. All ranks run this in step, and each makes other draws."""

import math
import statistics
from collections.abc import Mapping, Sequence

from gen_tests.checks.failure.evidence import Findings
from gen_tests.checks.frameworks.interface import Framework
from gen_tests.checks.judge import GRADIENT, Judge, Observed, Quantity
from gen_tests.checks.models.trained import Trained
from gen_tests.checks.models.twin import Twin
from gen_tests.protocol import recorder

_DRAWS = 16
_WIDE_TOLERANCE = {"float32": 0.001, "float16": 0.04, "bfloat16": 0.15}
_USELESS_TOLERANCE = 0.5


class Tolerances:
    def __init__(self, framework: Framework, twin: Twin, judge: Judge) -> None:
        self._framework, self._twin, self._judge = framework, twin, judge
        self._first_draw: Trained | None = None

    def findings(
        self, by_rank: Sequence[tuple[Mapping[Quantity, Observed], dict[str, bool]]], step: int
    ) -> list[Findings]:
        """A tolerance only grows with each draw, so the draws stop as soon as nothing seems wrong."""
        rounds = math.ceil(_DRAWS / len(by_rank)) if step and self._judge.tolerance is None else 0
        for done in range(rounds + 1):
            if done:
                self._draw((done - 1) * len(by_rank) + self._framework.rank(), is_first=done == 1)
            findings = []
            for observed, one_sided in by_rank:
                measured = self._judge.measured(observed)
                findings.append(
                    Findings(measured, {key: each for key, each in measured.items() if each.is_wrong}, one_sided)
                )
            if not any(each.wrong for each in findings):
                if done:
                    self._require_power(findings, step)
                break
        return findings

    def _draw(self, number: int, is_first: bool) -> None:
        """The first draw's model is kept, since most steps need no other. To keep them all would take much memory."""
        model = self._first_draw if is_first else None
        model = model or self._twin.another(number)
        self._first_draw = self._first_draw or model
        for samples in self._framework.gather(self._judge.noise_in(self._twin.catch_up(model))):
            self._judge.add_noise(samples)

    def _require_power(self, findings: Sequence[Findings], step: int) -> None:
        """A step that has passed only because the twin is very noisy must not look like any other pass."""
        tolerances = [
            each.tolerance.largest
            for theirs in findings
            for key, each in theirs.measured.items()
            if key.kind == GRADIENT
        ]
        tolerance = statistics.median(tolerances or [0])
        if tolerance < _WIDE_TOLERANCE[self._twin.dtype]:
            return
        again = self._judge.noise_in(self._twin.catch_up(self._twin.another()))
        scatter = statistics.median([each.error.largest for key, each in again.items() if key.kind == GRADIENT] or [0])
        problems = []
        if scatter > tolerance / 100:
            problems.append(
                f"the twin does not repeat itself: its gradients differ by {scatter:.2g} in a second run; "
                "draw random numbers only from the batch's generator or the framework's global one"
            )
        elif tolerance > _USELESS_TOLERANCE:
            problems.append(
                f"the twin is too noisy to compare with: rounding alone calls for a tolerance of {tolerance:.2g}; "
                "try a larger batch, a lower learning rate or fewer steps, or pass a tolerance"
            )
        self._framework.require_none(problems, step)
        recorder.note(f"a noisy twin widened a check's tolerance to {tolerance:.1g}")
