"""What the findings of strict mode mean for a result. Pure, as the judge is.

A hazard, or replicas that differ, fail a case that has passed. For one that has failed they help to say why.
"""

from __future__ import annotations

import bisect
import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gen_tests.base.wording import some
from gen_tests.buildtree.result import Result
from gen_tests.outcome import Outcome
from gen_tests.protocol.events import CaseEnded, CaseStarted, Hazard, NonFinite, Poisoned, Recorded, Weights
from gen_tests.supervisor.evidence import Evidence

_MOST_IN_A_CAUSE = 2


class _Finding(NamedTuple):
    case: str  # blank outside any
    ranks: tuple[int, ...]
    text: str


class _Cases:
    """Which case was running when. A rank that the test has started runs none, and counts for the test's."""

    def __init__(self, recorded: list[Recorded]) -> None:
        self._changes: dict[tuple[int, int], list[tuple[float, str]]] = {}
        for each in recorded:
            if isinstance(each.event, CaseStarted | CaseEnded):
                case = each.event.case if isinstance(each.event, CaseStarted) else ""
                self._changes.setdefault((each.rank, each.pid), [(0.0, "")]).append((each.time, case))

    def of(self, recorded: Recorded, seconds_before: float = 0) -> str:
        own = self._changes.get((recorded.rank, recorded.pid))
        return _case_in(own, recorded.time - seconds_before) if own else self.at(recorded.time - seconds_before)

    def at(self, time: float) -> str:
        running = {_case_in(changes, time) for changes in self._changes.values()} - {""}
        return running.pop() if len(running) == 1 else ""


def _case_in(changes: list[tuple[float, str]], time: float) -> str:
    return changes[bisect.bisect(changes, time, key=lambda change: change[0]) - 1][1]


def worked_in(result: Result, evidence: Evidence) -> Result:
    cases = _Cases(evidence.recorded)
    recorded = [*evidence.recorded, *(each for world in evidence.own_worlds for each in world.recorded)]
    recorded.sort(key=lambda each: each.time)
    hazards = _hazards(recorded, cases)
    if result.status.is_failure:
        result = _explained(result, hazards, recorded, cases)
    elif result.status is Outcome.PASSED and result.ranks > 1 and not result.judged_calls:
        result = dataclasses.replace(result, notes=[*result.notes, "strict mode saw no call"])
    passed = {case.id for case in result.cases if case.status is Outcome.PASSED}
    passed |= {""} if result.status is Outcome.PASSED else set()
    # A test may break its own ranks off on purpose, at any point.
    passed -= {cases.at(seen.time) for world in evidence.own_worlds for seen in world.sightings}
    faults = [each for each in (*hazards, *_drifts(recorded, cases)) if each.case in passed]
    return _failed(result, faults) if faults else result


def _hazards(recorded: list[Recorded], cases: _Cases) -> list[_Finding]:
    ranks: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for each in recorded:
        if isinstance(each.event, Hazard):
            ranks[cases.of(each, each.event.seconds_ago), each.event.text].add(each.event.rank)
    return [_Finding(case, tuple(sorted(who)), f"on {_ranks(who)}, {text}") for (case, text), who in ranks.items()]


def _drifts(recorded: list[Recorded], cases: _Cases) -> Iterator[_Finding]:
    """Each model is named once. One that has drifted stays so in the later cases."""
    heard: defaultdict[tuple[str, str], dict[int, Weights]] = defaultdict(dict)
    named: set[tuple[str, int]] = set()
    pids: dict[tuple[str, int], int] = {}  # Other processes may meet at the same address later.
    for each in recorded:
        if not isinstance(weights := each.event, Weights):
            continue
        case = cases.of(each)
        heard[case, weights.key][weights.rank], pids[weights.key, weights.rank] = weights, each.pid
        if len(heard[case, weights.key]) == weights.ranks:
            replicas = heard.pop((case, weights.key))
            model = weights.key, pids[weights.key, min(replicas)]
            if model not in named and (found := _drift(case, replicas) or _unused(case, replicas)):
                named.add(model)
                yield found


def _drift(case: str, replicas: dict[int, Weights]) -> _Finding | None:
    first = replicas[min(replicas)]
    differing = _differing({rank: each.checksums for rank, each in replicas.items()})
    if differing and not all(each.before_loading for each in replicas.values()):
        # One rank may load its best checkpoint when the training is over.
        differing = _differing({rank: each.before_loading or each.checksums for rank, each in replicas.items()})
    if not differing or not any(each.has_stepped for each in replicas.values()):
        return None
    name, values = next(iter(differing.items()))
    usual = Counter(values.values()).most_common(1)[0][0]
    odd = tuple(rank for rank, value in values.items() if value != usual)
    between = f"{name} differs between {_ranks(values.keys() - odd)} and {_ranks(odd)}"
    count = f"{len(differing)} of its {len(first.checksums)} parameters differ{'s' * (len(differing) == 1)}"
    return _Finding(case, odd, f"the weights of {first.title} have drifted apart: {between} ({count})")


def _differing(checksums: dict[int, dict[str, str]]) -> dict[str, dict[int, str]]:
    """Each rank's checksum of each parameter that differs."""
    differing = {}
    for name in checksums[min(checksums)]:
        values = {rank: each.get(name, "") for rank, each in sorted(checksums.items())}
        dtypes = {value.partition(" ")[0] for value in values.values()}  # One rank may convert its model, to export it.
        if len(dtypes) == 1 and len(set(values.values())) > 1:
            differing[name] = values
    return differing


def _unused(case: str, replicas: dict[int, Weights]) -> _Finding | None:
    lacking = {rank: each.unused for rank, each in sorted(replicas.items()) if each.unused is not None}
    for name in (name for names in lacking.values() for name in names):
        without = tuple(rank for rank, names in lacking.items() if name in names)
        if others := lacking.keys() - without:
            what = f"{name} of {replicas[without[0]].title} got a gradient on {_ranks(others)}"
            fix = "so the replicas would differ after a step; pass find_unused_parameters=True"
            return _Finding(case, without, f"{what} and none on {_ranks(without)}, {fix}")
    return None


def _failed(result: Result, faults: list[_Finding]) -> Result:
    texts: defaultdict[str, list[str]] = defaultdict(list)
    for fault in faults:
        texts[fault.case].append(fault.text)
    cases = [
        dataclasses.replace(case, status=Outcome.FAILED, text="\n".join(texts[case.id])) if case.id in texts else case
        for case in result.cases
    ]
    lines = [f"strict mode failed {fault.case or 'the test'}: {fault.text}" for fault in faults]
    if result.status is not Outcome.PASSED:
        return dataclasses.replace(result, cases=cases, report="\n".join([result.report, *lines]))
    return dataclasses.replace(
        result,
        status=Outcome.FAILED,
        cases=cases,
        cause=lines[0],
        report="\n".join(lines),
        first_rank=faults[0].ranks[0],
        cause_names_the_rank=True,
    )


def _explained(result: Result, hazards: list[_Finding], recorded: list[Recorded], cases: _Cases) -> Result:
    failed = {"", *(case.id for case in result.cases if case.status.is_failure)}
    clues = [each for each in hazards if each.case in failed]
    firsts: dict[str, _Finding] = {}
    poisoned = []
    for each in recorded:
        if isinstance(event := each.event, NonFinite | Poisoned) and (case := cases.of(each)) in failed:
            if isinstance(event, Poisoned):
                poisoned.append(event.call)
            elif event.what not in firsts:
                text = f"rank {event.rank} first brought {event.what} into {event.call}"
                firsts[event.what] = _Finding(case, (event.rank,), text)
    hint = []
    if poisoned and not clues:
        outputs = some(list(dict.fromkeys(poisoned)), 3)
        hint = [f"in strict mode, an output is NaN or a huge integer until its wait, as was that of {outputs}"]
    clues += firsts.values()
    marked = [
        dataclasses.replace(case, text="\n".join([case.text.rstrip(), *own]))
        if (own := [clue.text for clue in clues if clue.case == case.id])
        else case
        for case in result.cases
    ]
    texts = [clue.text for clue in clues]
    cause, report = "; ".join([result.cause, *texts[:_MOST_IN_A_CAUSE]]), "\n".join([result.report, *texts, *hint])
    return dataclasses.replace(result, cause=cause, report=report, cases=marked)


def _ranks(ranks: Iterable[int]) -> str:
    numbers = list(map(str, sorted(ranks)))
    return f"rank{'s' * (len(numbers) > 1)} {some(numbers, 8)}"
