"""A list's bytes as text, whichever way it was saved."""

from __future__ import annotations

import codecs
import os
import re

from gen_tests.errors import Diagnostic, InputError
from gen_tests.model import TestList

MAX_BYTES = 64 * 2**20
_SAVE_AS_UTF8 = "save the list as UTF-8 CSV"
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)


def read_text(testlist: TestList) -> str:
    """The text with `\\n` for every line end. Raises InputError when there is none to be had."""
    return decode(testlist, _read_bytes(testlist))


def decode(testlist: TestList, data: bytes) -> str:
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(Diagnostic(testlist.path, None, f"this is a spreadsheet workbook; {_SAVE_AS_UTF8}"))
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise InputError(Diagnostic(testlist.path, None, f"broken {encoding} text; {_SAVE_AS_UTF8}")) from None
        text = "\n".join(_decode_line(testlist, number, line) for number, line in enumerate(data.splitlines(), 1))
    # Marks also turn up inside files that were joined, and DOS tools end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(Diagnostic(testlist.path, line, f"a NUL byte, so this is not text; {_SAVE_AS_UTF8}"))
    return text


def encoding_of(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:200]
    if start[1::2].count(0) > len(start) // 4:
        return "utf-16-le"
    if start[0::2].count(0) > len(start) // 4:
        return "utf-16-be"
    return "utf-8"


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


def _decode_line(testlist: TestList, number: int, line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        text = line.decode("cp1252", errors="replace")
    if text.lstrip().startswith("#"):
        return text
    # Lone accents are what a Western Excel writes. Runs of high bytes could be any code page.
    if "\ufffd" in text or re.search(rb"[\x80-\xff]{2}", line):
        testlist.error(number, f"this line is not UTF-8, and its encoding cannot be told; {_SAVE_AS_UTF8}")
    else:
        testlist.warn(number, f"this line is not UTF-8 and was read as Windows-1252; {_SAVE_AS_UTF8}")
    return text
