"""From the results of launches to an outcome for each of pytest's items. A launch that failed always fails one."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

from gen_tests.buildtree.result import Case, Result
from gen_tests.outcome import Outcome
from gen_tests.pytest_plugin.launch import Launch


@dataclass(frozen=True)
class ItemOutcome:
    outcome: Outcome
    text: str = ""
    seconds: float = 0
    output: str = ""
    is_inferred: bool = False  # the launch had no such case, which may be in another part


def of_cases(ids: Sequence[Sequence[str]], launches: Sequence[Launch]) -> list[ItemOutcome]:
    """`ids` has, for each item, what the ranks may call it. Blank stands for the whole module."""
    by_launch = [_in_one_launch(ids, launch, is_one_of_several=len(launches) > 1) for launch in launches]
    return [_combined(each) for each in zip(*by_launch, strict=True)]


def _in_one_launch(ids: Sequence[Sequence[str]], launch: Launch, is_one_of_several: bool) -> list[ItemOutcome]:
    result = launch.result
    by_id = {case.id: case for case in result.cases}
    cases = [next((by_id[name] for name in names if name in by_id), None) for names in ids]
    outcomes = [_of_case(case, result) for case in cases]
    if not result.status.is_failure:
        if not any(cases):
            # The ranks know their cases by other names, as when a parameter is the number of ranks.
            outcomes = [ItemOutcome(result.status, result.cause, output=launch.output, is_inferred=True)] * len(ids)
        return outcomes
    blamed = _blamed(cases)
    # pytest's closing summary shows the first line.
    cause = "" if result.report.startswith(result.cause) else result.cause
    text = "\n\n".join(filter(None, [cause, result.report, _text_beyond(cases[blamed], result)]))
    if is_one_of_several:
        text = f"{result.name}: {text}"
    outcomes[blamed] = ItemOutcome(Outcome.FAILED, text, outcomes[blamed].seconds, launch.output)
    return outcomes


def _of_case(case: Case | None, result: Result) -> ItemOutcome:
    if case:
        return ItemOutcome(case.status, case.text, case.seconds)
    if result.status.is_failure:
        return ItemOutcome(
            Outcome.SKIPPED, f"it did not run on every rank, because the ranks were stopped: {result.cause}"
        )
    return ItemOutcome(Outcome.SKIPPED, result.cause or "the ranks have no case of this name", is_inferred=True)


def _blamed(cases: Sequence[Case | None]) -> int:
    """The first that failed; else the first that never ran; else the last, after which something went wrong."""
    failed = [index for index, case in enumerate(cases) if case and case.status.is_failure]
    never_ran = [index for index, case in enumerate(cases) if not case]
    return (failed or never_ran or [len(cases) - 1])[0]


def _text_beyond(case: Case | None, result: Result) -> str:
    """The report has the first failure in full, which need not be this case's."""
    if case and case.status.is_failure and case.text.strip() not in result.report:
        return case.text
    return ""


def _combined(outcomes: Sequence[ItemOutcome]) -> ItemOutcome:
    """Over the tests of a row: failed if it failed in one, and skipped only if it was in all."""
    seconds = sum(each.seconds for each in outcomes)
    if failed := [each for each in outcomes if each.outcome.is_failure]:
        texts, outputs = [each.text for each in failed], [each.output for each in failed]
        return ItemOutcome(Outcome.FAILED, "\n\n".join(texts), seconds, "".join(outputs))
    outcomes = [each for each in outcomes if not each.is_inferred] or outcomes
    passed = [each for each in outcomes if each.outcome is Outcome.PASSED]
    return dataclasses.replace((passed or outcomes)[0], seconds=seconds)
