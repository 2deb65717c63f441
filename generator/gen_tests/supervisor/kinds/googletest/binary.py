"""What a program's file shows of it."""

from __future__ import annotations

import functools
import mmap

# A flag that a static GoogleTest brings along, and the function that a program takes from a shared one.
_SIGNS_OF_GOOGLETEST = (b"stream_result_to", b"InitGoogleTest", b"libgtest_main")


@functools.cache
def has_googletest(program: str) -> bool:
    try:
        with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return content[:2] != b"#!" and any(content.find(sign) >= 0 for sign in _SIGNS_OF_GOOGLETEST)
    except (OSError, ValueError):
        return False
