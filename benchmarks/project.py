"""A throwaway CMake project around one list."""

from collections.abc import Mapping
from pathlib import Path

import measure

PROJECT = """cmake_minimum_required(VERSION 3.25)
project(benchmark NONE)
find_package(GenTests REQUIRED)
gen_tests_add(testslist.csv)
"""
EMPTY_TEST = "import unittest\nclass Empty(unittest.TestCase):\n    def test_nothing(self): pass\n"


def configured(folder: Path, testlist: str, files: Mapping[str, str]) -> Path:
    """Returns the build tree."""
    source, build = folder / "source", folder / "build"
    source.mkdir(parents=True)
    for name, text in {"CMakeLists.txt": PROJECT, "testslist.csv": testlist, **files}.items():
        (source / name).write_text(text)
    measure.run("cmake", "-S", source, "-B", build)
    return build
