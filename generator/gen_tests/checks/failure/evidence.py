"""All that is known of a step that has failed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from gen_tests.base.wording import and_more
from gen_tests.checks.degrees import Degrees, Position
from gen_tests.checks.frameworks.interface import Framework, Recipe
from gen_tests.checks.judge import Judge, Measured, Quantity
from gen_tests.checks.layers.trace import Trace
from gen_tests.checks.models.shares import Share
from gen_tests.checks.models.trained import Trained
from gen_tests.checks.models.twin import Twin
from gen_tests.checks.replicas import Drift


class Findings(NamedTuple):
    """One rank's."""

    measured: dict[Quantity, Measured]
    wrong: dict[Quantity, Measured]
    one_sided: dict[str, bool]
    """The parameters that only one side has updated, and whether that was the twin."""


@dataclass(frozen=True, kw_only=True)
class Evidence:
    framework: Framework
    step: int
    degrees: Degrees
    positions: list[Position]
    recipe: Recipe
    twin: Twin
    model: Trained
    shares: Mapping[str, Share]
    judge: Judge
    trace: Trace | None
    findings: list[Findings]
    drifts: list[Drift]
    remark: str

    def ranks_with(self, quantity: Quantity) -> list[int]:
        return [rank for rank, theirs in enumerate(self.findings) if quantity in theirs.wrong]

    def wrong_names(self, kind: str) -> set[str]:
        return {each.name for theirs in self.findings for each in theirs.wrong if each.kind == kind}


@dataclass(frozen=True)
class Culprit:
    """The first place that is wrong."""

    phase: str
    headline: str
    ranks: Sequence[int]
    details: list[str]
    right_so_far: list[str] = field(default_factory=list)
    place: object = None
    """Its point or its quantity, to be marked in the picture."""


def listed(words: Sequence[object], last_link: str = "and", most: int = 8) -> str:
    *first, last = [*map(str, words[:most]), *(each.removeprefix("and ") for each in and_more(len(words), most))]
    return f"{', '.join(first)} {last_link} {last}" if first else last


def on_ranks(ranks: Sequence[int]) -> str:
    return f"rank{'s' * (len(ranks) > 1)} {listed(ranks)}"
