"""A list for every folder that has test files, and an account of each file."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from gen_tests.adopt.from_files.rows import NewRow, Rows
from gen_tests.adopt.sheet import Sheet
from gen_tests.base.errors import display_path
from gen_tests.forkserver import pytest_start
from gen_tests.generate import seal, unlisted
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME, adds_list, read_cmake, source_folders
from gen_tests.model import LIST_NAME, PADDLE_COLUMNS, TestList, name_part
from gen_tests.rank.cases import pytest_setup
from gen_tests.testlist import read_list

WITH_BUILD = "configure the project, and adopt it with --build"
_PATTERNS = ("test_*.py", "*_test.py", "test_*.sh")
_NO_TESTS = ("conftest.py", "__init__.py")
_ADDS_TESTS = re.compile(r"(?im)^\s*(?!enable_testing|gen_tests_add)\w*test\w*\s*\(")


@dataclass
class Files:
    lists: dict[Path, bytes] = field(default_factory=dict)  # those that gain rows
    rows: list[NewRow] = field(default_factory=list)
    listed_before: int = 0
    not_added: list[Path] = field(default_factory=list)  # new lists' folders below a list, but not right below it
    left_out: dict[Path, str] = field(default_factory=dict)  # with the reason


def find(root: Path, converted: Collection[Path], progress: Callable[[str], object]) -> Files:
    """`converted` are the folders whose CMake is adopted now, and says which tests they have."""
    files, rows = Files(), Rows(root)
    lists: dict[Path, TestList] = {}
    closed: dict[Path, str] = {}  # why the folders below one get no list
    for folder, names in source_folders(root):
        if LIST_NAME in names and folder not in converted:
            lists[folder] = read_list(folder / LIST_NAME, require_files=False)
        closed[folder] = _why_closed(folder, lists, converted, closed.get(folder.parent, ""))
        found = [] if folder in converted else _test_files(folder, names)
        named = unlisted.names_in(lists[folder]) if folder in lists else set()
        if not closed[folder] and any(file.stem not in named for file in found):
            progress(f"reading the test files of {display_path(folder)}")
        for file in found:
            try:
                if file.stem in named:
                    files.listed_before += 1
                elif reason := _why_left_out(file, lists, closed[folder]):
                    raise ValueError(reason)
                else:
                    files.rows.append(rows.of(file))
            except (ValueError, OSError) as error:
                files.left_out[file] = getattr(error, "strerror", None) or str(error)
        for file in (file for pattern in _PATTERNS for file in sorted(folder.glob(f"build/{pattern}"))):
            if not file.with_name("CMakeCache.txt").exists() and not closed[folder]:
                files.left_out[file] = "no list is looked for in a folder named build; rename the folder"
    _propose_frameworks(files.rows)
    _tell_namesakes_apart(files.rows, lists.values())
    sheets = {folder: Sheet(folder / LIST_NAME) for folder in {row.file.parent for row in files.rows}}
    for row in files.rows:
        notes = f"ranks is a proposal, since {row.proposals['ranks']}" if "ranks" in row.proposals else ""
        sheets[row.file.parent].append(row.cells | {"notes": notes})
    with_lists = {*lists, *sheets, *converted}
    files.not_added = [
        folder for folder in sorted(sheets) if folder.parent not in with_lists and with_lists & set(folder.parents)
    ]
    files.lists = {folder / LIST_NAME: sheets[folder].to_bytes() for folder in sorted(sheets)}
    return files


def _test_files(folder: Path, names: list[str]) -> list[Path]:
    """A script beside a module of its name is no test of its own."""
    own = pytest_start.file_patterns(pytest_setup.find(str(folder / "conftest.py"), {}).ini_file)
    patterns = [*_PATTERNS, *(os.path.basename(each) for each in own)]
    names = [name for name in sorted(names) if name.endswith((".py", ".sh")) and name not in _NO_TESTS]
    found = [folder / name for name in names if any(fnmatchcase(name, each) for each in patterns)]
    return [file for file in found if file.suffix == ".py" or f"{file.stem}.py" not in names]


def _why_closed(folder: Path, lists: dict[Path, TestList], converted: Collection[Path], inherited: str) -> str:
    if folder in converted or (folder in lists and _is_paddles(lists[folder])):
        return f"no row names it; add one, since {display_path(folder / LIST_NAME)} has only what its CMake had"
    if folder in lists:
        return ""
    for name in (CMAKE_NAME, HANDWRITTEN_NAME):
        if _ADDS_TESTS.search(read_cmake(folder / name) or ""):
            return f"{display_path(folder / name)} may register it; {WITH_BUILD}"
    return inherited


def _is_paddles(testlist: TestList) -> bool:
    """Such trees have many files named test_* that only other tests start."""
    return testlist.has_errors or set(PADDLE_COLUMNS) <= set(Sheet(testlist.path).columns)


def _why_left_out(file: Path, lists: dict[Path, TestList], why_closed: str) -> str:
    for testlist in (lists[folder] for folder in file.parents if folder in lists):
        if unlisted.needs_no_row(testlist, file):
            return f"{display_path(testlist.path)} says that it needs no row"
    cmake = read_cmake(file.with_name(CMAKE_NAME))
    if not why_closed and cmake and cmake.strip() and not seal.read_seal(cmake) and not adds_list(cmake):
        return f"its folder has a {CMAKE_NAME} of its own; write a {LIST_NAME}, and gen_tests_add() it"
    return why_closed


def _propose_frameworks(rows: list[NewRow]) -> None:
    """A module may reach its framework only through the project's own package."""
    for usual, _ in Counter(row.cells["framework"] for row in rows if "framework" in row.cells).most_common(1):
        for row in (row for row in rows if "framework" not in row.cells):
            row.cells["framework"] = usual
            row.proposals["framework"] = "it imports none, and that is the others'"


def _tell_namesakes_apart(rows: list[NewRow], lists: Collection[TestList]) -> None:
    """CTest would mix up their properties. A matrix of one value changes a test's name, and not its file."""
    taken = {variant.name for testlist in lists for row in testlist.rows for variant in row.variants()}
    uses = Counter(row.cells["name"] for row in rows)
    for row in (row for row in rows if uses[row.cells["name"]] > 1 or row.cells["name"] in taken):
        folders = row.file.parent.parts
        places = (name_part(".".join(folders[first:])) for first in reversed(range(len(folders))))
        place = next(each for each in places if f"{row.cells['name']}.in={each}" not in taken)
        taken.add(f"{row.cells['name']}.in={place}")
        row.cells["matrix"] = f"in={place}"
