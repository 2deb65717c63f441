"""Finding the header, the separator, and which cell belongs to which column."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from gen_tests.base.errors import nearest
from gen_tests.model import COLUMNS, PADDLE_COLUMNS, Holds, TestList
from gen_tests.testlist import width
from gen_tests.testlist.decode import GARBLED, report_garbled_lines
from gen_tests.testlist.records import COMMENT_MARKS, SEPARATORS, Record, records

# A column whose name begins so is the team's own: it is kept, and means nothing to us.
OWN_PREFIX = "x_"
_COLUMNS_WITH_ITEMS = {name for name, column in COLUMNS.items() if column.has_items}
_COLUMN_NICKNAMES = {nickname: name for name, column in COLUMNS.items() for nickname in column.nicknames}
_RECORDS_SEARCHED_FOR_HEADER = 50


class Header(NamedTuple):
    line: int  # 0 when the list has none, as Paddle's generator allows
    separator: str
    columns: list[str]  # "" for a column without a name


def column_name(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", width.narrow(cell).lower())


def find_header(text: str) -> Header | None:
    """The early record that names the most columns."""
    best, best_score, headless = None, 0, None
    for separator in SEPARATORS:
        for record in itertools.islice(records(text, separator), _RECORDS_SEARCHED_FOR_HEADER):
            names = [column_name(cell) for cell in record.cells]
            if len(names) > 1 and "name" in names and COLUMNS.keys() >= set(names):
                return Header(record.line, separator, names)  # as nearly every list begins
            score = len(COLUMNS.keys() & names) + ("name" in names)
            if score > max(best_score, 1):
                best, best_score = Header(record.line, separator, names), score
            if len(names) == len(PADDLE_COLUMNS) and _is_test_name(record.cells[0]):
                headless = headless or Header(0, separator, list(PADDLE_COLUMNS))
    return best or headless


def cells_by_column(testlist: TestList, text: str) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row's line and its filled cells. What does not fit the header is reported instead."""
    header = find_header(text)
    if header is None:
        first = next(records(text, ","), None)
        testlist.error(
            first.line if first else 1,
            "no header was found; begin the list with its columns, such as name,timeout,run_type",
        )
        report_garbled_lines(testlist, text, set())
        return
    _check_header(testlist, header)
    body = [record for record in records(text, header.separator) if _is_row(testlist, header, record)]
    # A separator at the end of every row is a habit. On some rows it is a sign of a cell that was split.
    habitual_width = min((len(record.cells) for record in body), default=0) if len(body) > 1 else 0
    garbled = [record for record in body if _has_garbled_value(header, record)] if GARBLED in text else []
    harmed = {record.line + more for record in garbled for more in range(record.more_lines + 1)}
    report_garbled_lines(testlist, text, harmed)
    for record in body:
        if record.line in harmed:
            continue
        if problem := _misfit(header, record, habitual_width):
            testlist.error(record.line, problem)
        elif "name" in header.columns:
            pairs = zip(header.columns, record.cells, strict=False)
            yield record.line, {column: cell for column, cell in pairs if cell and column in COLUMNS}


def _has_garbled_value(header: Header, record: Record) -> bool:
    pairs = zip(header.columns, record.cells, strict=False)
    return any(
        GARBLED in cell and name in COLUMNS and COLUMNS[name].holds is not Holds.FREE_TEXT for name, cell in pairs
    )


def _is_test_name(cell: str) -> bool:
    return re.fullmatch(r"test_[\w.-]+", cell) is not None and not cell.endswith(".csv")


def _check_header(testlist: TestList, header: Header) -> None:
    unknown = [each for each in header.columns if each and each not in COLUMNS and not each.startswith(OWN_PREFIX)]
    for column in unknown:
        if "," in column or ";" in column:
            testlist.error(header.line, f'unknown column "{column}"; put one kind of separator between all the names')
            continue
        keep = f"to keep a column of your own, name it {OWN_PREFIX}{column}"
        match = _COLUMN_NICKNAMES.get(column) or nearest(column, COLUMNS)
        fix = f"did you mean {match}? Or, {keep}" if match else f"{keep}. Ours are {', '.join(COLUMNS)}"
        testlist.error(header.line, f'unknown column "{column}"; {fix}')
    for column in COLUMNS:
        if header.columns.count(column) > 1:
            testlist.error(header.line, f'the column "{column}" is there twice; merge the two')
    if "name" not in header.columns and not any(nearest(column, COLUMNS) == "name" for column in unknown):
        testlist.error(header.line, 'the header has no "name" column; add it')


def _is_row(testlist: TestList, header: Header, record: Record) -> bool:
    cells = record.cells
    if cells[0].startswith(COMMENT_MARKS) and (header.columns[0] == "name" or not any(cells[1:])):
        return False  # a comment that a spreadsheet put in quotes
    if record.line < header.line:
        if any(map(_is_test_name, cells)):
            testlist.error(record.line, f"a test stands above the header on line {header.line}; move it below")
        return False
    may_repeat_header = width.narrow(cells[0][:2]).lower() == header.columns[0][:2]
    return not (may_repeat_header and list(map(column_name, cells)) == header.columns)


def _misfit(header: Header, record: Record, habitual_width: int) -> str | None:
    cells, count = record.cells, len(header.columns)
    if record.unclosed_quote:
        return 'a quote is not closed at the end of its cell; close it, and write "" for a quote inside the cell'
    split_cell = len(cells) > count and (any(cells[count:]) or (cells[count - 1] and len(cells) > habitual_width))
    # With `;` between both cells and items, only the count can show that an item was not taken for a cell.
    ambiguous = len(cells) < count and header.separator == ";" and not _COLUMNS_WITH_ITEMS.isdisjoint(header.columns)
    if split_cell or ambiguous:
        fix = f"a value with a {SEPARATORS[header.separator]} needs quotes around its cell"
        return f"{len(cells)} cells, but the header has {count}; {'write every cell; ' * ambiguous}{fix}"
    if "" in header.columns:
        for column, cell in zip(header.columns, cells, strict=False):
            if cell and not column:
                return f'"{cell}" stands in a column that has no name; name it in the header'
    return None
