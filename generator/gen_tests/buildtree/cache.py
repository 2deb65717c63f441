"""CMake's cache of a build tree."""

from __future__ import annotations

import re
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.reading import text_or_blank

CACHE_NAME = "CMakeCache.txt"


def cache_entries(build: Path) -> dict[str, str]:
    """None where there is no cache."""
    text = text_or_blank(str(build / CACHE_NAME), errors="surrogateescape")
    return dict(re.findall(r"^(\w+):\w+=(.*)$", text, re.MULTILINE))


def read_cache(build: Path) -> dict[str, str]:
    """Of a tree that has to be configured."""
    cache = cache_entries(build)
    if "CMAKE_HOME_DIRECTORY" not in cache:
        raise InputError(Diagnostic(build, None, "this is not a configured build tree; pass cmake's -B folder"))
    return cache


def first_configuration(cache: dict[str, str]) -> list[str]:
    """ctest's flag for it. With a multi-configuration generator, ctest has no tests without one."""
    name = cache.get("CMAKE_CONFIGURATION_TYPES", "").partition(";")[0]
    return ["-C", name] if name else []
