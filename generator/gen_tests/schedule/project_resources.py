"""What the project itself asks of CTest's resources, which our resource file must not upset."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from typing import Any

from gen_tests.base.reading import text_or_blank
from gen_tests.schedule.invocation import Invocation
from gen_tests.schedule.listing import list_tests
from gen_tests.schedule.resources import Pool

_GROUPS, _GENERATOR = "RESOURCE_GROUPS", "GENERATED_RESOURCE_SPEC_FILE"
_TEST_FILE = "CTestTestfile.cmake"
_READS_ANOTHER_FILE = re.compile(rb'\n[ \t]*(subdirs|include)\((?:"([^"$\\]*)")?')


@dataclass(frozen=True)
class Groups:
    """One test's own RESOURCE_GROUPS."""

    requirements: list[dict[str, Any]]  # as CTest lists them

    @property
    def asks_for_gpus(self) -> bool:
        return any(each[".type"] == "gpus" for each in self.requirements)

    def fit(self, pool: Pool) -> bool:
        """Whether our pool can serve them, with ids that mean to the test what it expects."""
        are_small_gpus = all(each[".type"] == "gpus" and each["slots"] <= pool.slots for each in self.requirements)
        return are_small_gpus and len(self.requirements) <= len(pool.devices) and all(map(str.isdigit, pool.devices))


@dataclass(frozen=True)
class ProjectResources:
    generates_its_file: bool = False  # in a fixture, beside which CTest allows no other resource file
    groups: dict[str, Groups] = field(default_factory=dict)  # by test


def find(ctest: Invocation) -> ProjectResources:
    """For the tests of the current folder and below, which are those that this ctest has."""
    words = _words_in(os.path.abspath(_TEST_FILE))
    if not words:
        return ProjectResources()
    tests = list_tests(os.curdir, ctest.configuration, ctest.program)
    groups = {
        test.name: Groups([each for group in test.properties[_GROUPS] for each in group["requirements"]])
        for test in tests
        if test.properties.get(_GROUPS)
    }
    return ProjectResources(_GENERATOR in words or any(_GENERATOR in test.properties for test in tests), groups)


def may_have_unseen_file(build: str, ctest: Invocation) -> bool:
    """Whether the presets or the dashboard script mention a resource file, which would take the place of ours."""
    scripts = [each.partition(",")[0] for flag in ("-S", "--script", "-SP") for each in ctest.values(flag)]
    files = [os.path.join(os.environ.get("PWD", ""), each) for each in scripts]
    source = re.search(r"^CMAKE_HOME_DIRECTORY:\w+=(.*)", text_or_blank(f"{build}/CMakeCache.txt"), re.MULTILINE)
    if source and ctest.has("--preset"):
        files += [os.path.join(source[1], name) for name in ("CMakePresets.json", "CMakeUserPresets.json")]
    return any(re.search("resourceSpecFile|RESOURCE_SPEC_FILE", text_or_blank(file)) for file in files)


def _words_in(top_file: str) -> set[str]:
    """Which of the two properties CTest's files mention. Asking CTest takes seconds in a large tree."""
    found = set()
    waiting, seen = [top_file], set()
    while waiting:
        path = waiting.pop()
        if path in seen or path.endswith("/GenTests/start.cmake") or not os.path.isfile(path):
            continue
        seen.add(path)
        with open(path, "rb") as file:
            text = b"\n" + file.read()
        found |= {word for word in (_GROUPS, _GENERATOR) if word.encode() in text}
        for command, name in _READS_ANOTHER_FILE.findall(text):
            other = os.path.join(os.path.dirname(path), os.fsdecode(name))
            if not name:
                found.add(_GROUPS)  # its path is worked out as it runs, so it may hold anything
            else:
                waiting.append(os.path.join(other, _TEST_FILE) if command == b"subdirs" else other)
    return found
