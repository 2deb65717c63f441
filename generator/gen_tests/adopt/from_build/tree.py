"""The lists for a folder's tests, as one build tree has them."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.adopt.from_build import listing, targets
from gen_tests.adopt.from_build.listing import PlainTest
from gen_tests.adopt.from_build.paths import Paths
from gen_tests.adopt.from_build.rows import NewRow, Rows
from gen_tests.adopt.sheet import Sheet
from gen_tests.base.errors import Diagnostic, InputError, display_path
from gen_tests.base.reading import text_or_blank
from gen_tests.base.wording import grouped, some
from gen_tests.buildtree.cache import read_cache
from gen_tests.generate.cmake_text import quote
from gen_tests.generate.tree import HANDWRITTEN_NAME, read_cmake
from gen_tests.model import LIST_NAME
from gen_tests.testlist import read_list

_WHAT_IT_RUNS = ("framework", "ranks", "command", "envs", "working_directory")
_CTESTS_USUAL_TIMEOUT = 1500


@dataclass
class Move:
    default_timeout: int
    rows: list[NewRow] = field(default_factory=list)
    # Those of the rows whose names a list has already, each with the columns in which it says otherwise.
    listed_before: dict[str, list[str]] = field(default_factory=dict)
    under_our_macros: int = 0
    staying: list[tuple[PlainTest, str]] = field(default_factory=list)  # with the reason
    others: list[PlainTest] = field(default_factory=list)  # all of the tree's that get no row, in any folder
    is_built_in_source: bool = False
    files: dict[Path, bytes] = field(default_factory=dict)  # those that change


def move(root: Path, build: Path, progress: Callable[[str], object]) -> Move:
    """Writes nothing among the sources."""
    cache = read_cache(build)
    root, build = root.resolve(), build.resolve()
    if Path(made_as := cache.get("CMAKE_CACHEFILE_DIR", "")).resolve() != build:
        raise InputError(Diagnostic(build, None, f"this build tree was made as {made_as}; configure a new one"))
    progress(f"reading the tests of {display_path(build)}")
    everything = listing.read_tests(build, cache)
    tests = [test for test in everything if _is_below(test.source.resolve(), root, build)]
    if not tests:
        raise InputError(Diagnostic(build, None, _why_none(root, everything)))

    @functools.cache
    def executables() -> dict[str, str]:
        progress(f"configuring {display_path(build)} again, to learn which targets build its programs")
        return targets.executables(build, cache)

    result = Move(_default_timeout(build), under_our_macros=sum(test.is_ours for test in tests))
    rows = Rows(root, Paths(cache), result.default_timeout, executables)
    for test in (test for test in tests if not test.is_ours):
        try:
            result.rows.append(rows.of(test))
        except ValueError as error:
            result.staying.append((test, str(error)))
    moved = {id(row.test) for row in result.rows}
    result.others = [test for test in everything if id(test) not in moved]
    result.is_built_in_source = build == Path(cache["CMAKE_HOME_DIRECTORY"]).resolve()
    _give_unique_names(result.rows, rows, {test.name for test in result.others})
    _write(result)
    return result


def _is_below(source: Path, root: Path, build: Path) -> bool:
    """The sources that a project fetches are inside its build tree."""
    return source.is_relative_to(root) and (not source.is_relative_to(build) or root.is_relative_to(build))


def _why_none(root: Path, tests: list[PlainTest]) -> str:
    if not tests:
        return "this tree has no tests; configure it with the project's tests turned on"
    folders = sorted({display_path(test.source) for test in tests})
    return f"no CMake in or below {display_path(root)} adds a test; adopt a folder that does: {some(folders)}"


def _default_timeout(build: Path) -> int:
    """A blank cell would mean much less than CTest has given them."""
    stated = re.search(r"(?m)^TimeOut: *([1-9][0-9]{0,6})$", text_or_blank(str(build / "DartConfiguration.tcl")))
    return int(stated[1]) if stated else _CTESTS_USUAL_TIMEOUT


def _give_unique_names(new: list[NewRow], rows: Rows, taken: set[str]) -> None:
    """A module's row has the module's name, so a matrix of one value tells two of them apart."""
    uses = Counter(row.name for row in new)
    for row in sorted(new, key=lambda row: row.name != row.test.name):
        is_shared = row.name in taken or (uses[row.name] > 1 and row.name != row.test.name)
        if is_shared and "command" not in row.cells:
            row.cells["matrix"] = f"as={rows.name_for(row.test).replace('+', '_')}"
        column = "matrix" if "matrix" in row.cells else "name"
        first, number = row.cells[column], 1
        while row.name in taken:
            row.cells[column] = f"{first}_{(number := number + 1)}"
        taken.add(row.name)


def _write(result: Move) -> None:
    new_names = {row.test.name: row.name for row in result.rows}
    for folder, rows in grouped((row.folder, row) for row in result.rows).items():
        path = folder.resolve() / LIST_NAME
        sheet, cmake = Sheet(path), []
        earlier = read_list(path, require_files=False).rows if path.exists() else []
        listed = {variant.name: sheet.rows[row.line] for row in earlier for variant in row.variants()}
        for row in rows:
            if cells := listed.get(row.name):
                result.listed_before[row.name] = [
                    column for column in _WHAT_IT_RUNS if cells.get(column, "") != row.cells.get(column, "")
                ]
                continue
            sheet.append(row.cells)
            cmake += [_set_property(row.name, name, values, new_names) for name, values in row.carried.items()]
        if any(row.name not in listed for row in rows):
            result.files[path] = sheet.to_bytes()
        if cmake:
            path = path.with_name(HANDWRITTEN_NAME)
            lines = [*(read_cmake(path) or "").splitlines(), *cmake, ""]
            result.files[path] = "\n".join(lines).encode(errors="surrogateescape")


def _set_property(test: str, name: str, values: list[str], new_names: dict[str, str]) -> str:
    """Its row may get a condition later."""
    words = [quote(new_names.get(each, each), expand=False) if name == "DEPENDS" else quote(each) for each in values]
    return f"if(TEST {test})\n  set_property(TEST {test} PROPERTY {name} {' '.join(words)})\nendif()"
