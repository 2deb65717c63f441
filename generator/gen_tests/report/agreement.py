"""One run's tests, from our supervisors' results and CTest's. Where the two differ, CTest has the last word."""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.buildtree.ctest_entry import Entry, Status
from gen_tests.outcome import Outcome
from gen_tests.report import described, drop_in, plain
from gen_tests.report.ctest_records import Records, Source
from gen_tests.report.described import Description
from gen_tests.report.outcomes import Attempt, Test
from gen_tests.report.stored import SupervisedAttempt

_UNDESCRIBED = Description()


@dataclass
class _Seen:
    """One test, as both saw it."""

    name: str
    results: list[SupervisedAttempt] = field(default_factory=list)
    entries: list[tuple[Source, Entry]] = field(default_factory=list)

    @property
    def has_a_row(self) -> bool:
        return any(result.caller is None for result in self.results)


def tests_of(build: Path, results: list[SupervisedAttempt], records: Records) -> list[Test]:
    supervised = described.of_supervised_tests(build)
    everyone = _paired(results, records)
    is_listing_needed = any(not each.has_a_row and each.name not in supervised for each in everyone)
    descriptions = (described.of_plain_tests(build) if is_listing_needed else {}) | supervised

    tests = []
    unsupervised: list[tuple[Entry, Attempt]] = []
    for seen in everyone:
        about = descriptions.get(seen.name, _UNDESCRIBED)
        attempts = [result.attempt for result in seen.results]
        for from_last, (source, entry) in enumerate(reversed(seen.entries)):
            ctests = plain.as_attempt(entry, about.timeout or source.timeout)
            if from_last >= len(seen.results):
                attempts.insert(0, ctests)
                unsupervised.append((entry, ctests))
            elif drop_in.has_failed_elsewhere(result := seen.results[-1 - from_last], entry, about):
                ctests.ranks, ctests.started = result.attempt.ranks, result.attempt.started
                attempts[-1 - from_last] = ctests
                unsupervised.append((entry, ctests))
            else:
                _overrule(result, ctests, about)
        labels = about.labels or [label for _, entry in seen.entries[-1:] for label in entry.labels]
        is_disabled = any(entry.status is Status.DISABLED for _, entry in seen.entries)
        facts = (labels, about.owner, about.notes, is_disabled, about.command)
        has_gaps = not records.is_kept and not seen.has_a_row
        tests.append(Test(seen.name, str(build), attempts, *facts, has_gaps=has_gaps, part=about.part))
    plain.add_output(unsupervised)
    _add_failures(tests, records.failed_elsewhere, build)
    return sorted(tests, key=lambda test: test.name)


def _paired(results: list[SupervisedAttempt], records: Records) -> list[_Seen]:
    ours: dict[str, _Seen] = {}
    ids_by_name: dict[str, set[str]] = defaultdict(set)
    results = sorted(results, key=lambda result: result.attempt.started or 0)
    dropped_in = {name: _Seen(name, attempts) for name, attempts in drop_in.attempts_by_name(results).items()}
    for result in results:
        if result.caller is None:
            ours.setdefault(result.id, _Seen(result.id)).results.append(result)
            ids_by_name[result.name].add(result.id)
    others: dict[tuple[str, int], _Seen] = {}
    for source in records.sources:
        uses = Counter(entry.name for entry in source.entries)
        for entry in source.entries:
            if test_id := _id_of(entry, ids_by_name[entry.name], uses[entry.name] == 1):
                seen = ours[test_id]
            elif entry.name in dropped_in:  # which are stored only under a name that no other test has
                seen = dropped_in[entry.name]
            else:
                seen = others.setdefault((entry.name, entry.index), _Seen(entry.name))
            seen.entries.append((source, entry))
    return [*ours.values(), *dropped_in.values(), *others.values()]


def _id_of(entry: Entry, ids: set[str], is_alone: bool) -> str | None:
    """Tests in two folders may share a name, and one of them may be plain. Our command ends with the test's id."""
    if entry.command is None:
        return min(ids) if ids and is_alone else None
    return next((test_id for test_id in ids if f'"{test_id}"' in entry.supervisors_arguments), None)


def _overrule(result: SupervisedAttempt, ctests: Attempt, about: Description) -> None:
    """Properties such as WILL_FAIL and FAIL_REGULAR_EXPRESSION act after the supervisor has had its say."""
    ours = result.attempt
    is_outlived = result.caller and ours.status != Outcome.TIMED_OUT  # by its script, or by CTest's patience
    if result.caller:
        ours.seconds = ctests.seconds  # with the rest of its script
    elif not result.is_final or ours.status == Outcome.TIMED_OUT:
        ours.seconds = max(ours.seconds, ctests.seconds)  # it held its devices until CTest killed it
    if ctests.has_failed and not ours.has_failed:
        unexplained = "it passed, and WILL_FAIL says that it must not" if about.will_fail else "it gave no reason"
        ours.status, ours.cause = ctests.status, f"CTest failed it: {ctests.cause or unexplained}"
        ours.report, ours.is_judged_by_ctest = ours.cause, True
    elif ctests.status == Outcome.TIMED_OUT and (not result.is_final or is_outlived):
        ours.status, ours.cause, ours.report = Outcome.TIMED_OUT, ctests.cause, ctests.cause
    elif ctests.status == Outcome.SKIPPED and ours.status != Outcome.SKIPPED and result.is_final:
        ours.status, ours.cause = (
            Outcome.SKIPPED,
            "CTest skipped it, by one of its SKIP_ properties",
        )
    elif ctests.status == Outcome.PASSED and ours.has_failed and result.is_final:
        rule = "WILL_FAIL" if about.will_fail else "WILL_FAIL or PASS_REGULAR_EXPRESSION"
        if result.caller and not about.will_fail:
            rule = "one of its properties or by its script"
        ours.notes = [*ours.notes, f"CTest counts its failure as a pass, by {rule}: {ours.cause}"]
        ours.status, ours.cause = Outcome.PASSED, ""


def _add_failures(tests: list[Test], names: list[str], build: Path) -> None:
    by_name = {test.name: test for test in tests}
    cause = "CTest counts it as failed in its last run, whose log does not show it"
    for name in names:
        if name not in by_name:
            tests.append(
                Test(name, str(build), [Attempt(Outcome.FAILED, cause, is_judged_by_ctest=True)], has_gaps=True)
            )
        elif not by_name[name].last.has_failed:
            by_name[name].last.status, by_name[name].last.cause = Outcome.FAILED, cause
