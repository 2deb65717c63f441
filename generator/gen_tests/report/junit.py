"""JUnit XML: a suite for each CTest test, and an entry for each of its cases."""

from __future__ import annotations

import re
from collections import Counter
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gen_tests.outcome import Outcome
from gen_tests.report import wording
from gen_tests.report.outcomes import FLAKY, Attempt, Report, Test

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_SIMULATED = " [simulated]"


def as_junit(report: Report) -> bytes:
    root = Element("testsuites", name=f"gen_tests{_SIMULATED}" if report.simulated else "gen_tests")
    if report.problems:
        suite = _add(root, "testsuite", name="the run")
        for problem in report.problems:
            _add(_add(suite, "testcase", classname="the run", name=problem, time="0"), "error", message=problem)
    for test in report.tests:
        _add_suite(root, test)
    for element in (*root, root):
        counts = Counter(each.tag for each in element.iter())
        totals = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib |= {name: str(counts[tag]) for name, tag in totals.items()}
    del root.attrib["skipped"]  # which the schema of Jenkins' xUnit plugin refuses there
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document


def _add_suite(root: Element, test: Test) -> None:
    last = test.last
    suite = _add(root, "testsuite", name=test.name, time=f"{last.seconds:.3f}")
    labels = [("label", label) for label in test.labels]
    strict = "" if last.strict_seed is None else f"seed {last.strict_seed}"
    _add_properties(suite, [("owner", test.owner), *labels, ("device", last.device), ("strict", strict)])
    # Most readers show only names, and must not count a simulated case's history as the real one's.
    mark = _SIMULATED if last.is_simulated else ""
    has_modules = len({case["id"].partition(".")[0] for case in last.cases}) > 1
    entries = {case["id"]: _add_case(suite, test, case, mark, has_modules) for case in last.cases}
    failed = [entry for entry in entries.values() if entry.find("failure") is not None]
    if not entries or (last.has_failed and not failed):
        entry = _add(suite, "testcase", classname=test.name, name=test.name + mark, time=f"{last.seconds:.3f}")
        entries[test.name] = entry
        if last.has_failed:
            _add(entry, "failure", last.report, message=last.cause)
            failed.append(entry)
        elif last.status == Outcome.SKIPPED:
            _add(entry, "skipped", message=last.cause)

    for _, attempt in test.failed_attempts:
        if attempt is not last:
            ids = [case["id"] for case in attempt.cases if case["status"] == Outcome.FAILED]
            own = [entries[each] for each in ids if each in entries]
            tag = "flakyFailure" if test.status == FLAKY else "rerunFailure"
            for entry in own or failed[:1] or list(entries.values())[:1]:
                _add(entry, tag, attempt.report, message=attempt.cause, type=attempt.status)
    if test.telling.has_failed:
        output = _output(test.telling)
        # GitLab shows a case's output and ignores the suite's, which other readers show.
        for entry in failed if last.stacks else failed[:1]:
            _add(entry, "system-out", output)
        _add(suite, "system-out", output)


def _add_case(suite: Element, test: Test, case: dict[str, Any], mark: str, has_modules: bool) -> Element:
    classname, name = _class_and_name(test, case["id"], has_modules)
    entry = _add(suite, "testcase", classname=classname, name=name + mark, time=f"{case['seconds']:.3f}")
    text = case["text"]
    last_line = text.strip().rpartition("\n")[2][:300]
    if case["status"] == Outcome.FAILED and test.last.has_failed:
        _add(entry, "failure", test.last.report if test.last.stacks else text, message=last_line)
    elif case["status"] == Outcome.FAILED:
        _add(entry, "skipped", message=f"it failed, and CTest does not count that as a failure: {last_line}")
    elif case["status"] == Outcome.SKIPPED:
        _add(entry, "skipped", message=text)
    return entry


def _class_and_name(test: Test, case_id: str, has_modules: bool) -> tuple[str, str]:
    """Under a matrix a module's cases come once for each combination, so the test's name stands for a lone module."""
    if test.command:
        # GoogleTest's Suite.Case. In the other frameworks a name is any text.
        own_class, name = re.findall(r"(?s)^(?:([\w/]+)\.(?=[\w/]+$))?(.*)", case_id)[0]
    else:
        module_and_class, name = re.findall(r"(?s)^(?:([\w.]*)\.)?(.*)", case_id)[0]
        own_class = module_and_class if has_modules else module_and_class.partition(".")[2]
    return ".".join(filter(None, [test.name, own_class])), name


def _add_properties(parent: Element, values: list[tuple[str, str]]) -> None:
    if values := [(name, value) for name, value in values if value]:
        properties = _add(parent, "properties")
        for name, value in values:
            _add(properties, "property", name=name, value=value)


def _output(attempt: Attempt) -> str:
    parts = [attempt.report]
    for log in attempt.logs:
        parts += [f"--- {log['title']}", *([log["head"], "[...]"] if log.get("head") else []), log["tail"]]
    facts = {"rerun": attempt.rerun, "logs": wording.where(attempt)}
    return "\n".join(parts + [f"{title}: {value}" for title, value in facts.items() if value]).strip()


def _add(parent: Element, tag: str, text: str = "", /, **attributes: str) -> Element:
    element = ElementTree.SubElement(
        parent, tag, {key: _NOT_IN_XML.sub("\ufffd", value) for key, value in attributes.items()}
    )
    element.text = _NOT_IN_XML.sub("\ufffd", text) or None
    return element
