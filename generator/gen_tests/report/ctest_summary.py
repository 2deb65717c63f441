"""How each failed test ended, such as SEGFAULT or Timeout. CTest says so everywhere but in its log."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from gen_tests.base.reading import tail
from gen_tests.report.readable import readable

_MOST_BYTES_OF_A_CONSOLE = 2**21


@dataclass
class Summary:
    endings: dict[str, str] = field(default_factory=dict)  # in CTest's words, by test
    labels: dict[str, list[str]] = field(default_factory=dict)


def read(paths: Iterable[Path]) -> Summary:
    """From a dashboard's Test.xml, --output-junit's file, or a file that holds what ctest printed.

    These only add detail, so one that is absent or cut is passed over.
    """
    summary = Summary()
    for path in filter(Path.is_file, paths):
        with contextlib.suppress(OSError, ElementTree.ParseError):
            with open(path, "rb") as file:
                is_xml = file.read(5) == b"<?xml"
            if is_xml:
                _add_xml(summary, path)
            else:
                _add_console(summary, path)
    return summary


def _add_xml(summary: Summary, path: Path) -> None:
    for _, element in ElementTree.iterparse(path):
        if element.tag == "Test" and "Status" in element.attrib:
            name = element.findtext("Name", "")
            ending = element.findtext("Results/NamedMeasurement[@name='Exit Code']/Value")
            labels = [label.text or "" for label in element.iterfind("Labels/Label")]
        elif element.tag == "testcase":
            name = element.get("name", "")
            ending = next((failure.get("message") for failure in element.iterfind("failure")), None)
            listed = element.iterfind("properties/property[@name='cmake_labels']")
            labels = [label for each in listed for label in each.get("value", "").split(";")]
        else:
            continue
        if ending:
            summary.endings[name] = ending
        if labels:
            summary.labels[name] = labels
        element.clear()


def _add_console(summary: Summary, path: Path) -> None:
    text = readable(tail(str(path), _MOST_BYTES_OF_A_CONSOLE))
    _, found, failures = text.rpartition("The following tests FAILED:\n")
    if found:
        summary.endings.update(re.findall(r"(?m)^\t *\d+ - (.*?) \(([A-Za-z_ ]+)\)(?: |$)", failures))
