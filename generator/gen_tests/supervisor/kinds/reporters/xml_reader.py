"""What Catch2's and doctest's XML have in common."""

from __future__ import annotations

import abc
import re
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, fromstring

from gen_tests.supervisor.kinds.recording import failure_text
from gen_tests.supervisor.kinds.reporters.framework import Unreadable
from gen_tests.supervisor.kinds.reporters.progress import Progress


class XmlReader(abc.ABC):
    """Reads a document that is still being written, and may never be ended."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.parents: list[Element] = []
        self._parser: Any = XMLPullParser(("start", "end"))

    def feed(self, data: bytes) -> None:
        try:
            self._parser.feed(data)
            if hasattr(self._parser, "flush"):  # expat 2.6 may otherwise wait for more
                self._parser.flush()
            for event, element in self._parser.read_events():
                if event == "start":
                    self.opened(element)
                    self.parents.append(element)
                    continue
                self.parents.pop()
                self.closed(element)
                if element.tag in ("TestCase", "Expression"):  # there may be millions
                    self.parents[-1].remove(element)
                self.progress.is_complete = not self.parents
        except ParseError:
            raise Unreadable from None

    @abc.abstractmethod
    def opened(self, element: Element) -> None:
        """It has its attributes, but perhaps not yet its content."""

    @abc.abstractmethod
    def closed(self, element: Element) -> None: ...


def text_of(element: Element, path: str = ".") -> str:
    return (element.findtext(path) or "").strip()


def assertion_in(expression: Element) -> list[str]:
    """The lines that describe it."""
    original, expanded = text_of(expression, "Original"), text_of(expression, "Expanded")
    lines = [f"{expression.get('type', '')}( {original} )"]
    if expanded and expanded != original:
        lines.append(f"with expansion: {expanded}")
    if thrown := text_of(expression, "Exception"):
        lines.append(f"threw: {thrown}")
    return lines


def failure_at(element: Element, lines: list[str]) -> str:
    return failure_text(element.get("filename", ""), element.get("line", ""), "\n".join(lines))


def listed_cases(output: str, root: str) -> list[Element]:
    """Those of a document amid other output."""
    found = re.search(rf"<{root}\b.*?</{root}>", output, re.DOTALL)
    try:
        return list(fromstring(found[0]).iter("TestCase")) if found else []
    except ParseError:
        return []
