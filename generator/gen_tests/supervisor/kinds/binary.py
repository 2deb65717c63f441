"""What a program's file shows of it."""

from __future__ import annotations

import enum
import functools
import mmap


class Library(enum.Enum):
    """Each has text that a static copy brings along even when stripped, and names by which a shared one is linked."""

    GOOGLETEST = (b"stream_result_to", b"InitGoogleTest", b"libgtest_main")
    CATCH2_V2 = (b"list all/matching test cases names only", b"_ZN5Catch7AutoRegC1EPNS_12ITestInvoker")
    CATCH2_V3 = (b"split the tests to execute into this many groups", b"_ZN5Catch7AutoRegC1ENS_6Detail", b"libCatch2")
    DOCTEST = (b"-scfl,--subcase-filter-levels", b"_ZN7doctest6detail7regTest")
    BOOST_TEST = (b"BOOST_TEST_RUN_FILTERS", b"libboost_unit_test_framework")


@functools.cache
def library_of(program: str) -> Library | None:
    try:
        with open(program, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[:2] == b"#!":
                return None
            return next((each for each in Library if any(content.find(sign) >= 0 for sign in each.value)), None)
    except (OSError, ValueError):
        return None


def has_googletest(program: str) -> bool:
    return library_of(program) is Library.GOOGLETEST
