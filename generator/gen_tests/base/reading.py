"""Reading files that may be absent, or very long."""

from __future__ import annotations

import os


def text_or_blank(path: str, errors: str = "replace") -> str:
    try:
        with open(path, encoding="utf-8", errors=errors) as file:
            return file.read()
    except OSError:
        return ""


def tail(path: str, size: int) -> str:
    """The whole lines among a file's last `size` bytes."""
    try:
        with open(path, "rb") as file:
            start = file.seek(max(file.seek(0, os.SEEK_END) - size, 0))
            text = file.read(size).decode(errors="replace")
    except OSError:
        return ""
    if start:
        text = text.partition("\n")[2] or text
    return text.rstrip()
