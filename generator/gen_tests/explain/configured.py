"""What a build tree remembers of its lists, and which of a row's guards was false there."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from gen_tests.buildtree.cache import first_configuration, read_cache
from gen_tests.buildtree.paths import state_folder
from gen_tests.schedule.listing import bracket, find_tool
from gen_tests.testlist import conditions

Variables = dict[str, str]


class Configured(NamedTuple):
    cache: Variables
    lists: dict[Path, Variables]  # each list that was reached, with those of its guards' variables that were defined

    @property
    def source(self) -> Path:
        return Path(self.cache["CMAKE_HOME_DIRECTORY"])

    @property
    def first_configuration(self) -> list[str]:
        return first_configuration(self.cache)


def read_build(build: Path) -> Configured:
    cache = read_cache(build)
    lists: dict[Path, Variables] = {}
    variables: Variables = {}
    for line in _text(Path(state_folder(build), "lists.txt")).split("\n"):
        if line.startswith("\t"):
            name, _, value = line[1:].partition("=")
            variables[name] = value
        elif Path(line).is_file():
            variables = lists.setdefault(Path(line).resolve(), {})
    return Configured(cache, lists)


def first_false(guards: Sequence[str], variables: Mapping[str, str]) -> str | None:
    """CMake evaluates them again in a script, which has no targets or cache: guards on those are passed over."""
    replayable = [guard for guard in guards if not re.search(r"\b(TARGET|TEST|COMMAND)\s|CACHE\{", guard)]
    if not replayable:
        return None
    lines = [
        "cmake_policy(VERSION 3.25)",
        *(f"unset({name})" for guard in replayable for name in conditions.variables(guard)),
    ]
    lines += [f"set({bracket(name)} {bracket(value)})" for name, value in variables.items()]
    for index, guard in enumerate(replayable):
        lines += [f"if({guard})", "else()", f"message(STATUS false:{index})", "return()", "endif()"]
    with tempfile.TemporaryDirectory(prefix="gen_tests-") as scratch:
        script = Path(scratch, "guards.cmake")
        script.write_text("\n".join(lines), encoding="utf-8", errors="surrogateescape")
        output = subprocess.run([find_tool("cmake"), "-P", script], capture_output=True).stdout
    false = re.search(rb"false:([0-9]+)", output)
    return replayable[int(false[1])] if false else None


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="surrogateescape") if path.is_file() else ""
