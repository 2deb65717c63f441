"""Text to records of cells.

The csv module will not do: it lets an unclosed quote swallow the rows below it,
and takes the quotes off a condition such as `"${MODE}" STREQUAL "fast"`.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from gen_tests.testlist import width

SEPARATORS = {",": "comma", "\t": "tab", ";": "semicolon", width.COMMA: "full-width comma"}
COMMENT_MARKS = ("#", width.HASH)
_BLANK = " \t\n\u00a0\u200b\u2009\u202f\u3000"


class Record(NamedTuple):
    line: int
    cells: list[str]
    unclosed_quote: bool = False
    more_lines: int = 0  # line breaks inside its quoted cells


def strip(text: str) -> str:
    return text.strip(_BLANK)


def records(text: str, separator: str) -> Iterator[Record]:
    """Every record that is neither blank nor a comment, with its cells stripped."""
    space = f"[{_BLANK.replace(separator, '').replace(chr(10), '')}]*"
    cell_pattern = re.compile(rf'{space}"([^"]*(?:""[^"]*)*)"{space}(?={separator}|\n|\Z)|([^{separator}\n]*)')
    position, line = 0, 1
    while position < len(text):
        end = text.find("\n", position)
        end = len(text) if end < 0 else end
        raw = text[position:end]
        if raw.strip(_BLANK + separator) and not strip(raw).startswith(COMMENT_MARKS):
            if '"' in raw:
                record, end = _quoted_record(text, position, line, cell_pattern, separator)
                record = record._replace(more_lines=text.count("\n", position, end))
                line += record.more_lines
            else:
                record = Record(line, [cell.strip(_BLANK) for cell in raw.split(separator)])
            if any(record.cells):
                yield record
        position, line = end + 1, line + 1


def _quoted_record(text: str, position: int, line: int, pattern: re.Pattern[str], separator: str) -> tuple[Record, int]:
    cells, unclosed = [], False
    while match := pattern.match(text, position):
        quoted, plain = match.groups()
        cells.append(strip(plain if quoted is None else quoted.replace('""', '"')))
        unclosed |= quoted is None and cells[-1].startswith('"') and plain.count('"') % 2 == 1
        position = match.end()
        if not text.startswith(separator, position):
            break
        position += 1
    return Record(line, cells, unclosed), position
