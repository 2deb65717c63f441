"""Finding the error in the text of a traceback."""

from __future__ import annotations

import re

_EXCEPTION_LINE = r"^(?:E +)?((?:[\w.]*(?:Error|Exception|Failed|Mismatch)(?=:|$)|assert ).*)"


def last_error(text: str) -> str:
    """The last exception in a traceback of Python's or pytest's, with its message; or else the last line."""
    matches = list(re.finditer(_EXCEPTION_LINE, text, re.MULTILINE))
    if not matches:
        return text.strip().rpartition("\n")[2]
    last = matches.pop()
    # pytest explains an assertion on the lines after its message.
    if matches and last[1].startswith("assert ") and matches[-1].end() + 1 == last.start():
        last = matches.pop()
    return text[last.start(1) :]
