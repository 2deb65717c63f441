"""A list being edited. What is not edited keeps its bytes: encoding, line ends, quotes and order."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from gen_tests.base.errors import InputError
from gen_tests.model import COLUMNS, TestList
from gen_tests.testlist.decode import read_text
from gen_tests.testlist.records import records
from gen_tests.testlist.table import OWN_PREFIX, cells_by_column, find_header

FIRST_COLUMNS = ("name", "framework", "ranks", "timeout")  # of a new list that is not Paddle's


def _exact_encoding(data: bytes) -> str:
    """One that leaves the byte-order mark in the text, and so writes it back as it was."""
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):
        return f"{encoding}-{'le' if data.startswith(codecs.BOM_UTF16_LE) else 'be'}"
    return encoding


class Sheet:
    def __init__(self, path: Path, columns_if_new: Iterable[str] = FIRST_COLUMNS) -> None:
        testlist = TestList(path)
        data, text = (",".join(columns_if_new) + "\n").encode(), ",".join(columns_if_new)
        if path.exists():
            text, data = read_text(testlist), path.read_bytes()
        self.rows = dict(cells_by_column(testlist, text))
        header = find_header(text)
        if testlist.has_errors or not header:
            raise InputError(*testlist.diagnostics)
        self._header, self.columns = header, list(header.columns)
        self._records = {record.line: record for record in records(text, header.separator)}
        self._encoding = _exact_encoding(data)
        raw = data.decode(self._encoding, errors="surrogateescape")
        self._mark, raw = ("\ufeff", raw[1:]) if raw.startswith("\ufeff") else ("", raw)
        self._lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", raw.rstrip("\x1a"))
        self._newline: str = (re.findall(r"\r\n|\r|\n", raw) or ["\n"])[0]
        self._original = data
        self._changed: set[int] = set()
        self._commented: dict[int, str] = {}
        self._comments_above: dict[int, list[str]] = {}
        self._appended: list[Mapping[str, str] | str] = []

    def change(self, line: int, cells: Mapping[str, str]) -> None:
        if cells:
            self.rows[line] |= cells
            self._changed.add(line)
            self._add_columns(cells)

    def append(self, row_or_comment: Mapping[str, str] | str) -> None:
        self._appended.append(row_or_comment)
        if not isinstance(row_or_comment, str):
            self._add_columns(row_or_comment)

    def comment_above(self, line: int, comments: list[str]) -> None:
        self._comments_above.setdefault(line, []).extend(comments)

    def comment_out(self, line: int, reason: str) -> None:
        self._commented[line] = reason

    def to_bytes(self) -> bytes:
        if not (self._changed or self._commented or self._appended or any(self._comments_above.values())):
            return self._original
        separator, lines = self._header.separator, list(self._lines)
        if not lines[-1].endswith(("\r", "\n")):
            lines[-1] += self._newline
        added = self.columns[len(self._header.columns) :]
        for line in self.rows:
            span = range(line - 1, line + self._records[line].more_lines)
            # Only with semicolons between cells must a row have every cell.
            if line in self._changed or (added and separator == ";"):
                for index in span:
                    lines[index] = self._row(self.rows[line], self._records[line].cells) if index == span[0] else ""
            if line in self._commented:
                for index in span:
                    lines[index] = lines[index] and f"# {self._commented[line]}: {lines[index]}"
        for line, comments in self._comments_above.items():
            lines[line - 1] = "".join(comment + self._newline for comment in comments) + lines[line - 1]
        if added and self._header.line:
            header = lines[self._header.line - 1]
            lines[self._header.line - 1] = separator.join([header.rstrip("\r\n"), *added]) + self._newline
        elif added:
            lines.insert(0, separator.join(self.columns) + self._newline)
        lines += [each + self._newline if isinstance(each, str) else self._row(each) for each in self._appended]
        return (self._mark + "".join(lines)).encode(self._encoding, errors="surrogateescape")

    def _add_columns(self, cells: Mapping[str, str]) -> None:
        self.columns += [column for column in COLUMNS if cells.get(column) and column not in self.columns]

    def _row(self, cells: Mapping[str, str], as_it_was: Sequence[str] = ()) -> str:
        separator = self._header.separator
        texts = [cells.get(column, "") for column in self.columns]
        for index, (column, text) in enumerate(zip(self._header.columns, as_it_was, strict=False)):
            if column.startswith(OWN_PREFIX):
                texts[index] = text
        quoted = [
            '"' + text.replace('"', '""') + '"' if re.search(f'["\n{separator}]', text) else text for text in texts
        ]
        return separator.join(quoted) + self._newline
