"""A list's bytes as text: UTF-8, or UTF-16 or UTF-32 as spreadsheets save it."""

from __future__ import annotations

import json
import os

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.model import TestList
from gen_tests.testlist.records import SEPARATORS

GARBLED = "\ufffd"  # in place of a byte that was not understood
MAX_BYTES = 64 * 2**20
# A spreadsheet may save its whole million rows, all but a few of them empty.
_MOST_LINES = 1_100_000
_MOST_CELLS = 24_000_000
_MOST_COLUMNS = 20_000
_SAVE_AS_UTF8 = "save the list as UTF-8 CSV"


def read_text(testlist: TestList) -> str:
    """The text with `\\n` for every line end. Raises InputError when there is none to be had."""
    return decode(testlist, _read_bytes(testlist))


def decode(testlist: TestList, data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(Diagnostic(testlist.path, None, f"this is a spreadsheet workbook; {_SAVE_AS_UTF8}"))
    text = data.decode(json.detect_encoding(data), "replace")
    # Marks also turn up inside files that were joined, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(Diagnostic(testlist.path, line, f"a NUL byte, so this is not text; {_SAVE_AS_UTF8}"))
    is_too_wide = any(separator * _MOST_COLUMNS in text for separator in SEPARATORS)
    if is_too_wide or text.count("\n") > _MOST_LINES or sum(map(text.count, SEPARATORS)) > _MOST_CELLS:
        cause = "the list has more lines or cells than can be read; delete the empty ones"
        raise InputError(Diagnostic(testlist.path, None, cause))
    return text


def report_garbled_lines(testlist: TestList, text: str, harmed: set[int]) -> None:
    """It is an error on the `harmed` lines, where it is part of a value. Comments and free text can bear it."""
    if GARBLED in text:
        for number, line in enumerate(text.split("\n"), 1):
            if GARBLED in line:
                report = testlist.error if number in harmed else testlist.warn
                report(number, f"this line has a byte that was not understood; {_SAVE_AS_UTF8}")


def _read_bytes(testlist: TestList) -> bytes:
    try:
        with open(testlist.path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            # A pipe has no size, so the read is bounded too.
            data = b"" if size > MAX_BYTES else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(Diagnostic(testlist.path, None, f"cannot read the list: {error.strerror}")) from None
    if max(size, len(data)) > MAX_BYTES:
        raise InputError(Diagnostic(testlist.path, None, "the list is larger than 64 MiB; split it among folders"))
    return data
