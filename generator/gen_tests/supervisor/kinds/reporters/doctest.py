"""doctest, through its XML reporter. All of its reporters write to one file, so the console's lines are sorted out."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from gen_tests.outcome import Outcome
from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.reporters.framework import Command, Framework, Unreadable
from gen_tests.supervisor.kinds.reporters.progress import Progress
from gen_tests.supervisor.kinds.reporters.xml_reader import XmlReader, assertion_in, failure_at, listed_cases, text_of

_OWN_REPORT = re.compile(r"-+(dt-)?(reporters|r|out|o)=.+")
_OWN_CHOICE = re.compile(r"-+(dt-)?(test-case|tc|first|f|last|l)=.+")
_WITH_TEXT = rb"Original|Expanded|Exception|ExpectedException|ExpectedExceptionString|Info|Text"
_WITHOUT_TEXT = rb"\?xml|doctest|Options|TestSuite|TestCase|SubCase|Expression|Message|OverallResults\w+"
_TAG = re.compile(rb"(?:\x1b\[[\d;]*m)* *(<(?:/?(?:%b)|(%b))[ />].*)" % (_WITHOUT_TEXT, _WITH_TEXT), re.DOTALL)


class Doctest(Framework):
    title = "doctest"
    summary = r"^\[doctest\] test cases: +(?:(?P<none>0 \|)|.*\| +(?P<failed>[1-9]\d* failed))?.*$"

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._names: dict[str, str] = {}  # of each listed case, without its suite

    def obstacle(self) -> str:
        is_taken = any(map(_OWN_REPORT.fullmatch, self.job.words[1:]))
        return "the command sets its reporters or their file" if is_taken else ""

    def listing(self) -> Command:
        # The report calls a case skipped also if a filter has left it out. This lists those that are really skipped.
        return [*self.job.words, "--dt-list-test-cases", "--dt-no-skip", "--dt-reporters=xml"], {}

    def listed_in(self, output: str) -> dict[str, int]:
        xml = _Sorter().sort(f"{output}\n".encode())[0].decode()
        cases = listed_cases(xml, "doctest")
        self._names |= {_id(case.get("testsuite"), case): case.get("name", "") for case in cases}
        return {_id(case.get("testsuite"), case): 0 for case in cases}

    def running_only(self, cases: list[str]) -> Command:
        names = (re.sub(r"[\\,]", r"\\\g<0>", self._names[case]) for case in cases)
        words = [word for word in self.job.words if not _OWN_CHOICE.fullmatch(word)]
        return [*words, f"--dt-test-case={','.join(names)}"], {}

    def reporting_to(self, path: str) -> Command:
        return [*self.job.words, "--dt-reporters=console,xml", f"--dt-out={path}"], {}

    def reader(self, progress: Progress) -> XmlReader:
        return _Reader(progress, self.job.listed_cases)


def _id(suite: str | None, case: Element) -> str:
    name = case.get("name") or "an unnamed case"
    return f"{suite}/{name}" if suite else name


class _Sorter:
    """Tells the lines of XML from those of other reporters."""

    def __init__(self) -> None:
        self._unread = b""
        self._closing_tag = b""  # of an element whose text goes on

    def sort(self, data: bytes) -> tuple[bytes, bytes]:
        *lines, self._unread = (self._unread + data).split(b"\n")
        xml, others = [], []
        for line in lines:
            if self._closing_tag:
                xml.append(line + b"\n")
            elif tag := _TAG.match(line):
                xml.append(tag[1] + b"\n")
                self._closing_tag = b"</%b>" % tag[2] if tag[2] and not line.endswith(b"/>") else b""
            else:
                others.append(line + b"\n")
            if self._closing_tag in line:
                self._closing_tag = b""
        return b"".join(xml), b"".join(others)


class _Reader(XmlReader):
    def __init__(self, progress: Progress, listed: dict[str, int]) -> None:
        super().__init__(progress)
        self._listed = listed
        self._sorter = _Sorter()
        self._case = Element("TestCase")

    def feed(self, data: bytes) -> None:
        xml, others = self._sorter.sort(data)
        self.progress.show(others.decode(errors="replace"))
        super().feed(xml)

    def opened(self, element: Element) -> None:
        if element.tag != "TestCase":
            return
        case = _id(self.parents[-1].get("name"), element)
        if element.get("skipped") != "true":
            self._case = element
            self.progress.start(case)
        elif case in self._listed:
            self.progress.skip(case, element.get("description") or "it is marked with skip()")

    def closed(self, element: Element) -> None:
        is_a_warning = element.get("type", "").startswith("WARN")
        match element.tag:
            case "Expression" if element.get("success") == "false" and not is_a_warning:
                expected = [f"expected: {text_of(each)}" for each in element if each.tag.startswith("Expected")]
                self._on_failure(element, [*assertion_in(element), *expected])
            case "Message" if not is_a_warning:
                self._on_failure(element, [text_of(element, "Text")])
            case "Exception" if self.parents[-1].tag != "Expression":
                what = "crashed" if element.get("crash") == "true" else "threw"
                self.progress.doubt(failure_at(self._case, [f"{what}: {text_of(element)}"]))
            case "OverallResultsAsserts" if self.progress.case:
                if "test_case_success" not in element.attrib:  # as in old releases
                    raise Unreadable
                outcome = Outcome.PASSED if element.get("test_case_success") == "true" else Outcome.FAILED
                self.progress.end(outcome, failure_at(self._case, [self._why_else(element)]))

    def _on_failure(self, element: Element, lines: list[str]) -> None:
        """Only a case's end says whether it has expected_failures."""
        subcases = [f"in the subcase {each.get('name')}" for each in self.parents if each.tag == "SubCase"]
        self.progress.doubt(failure_at(element, [*lines, *map(text_of, element.iter("Info")), *subcases]))

    def _why_else(self, result: Element) -> str:
        if self._case.get("should_fail") or result.get("expected_failures"):
            return "it should have failed, but passed"
        timeout = self._case.get("timeout")
        return f"it took longer than its {timeout} s" if timeout else "doctest counts it as failed"
