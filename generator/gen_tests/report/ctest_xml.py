"""Reading the results that CTest writes as XML: the file of --output-junit, and a dashboard's Test.xml."""

from __future__ import annotations

import base64
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gen_tests.buildtree.ctest_entry import Entry, Status

_JUNIT = {"run": Status.PASSED, "fail": Status.FAILED, "disabled": Status.DISABLED, "notrun": Status.NOT_STARTED}
_DASHBOARD = {"passed": Status.PASSED, "failed": Status.FAILED, "notrun": Status.NOT_STARTED}


def read(path: Path) -> list[Entry]:
    """Each test's last attempt. Empty if the file is absent, cut, or not one of CTest's."""
    try:
        with open(path, "rb") as file:
            return list(_entries(ElementTree.iterparse(file, ("start", "end"))))
    except (OSError, ElementTree.ParseError, LookupError, ValueError, zlib.error):
        return []


def _entries(events: Iterator[tuple[str, Element]]) -> Iterator[Entry]:
    _, root = next(events)
    if root.tag != "Site" and not (root.tag == "testsuite" and "disabled" in root.attrib):
        return
    ends = (element for event, element in events if event == "end")
    for index, element in enumerate(ends):
        if element.tag == "testcase":
            yield _from_junit(element, index)
            element.clear()
        elif element.tag == "Test" and "Status" in element.attrib:
            yield _from_dashboard(element, index)
            element.clear()


def _from_junit(case: Element, index: int) -> Entry:
    status = _JUNIT[case.attrib["status"]]
    message = " ".join(word for each in case for word in each.get("message", "").split())
    # CTest 3.25 has the reason here, and later versions have the ending.
    is_ending = status is Status.FAILED and "regular expression" not in message
    labels = case.iterfind("properties/property[@name='cmake_labels']")
    return Entry(
        name=case.attrib["name"],
        index=index,
        status=_why_not_run(message) if status is Status.NOT_STARTED else status,
        seconds=round(float(case.attrib["time"]), 3),
        output=case.findtext("system-out", ""),
        reason="" if is_ending else message,
        ending=message if is_ending else "",
        labels=tuple(label for each in labels for label in each.get("value", "").split(";")),
    )


def _from_dashboard(test: Element, index: int) -> Entry:
    measured = {each.get("name"): each.findtext("Value", "") for each in test.iterfind("Results/NamedMeasurement")}
    status, reason = _DASHBOARD[test.attrib["Status"]], measured.get("Fail Reason", "")
    if status is Status.NOT_STARTED:
        reason = measured.get("Completion Status", "")
        status = _why_not_run(reason)
    return Entry(
        name=test.findtext("Name", ""),
        index=index,
        status=status,
        seconds=round(float(measured.get("Execution Time", 0)), 3),
        output="".join(map(_output_in, test.iterfind("Results/Measurement/Value"))),
        reason=" ".join(reason.split()),
        ending=measured.get("Exit Code", ""),
        labels=tuple(label.text or "" for label in test.iterfind("Labels/Label")),
    )


def _why_not_run(completion: str) -> Status:
    """Both formats say "notrun" of a test that skipped and of one that could not start, which fails the run."""
    if completion.startswith("SKIP_"):
        return Status.SKIPPED
    return Status.DISABLED if completion == "Disabled" else Status.NOT_STARTED


def _output_in(value: Element) -> str:
    if "compression" in value.attrib:
        return zlib.decompress(base64.b64decode(value.text or "")).decode(errors="replace")
    return value.text or ""
