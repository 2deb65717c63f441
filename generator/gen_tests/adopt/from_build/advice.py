"""What a move has done, and what is left for the user to change in the CMake files."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from gen_tests.adopt.from_build.tree import Move
from gen_tests.base.errors import display_path
from gen_tests.base.wording import count, grouped, some
from gen_tests.generate import seal
from gen_tests.generate.cmake_text import word
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME, adds_list, read_cmake
from gen_tests.keywords import MACROS
from gen_tests.model import LIST_NAME


def account(move: Move) -> Iterator[str]:
    new = [row for row in move.rows if row.name not in move.listed_before]
    for folder in dict.fromkeys(row.folder for row in move.rows):
        rows = [row for row in new if row.folder == folder]
        yield f"{display_path(folder.resolve() / LIST_NAME)}: {count(len(rows), 'row')} added"
        for row in (row for row in move.rows if row.folder == folder):
            if columns := ", ".join(move.listed_before.get(row.name, ())):
                yield f"  the row {row.name} stays as it is, though {row.test.name} in this tree has other {columns}"
        yield from (f"  renamed: {row.test.name} is {row.name}" for row in rows if row.name != row.test.name)
        for row in (row for row in rows if row.carried):
            yield f"  in {HANDWRITTEN_NAME}, since no column has it: {', '.join(row.carried)} of {row.name}"
    for reason, names in grouped((reason, test.name) for test, reason in move.staying).items():
        yield f"left in CMake, since {reason}: {', '.join(names)}"
    if untimed := sum(not row.test.properties.get("TIMEOUT") for row in new):
        yield f"{count(untimed, 'test')} had no timeout, and got {move.default_timeout} s; lower it to see a hang soon"
    if new and move.is_built_in_source:
        yield "this tree is built among its sources, so the rows may not fit one that is not; better adopt such a tree"
    if others := sorted({row.python for row in new if _is_another_python(row.python)}):
        yield f"the rows run under the Python that has gen_tests, and not {some(others)}; it needs the same packages"


def changes(move: Move) -> Iterator[str]:
    yield "To switch, change these files:"
    staying = grouped((test.backtrace[0], test.name) for test in move.others if test.backtrace)
    calls = sorted({row.test.backtrace[0] for row in move.rows if row.test.backtrace})
    for file, lines in grouped((call.file, str(call.line)) for call in calls if call not in staying).items():
        yield f"  {display_path(file)}: remove the add_test() on line{'s' * (len(lines) > 1)} {', '.join(lines)}"
    for call in (call for call in calls if call in staying):
        yield f"  {display_path(call.file)}: keep the add_test() on line {call.line} only for {some(staying[call])}"
    if discovered := [row.test.name for row in move.rows if not row.test.backtrace]:
        yield f"  remove what adds these when ctest starts, such as gtest_discover_tests(): {some(discovered)}"
    yield "  remove what sets the properties of the tests that are now rows"
    renamed = {row.test.name: row.name for row in move.rows if row.name != row.test.name}
    for test in move.others:
        for old in (name for name in test.properties.get("DEPENDS", []) if name in renamed):
            yield f"  in the DEPENDS of {test.name}, write {renamed[old]} for {old}"
    for macro in sorted({frame.command for row in move.rows for frame in row.test.backtrace} & set(MACROS)):
        if users := [test.name for test in move.others if any(each.command == macro for each in test.backtrace)]:
            yield f"  rename the project's own {macro}(), or it would be given the rows; it is still for {some(users)}"
        else:
            yield f"  remove the project's own {macro}() and its calls, or it would be given the rows"
    # A module's list is beside the module, and is added by the first folder that has tests of it.
    adders = {row.folder: row.test.source for row in reversed(move.rows)}
    for source, folders in grouped((adders[folder], folder) for folder in sorted(adders)).items():
        yield from _adding(source, folders)


def _adding(source: Path, folders: list[Path]) -> Iterator[str]:
    file, cmake = source / CMAKE_NAME, read_cmake(source / CMAKE_NAME) or ""
    lists = [os.path.relpath(folder / LIST_NAME, source) for folder in folders]
    if seal.read_seal(cmake):
        yield f"  {display_path(file)}: call find_package(GenTests REQUIRED) before this generated file is added"
    elif missing := [each for each in lists if not adds_list(cmake, each)]:
        yield f"  {display_path(file)}: add at its end"
        yield "    find_package(GenTests REQUIRED)"
        yield from (f"    gen_tests_add({word(each)})" for each in missing)


def _is_another_python(program: str) -> bool:
    """Two environments may link to one program, so only its folder tells."""
    path = shutil.which(program) if program else None
    return bool(path) and os.path.dirname(path or "") != os.path.dirname(sys.executable)
