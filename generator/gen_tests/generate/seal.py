"""The checksum that tells a file as we wrote it from one edited since, whatever its formatting."""

from __future__ import annotations

import hashlib
import re

from gen_tests.generate.cmake_text import QUOTED

FORMAT = 1
PLACEHOLDER = f"gen_tests:{FORMAT}:{'0' * 16}"
_SEAL = re.compile(r"gen_tests:([0-9]{1,6}):([0-9a-f]{16})")
_STRING_OR_COMMENT = re.compile(rf"({QUOTED}|#[^\n]*)", re.DOTALL)
_COMMAND_NAME = re.compile(r" _*[A-Z][A-Za-z_0-9]* \(")


def fingerprint(text: str) -> str:
    """A hash of everything that a formatter keeps. Stored files depend on it: it changes only with FORMAT."""
    pieces = _STRING_OR_COMMENT.split(_SEAL.sub("", text, count=1))
    taken_out = pieces[1::2]
    pieces[1::2] = [" " if piece[0] == "#" else ' " ' for piece in taken_out]
    strings = "".join([piece for piece in taken_out if piece[0] != "#"])
    # A formatter may wrap comments anywhere, and change the case of command names.
    comments = "".join("".join([piece for piece in taken_out if piece[0] == "#"]).replace("#", "").split())
    code = " " + " ".join("".join(pieces).replace("(", " ( ").replace(")", " ) ").split())
    code = _COMMAND_NAME.sub(lambda match: match[0].lower(), code)
    return hashlib.sha256(f"{comments}\n{code}\n{strings}".encode(errors="surrogateescape")).hexdigest()[:16]


def sealed(text: str) -> str:
    return text.replace(PLACEHOLDER, f"gen_tests:{FORMAT}:{fingerprint(text)}", 1)


def read_seal(text: str) -> tuple[int, str] | None:
    """The format version and fingerprint that a file was written with."""
    match = _SEAL.search(text, 0, 4096)
    return (int(match[1]), match[2]) if match else None
