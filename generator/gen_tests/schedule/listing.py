"""Asking CTest which tests a build tree has."""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gen_tests.base.errors import InputError
from gen_tests.base.installation import data_folder
from gen_tests.protocol.variables import LISTING


class Frame(NamedTuple):
    """A call in a CMake file."""

    file: str
    line: int
    command: str


class Listed(NamedTuple):
    name: str
    command: list[str]
    properties: dict[str, Any]


class Unbuilt(NamedTuple):
    test: Listed  # with its command as it was written, whether or not the program exists
    folder: str  # of the build tree
    backtrace: tuple[Frame, ...]  # from its add_test() outwards


def bracket(text: str) -> str:
    """`text` as a CMake bracket argument, in which nothing is evaluated."""
    equals = "="
    while f"]{equals}" in text:
        equals += "="
    return f"[{equals}[{text}]{equals}]"


def find_tool(name: str) -> str:
    path = shutil.which(name) or shutil.which(name, path=os.path.dirname(sys.executable))
    if not path:
        raise InputError(f"{name} is not on PATH; `pip install cmake` has it")
    return path


def list_tests(build: str | os.PathLike[str], selection: Sequence[str] = (), ctest: str = "") -> list[Listed]:
    """Of every shard."""
    return _tests_in(_list(build, "", selection, ctest)[0])


def list_matching(build: Path, pattern: str, selection: Sequence[str] = ()) -> tuple[list[Listed], list[str]]:
    """The tests whose names match CMake's regular expression, and the names of the others. Quick in a large tree."""
    only_some = (data_folder("cmake") / "internal/only_some_tests.cmake").as_posix()
    preamble = f"set(_gen_tests_pattern {bracket(pattern)})\ninclude({bracket(only_some)})\n"
    listing, messages = _list(build, preamble, selection, "")
    return _tests_in(listing), re.findall(r"^other test: (.*)", messages, re.MULTILINE)


def list_plain(build: str | os.PathLike[str], selection: Sequence[str] = (), ctest: str = "") -> list[Listed]:
    """The tests that are not under our macros, with GEN_TESTS_OWNER and GEN_TESTS_NOTES in any version of CTest."""
    plain_only = (data_folder("cmake") / "internal/only_plain_tests.cmake").as_posix()
    tests = _tests_in(_list(build, f"include({bracket(plain_only)})\n", selection, ctest)[0])
    for test in tests:
        for label in list(test.properties.get("LABELS", ())):
            if carried := re.fullmatch(r"_(GEN_TESTS_\w+)=([0-9a-f]*)", label):
                test.properties["LABELS"].remove(label)
                test.properties[carried[1]] = bytes.fromhex(carried[2]).decode(errors="replace")
    return tests


def list_unbuilt(build: Path, selection: Sequence[str], ctest: str) -> list[Unbuilt]:
    whole_commands = (data_folder("cmake") / "internal/whole_commands.cmake").as_posix()
    preamble = f"set(_gen_tests_program {bracket(sys.executable)})\ninclude({bracket(whole_commands)})\n"
    listing = _list(build, preamble, selection, ctest)[0]
    backtraces = [tuple(_frames(listing["backtraceGraph"], test.get("backtrace"))) for test in listing["tests"]]
    return [
        Unbuilt(test._replace(command=test.command[2:]), test.command[1], backtrace)
        for test, backtrace in zip(_tests_in(listing), backtraces, strict=True)
    ]


def _list(
    build: str | os.PathLike[str], preamble: str, selection: Sequence[str], ctest: str
) -> tuple[dict[str, Any], str]:
    """ctest runs in a scratch folder, because even listing replaces a tree's last log."""
    with tempfile.TemporaryDirectory(prefix="gen_tests-") as scratch:
        subdirs = f"subdirs({bracket(Path(build).resolve().as_posix())})\n"
        Path(scratch, "CTestTestfile.cmake").write_bytes(os.fsencode(preamble + subdirs))
        command = [ctest or find_tool("ctest"), "--show-only=json-v1", *selection]
        done = subprocess.run(command, cwd=scratch, env={**os.environ, LISTING: "1"}, capture_output=True)
    if done.returncode:
        raise InputError(f"ctest cannot list the tests of {build}:\n{done.stderr.decode(errors='replace')}")
    return json.loads(done.stdout.decode(errors="replace")), done.stderr.decode(errors="replace")


def _tests_in(listing: dict[str, Any]) -> list[Listed]:
    return [
        Listed(
            test["name"], test.get("command", []), {each["name"]: each["value"] for each in test.get("properties", [])}
        )
        for test in listing["tests"]
    ]


def _frames(graph: dict[str, Any], index: int | None) -> Iterator[Frame]:
    while index is not None:
        node = graph["nodes"][index]
        if "command" in node:
            yield Frame(graph["files"][node["file"]], node.get("line", 0), graph["commands"][node["command"]])
        index = node.get("parent")
