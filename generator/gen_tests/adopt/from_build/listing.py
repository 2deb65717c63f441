"""The tests of a build tree, each with the CMake that made it."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree.cache import first_configuration
from gen_tests.schedule.listing import Frame, list_unbuilt


class PlainTest(NamedTuple):
    name: str
    command: list[str]
    properties: dict[str, Any]
    source: Path  # the folder whose CMakeLists.txt has made it
    binary: Path
    backtrace: tuple[Frame, ...]

    @property
    def is_ours(self) -> bool:
        """Whether it is under our macros, or stands for a disabled row."""
        labels = self.properties.get("LABELS", [])
        return "gen_tests.run" in self.command or any(label.startswith("DISABLED=") for label in labels)


def read_tests(build: Path, cache: dict[str, str]) -> list[PlainTest]:
    # Another version may not know all of the properties.
    ctest = cache.get("CMAKE_CTEST_COMMAND", "")
    folders_of = functools.cache(_folders_of)
    tests = []
    unbuilt = list_unbuilt(build, first_configuration(cache), ctest if Path(ctest).is_file() else "")
    for listed, folder, backtrace in unbuilt:
        source, binary = folders_of(Path(folder)) or (Path(cache["CMAKE_HOME_DIRECTORY"]), build)
        tests.append(PlainTest(listed.name, listed.command, listed.properties, source, binary, backtrace))
    return tests


def _folders_of(folder: Path) -> tuple[Path, Path] | None:
    """The source and the build folder, as CMake spells them."""
    for each in (folder, *folder.parents):
        text = text_or_blank(str(each / "CTestTestfile.cmake"), errors="surrogateescape")
        if header := re.search(r"(?m)^# Source directory: (.*)\n# Build directory: (.*)", text):
            return Path(header[1]), Path(header[2])
    return None
