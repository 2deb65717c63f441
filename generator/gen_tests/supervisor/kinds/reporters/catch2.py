"""Catch2, through its XML reporter. In v3 that runs beside the others, and in v2 it takes the console's place."""

from __future__ import annotations

import itertools
import re
from xml.etree.ElementTree import Element

from gen_tests.outcome import Outcome
from gen_tests.supervisor.kinds.reporters.framework import Command, Framework
from gen_tests.supervisor.kinds.reporters.progress import Progress
from gen_tests.supervisor.kinds.reporters.xml_reader import XmlReader, assertion_in, failure_at, listed_cases, text_of

_REPORTER = re.compile(r"(--reporter|-[sbeia#]*r)([=:].*)?")
_OUT = re.compile(r"(--out|-[sbeia#]*o)([=:].*)?")
_WITHOUT_A_VALUE = re.compile(
    r"[^-].*|-.*[=:].*|-[sbeia#]+"
    r"|--(success|break|nothrow|invisibles|abort|filenames-as-tags|skip-benchmarks|allow-running-no-tests)"
)
_MAY_FAIL = re.compile(r"\[!(mayfail|shouldfail)\]", re.IGNORECASE)
_NEED_NOT_HOLD = re.compile(r"NOFAIL|CHECKED_")


class _Catch2(Framework):
    title = "Catch2"
    summary = (
        r"^(?:(?P<none>No tests ran)|All tests passed \(.*"
        r"|test cases: +\d+ (?:.*?(?P<failed>\| +[1-9]\d* failed(?! as)))?.*)$"
    )

    def _row_has(self, option: re.Pattern[str]) -> bool:
        return any(map(option.fullmatch, self.job.words[1:]))

    def running_only(self, cases: list[str]) -> Command:
        """Filters in a row must all hold. One of the row's with a comma would let other cases in, so it has to go."""
        words = self.job.words
        kept = [
            word
            for before, word in itertools.pairwise(words)
            if word.startswith("-") or "," not in word or not _WITHOUT_A_VALUE.fullmatch(before)
        ]
        names = [re.sub(r'[\\,"\[\]~]', r"\\\g<0>", case) for case in cases]
        return [words[0], *kept, *(f'"{name}",' for name in names)], {}


class Catch2V2(_Catch2):
    crashes_in_exit = True

    def obstacle(self) -> str:
        is_taken = self._row_has(_REPORTER) or self._row_has(_OUT)
        return "the command sets the one reporter that v2 has" if is_taken else ""

    def listing(self) -> Command:
        return [*self.job.words, "--list-test-names-only", "--verbosity=high"], {}

    def listed_in(self, output: str) -> dict[str, int]:
        names = re.findall(r'(?m)^(?:"(#.*)"|(.*))\t@.*:\d+$', output)
        return {(quoted or plain).strip(): 0 for quoted, plain in names}

    def reporting_to(self, path: str) -> Command:
        return [*self.job.words, "--reporter=xml", f"--out={path}"], {}

    def reader(self, progress: Progress) -> XmlReader:
        return _ReaderForTheConsoleToo(progress)


class Catch2V3(_Catch2):
    status_if_all_skip = 4
    keeps_its_console = True
    crashes_in_exit = True

    def listing(self) -> Command:
        return [*self.job.words, "--list-tests", "--reporter=xml::out=-"], {}

    def listed_in(self, output: str) -> dict[str, int]:
        return {text_of(case, "Name"): 0 for case in listed_cases(output, "MatchingTests")}

    def obstacle(self) -> str:
        return "its folder has :: in its name" if "::" in self.job.folder else ""

    def reporting_to(self, path: str) -> Command:
        default = [] if self._row_has(_REPORTER) else ["--reporter=console"]
        return [*self.job.words, *default, f"--reporter=xml::out={path}"], {}

    def reader(self, progress: Progress) -> XmlReader:
        return _Reader(progress)


class _Reader(XmlReader):
    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self._case = Element("TestCase")
        self._context: list[str] = []  # comes before its assertion
        self._reasons_to_skip: list[str] = []

    def opened(self, element: Element) -> None:
        if element.tag == "TestCase":
            self._case, self._context, self._reasons_to_skip = element, [], []
            self.progress.start(element.get("name") or "an unnamed case")

    def closed(self, element: Element) -> None:
        if self.parents and self.parents[-1].tag == "Expression":
            return
        match element.tag:
            case "Info":
                self._context.append(text_of(element))
            case "Expression" if element.get("success") == "false":
                fatal = [text_of(each) for each in element.iter("FatalErrorCondition")]
                self._on_failure(element, [*fatal, *assertion_in(element)])
            case "Expression":
                self._context = []
            case "Failure" | "Exception" | "FatalErrorCondition":
                self._on_failure(element, [text_of(element)])
            case "Skip":
                self._reasons_to_skip.append(text_of(element))
            case "OverallResult" if element.get("success") != "true":
                should_fail = "[!shouldfail]" in self._case.get("tags", "")
                why = "it should have failed, but passed" if should_fail else "Catch2 counts it as failed"
                self.progress.end(Outcome.FAILED, failure_at(self._case, [why]))
            case "OverallResult":
                outcome = Outcome.PASSED if element.get("skips", "0") == "0" else Outcome.SKIPPED
                self.progress.end(outcome, "; ".join(dict.fromkeys(self._reasons_to_skip)))

    def _on_failure(self, element: Element, lines: list[str]) -> str:
        sections = [f"in the section {each.get('name')}" for each in self.parents if each.tag == "Section"]
        text = failure_at(element, [*lines, *self._context, *sections])
        self._context = []
        if _MAY_FAIL.search(self._case.get("tags", "")) or _NEED_NOT_HOLD.search(element.get("type", "")):
            self.progress.doubt(text)
        else:
            self.progress.fail(text)
        return text


class _ReaderForTheConsoleToo(_Reader):
    """Shows what v2's console reporter would have, and what the case has sent to the streams that XML captures."""

    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self._cases = 0

    def closed(self, element: Element) -> None:
        match element.tag:
            case "StdOut" | "StdErr":
                self.progress.show(f"{text_of(element)}\n")
            case "Warning":
                self.progress.show(f"warning: {text_of(element)}\n")
            case "Expression" if element.get("success") == "true":
                self.progress.show(f"{element.get('filename')}:{element.get('line')}: PASSED: ")
                self.progress.show(" ".join(assertion_in(element)) + "\n")
            case "BenchmarkResults":
                for mean in element.iter("mean"):
                    self.progress.show(f"benchmark {element.get('name')}: a mean of {mean.get('value')} ns\n")
            case "TestCase":
                self._cases += 1
            case "OverallResults" if len(self.parents) == 1 and self._cases and element.get("failures") == "0":
                # A PASS_REGULAR_EXPRESSION may look for this.
                assertions = _counted(int(element.get("successes", 0)), "assertion")
                self.progress.show(f"All tests passed ({assertions} in {_counted(self._cases, 'test case')})\n")
        super().closed(element)

    def _on_failure(self, element: Element, lines: list[str]) -> str:
        text = super()._on_failure(element, lines)
        self.progress.show(f"{text}\n")
        return text


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
