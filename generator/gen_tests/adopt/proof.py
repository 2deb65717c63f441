"""What real CMake registers from a folder's file, under each configuration."""

from __future__ import annotations

import json
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from gen_tests.base.installation import data_folder
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME, tree_root
from gen_tests.keywords import KEYWORDS, TEXT_PROPERTIES
from gen_tests.schedule.listing import Listed, bracket, find_tool, list_tests
from gen_tests.supervisor.prepare.mirror import Mirror
from gen_tests.supervisor.prepare.sources import Extent

Variables = Mapping[str, str]
Test = dict[str, str]

PORT = "env PADDLE_DIST_UT_PORT"
LAUNCHERS_TIMEOUT = "env TEST_TIMEOUT"
# The first two are seen as properties. The others mean nothing to a host's macros.
_NOT_COMPARED = (
    "LABELS",
    "SERIAL",
    *(word for word, each in KEYWORDS.items() if each.is_need and not each.supervised_only),
)


class Observation(NamedTuple):
    error: str
    tests: dict[str, Test]
    calls: list[str]  # add_subdirectory(), and the host's own commands
    reached: set[int]


class Stage:
    """A scratch project around a mirror of the folder, with stand-ins for all that a host would define."""

    def __init__(self, scratch: Path, folder: Path, commands: set[str]) -> None:
        self._scratch = scratch
        folder, top = folder.resolve(), scratch / "source"
        self._folder = top / folder.relative_to(folder.anchor)
        Mirror(Extent(str(folder), str(folder), str(tree_root(folder))), str(top)).update()
        lines = ["cmake_minimum_required(VERSION 3.25)", "project(proof NONE)", "enable_testing()"]
        lines += [f"include({bracket((data_folder('cmake') / 'internal/stand_ins.cmake').as_posix())})"]
        lines += [f"_gen_tests_stand_in({name})" for name in sorted(commands)]
        lines += ["include(variables.cmake)", f"_add_subdirectory({bracket(self._folder.as_posix())} tests)"]
        _write(scratch / CMAKE_NAME, "\n".join(lines))

    def set(self, cmake: str, handwritten: str | None) -> None:
        for name, text in ((CMAKE_NAME, cmake), (HANDWRITTEN_NAME, handwritten)):
            (self._folder / name).unlink(missing_ok=True)  # it may be a link to the user's file
            if text is not None:
                _write(self._folder / name, text)

    def observe(self, variables: Variables) -> Observation:
        build = self._scratch / "build"
        shutil.rmtree(build, ignore_errors=True)
        _write(
            self._scratch / "variables.cmake",
            "".join(f"set({bracket(name)} {bracket(value)})\n" for name, value in variables.items()),
        )
        generator = ["-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}"] if (ninja := _ninja()) else []
        command = [find_tool("cmake"), "-S", str(self._scratch), "-B", str(build), *generator]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            error = done.stderr[max(done.stderr.find("CMake Error"), 0) :].split("\n\n\n")[0]
            return Observation(" ".join(re.sub(r"\S*/(?=\w+\.(txt|cmake):)", "", error).split())[:400], {}, [], set())
        enabled = [test for test in list_tests(build) if not test.properties.get("DISABLED")]
        tests = {test.name: {key: self._portable(fact) for key, fact in _facts(test).items()} for test in enabled}
        calls = sorted(re.findall(r"^-- gen_tests called (.*)", self._portable(done.stdout), re.MULTILINE))
        return Observation(
            "", tests, calls, set(map(int, re.findall(r"^-- gen_tests reached (\d+)", done.stdout, re.MULTILINE)))
        )

    def _portable(self, text: str) -> str:
        return text.replace(self._scratch.as_posix(), "")


@contextmanager
def stage(folder: Path, commands: set[str]) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="gen_tests-") as scratch:
        yield Stage(Path(scratch).resolve(), folder, commands)


def _ninja() -> str | None:
    return None if shutil.which("make") else find_tool("ninja")


def _write(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="surrogateescape")


def _facts(test: Listed) -> Test:
    facts = {key: json.dumps(value) for key, value in test.properties.items() if value is not False}
    for name in TEXT_PROPERTIES.values():
        facts.pop(name, None)  # a list may have an owner and notes that its CMake never had
    if test.command[1:4] != ["-E", "true", "macro"]:
        return facts | {"command": " ".join(test.command)}
    keyword = "arguments"
    words = [word.removeprefix("=") for word in test.command[4:]]
    for index, word in enumerate(words):
        if word == "COMMAND":
            return facts | {word: json.dumps(words[index + 1 :])}
        if word in KEYWORDS:
            keyword = word
        elif keyword == "ENVS":
            name, _, value = word.partition("=")
            facts[f"env {name}"] = ":".join(dict.fromkeys(value.split(":"))) if name == "PYTHONPATH" else value
        elif keyword == "TIMEOUT":
            facts.setdefault(LAUNCHERS_TIMEOUT, word)
        elif keyword not in _NOT_COMPARED:
            facts[keyword] = f"{facts.get(keyword, '')} {word}".strip()
    return facts
