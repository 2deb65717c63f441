"""The sentences that the summary, the page and the Markdown share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

from gen_tests.base.errors import display_path
from gen_tests.base.wording import count
from gen_tests.outcome import Outcome
from gen_tests.report import parts, plain, trends
from gen_tests.report.outcomes import FLAKY, Attempt, Report, Test

INTERMITTENT = "flaky across runs"
ABOUT_PLAIN_TESTS = (
    "For a plain test, the report has only CTest's status and the output. "
    "`gen-tests adopt DIR --build BUILD` turns such tests into rows, which get causes, cases and stacks."
)


def headline(report: Report) -> str:
    """It alone must never read as a green run, or as a run on GPUs, when it was not one."""
    rows = parts.rows(report)
    statuses = Counter(test.shown_status for test in rows)
    line = count(statuses.total(), "test")
    if statuses:
        line += ": " + ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    kinds = {
        "in parts": sum(bool(test.parts) for test in rows),
        "in strict mode": sum(test.last.strict_seed is not None for test in rows),
        "on simulated GPUs": sum(test.last.is_simulated for test in rows),
    }
    line += "".join(f"; {number} {kind}" for kind, number in kinds.items() if number)
    return f"Incomplete run ({line})" if report.problems else line


def simulation(report: Report) -> str:
    if not report.simulated:
        return ""
    return f"{count(len(report.simulated), 'test')} had simulated GPUs: the CPU did the work, and no GPU was tested."


def names(report: Report) -> Callable[[Test], str]:
    """A test's name, with its build where several have that test."""
    uses = Counter(test.name for test in report.tests)
    return lambda test: test.name if uses[test.name] < 2 else f"{test.name} in {test.build}"


def cause(attempt: Attempt) -> str:
    if attempt.first_rank is None or attempt.cause_names_the_rank or attempt.disagreement:
        return attempt.cause
    return f"{attempt.cause} (rank {attempt.first_rank} first)"


def other_causes(test: Test) -> list[str]:
    """Of the attempts that failed in another way than the last to fail."""
    alike = (test.telling.cause, plain.UNKNOWN_ENDING)  # CTest says how only the last attempt ended
    differing = [(number, each) for number, each in test.failed_attempts if each.cause not in alike]
    return [f"attempt {number}: {cause(attempt)}" for number, attempt in differing]


def recent_runs(test: Test) -> str:
    words = {Outcome.PASSED: "pass", FLAKY: "flaky", Outcome.SKIPPED: "skip"}
    return " ".join(words.get(run.status, "FAIL") for run in trends.recent_runs(test, None))


def pass_rate(test: Test) -> str:
    """Blank unless ctest has repeated it."""
    passes = sum(attempt.status == Outcome.PASSED for attempt in test.attempts)
    total = passes + len(test.failed_attempts)
    return f"passed {passes} of {total} attempts" if total > 1 else ""


def standing(test: Test) -> list[str]:
    """Of a test that failed or was flaky: what this run's attempts and the earlier runs say."""
    is_marked = trends.is_intermittent(test) and test.status != FLAKY
    recent = f"recent runs: {recent_runs(test)}" if test.earlier else ""
    return list(filter(None, [trends.age(test), INTERMITTENT * is_marked, recent, pass_rate(test)]))


def failed_recently(report: Report) -> list[tuple[Test, str]]:
    """The tests that have no failure in this run, but one in a recent run. Intermittent ones come first."""
    tests = [test for test in report.tests if not test.telling.has_failed and trends.has_failed_recently(test)]
    return [
        (test, f"{f'{INTERMITTENT}; ' * trends.is_intermittent(test)}recent runs: {recent_runs(test)}")
        for test in sorted(tests, key=lambda test: not trends.is_intermittent(test))
    ]


def is_plain_failure(test: Test) -> bool:
    return test.telling.is_judged_by_ctest and not test.telling.folder and bool(test.telling.logs)


def leaks(report: Report) -> list[tuple[Test, str]]:
    return [(test, leak) for test in report.tests for attempt in test.attempts for leak in attempt.leaks]


def slower(report: Report) -> list[tuple[Test, str]]:
    """The largest loss of time first."""
    found = [(test, usual) for test in report.tests if (usual := trends.usual_seconds(test)) is not None]
    found.sort(key=lambda pair: pair[1] - pair[0].last.seconds)
    return [(test, f"{test.last.seconds:.1f} s, usually {usual:.1f} s") for test, usual in found]


def where(attempt: Attempt) -> str:
    return display_path(attempt.folder) if attempt.folder else attempt.output_at
