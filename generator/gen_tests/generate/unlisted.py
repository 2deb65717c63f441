"""Test files that nothing registers, and that would therefore never run."""

from __future__ import annotations

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path

from gen_tests.base.errors import Diagnostic
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME, read_cmake, source_folders
from gen_tests.model import LIST_NAME, PYTHON_LAUNCHER, TestList
from gen_tests.testlist.directives import UNLISTED


def unlisted_files(testlist: TestList) -> list[Diagnostic]:
    """Those beside the list, and those in subfolders that have no list or CMake of their own."""
    top, named = testlist.path.parent, names_in(testlist)
    warnings = []
    for folder, names in source_folders(top, but_with=(LIST_NAME, CMAKE_NAME)):
        for file in (folder / name for name in sorted(names) if fnmatchcase(name, "test_*.py")):
            path = file.relative_to(top).as_posix()
            is_named = path.removesuffix(".py") in named or file.name == PYTHON_LAUNCHER
            if not is_named and not needs_no_row(testlist, file):
                fix = "add one" if folder == top else f"give its folder a {LIST_NAME}"
                text = f"no row names {path}; {fix}, or `# gen_tests: {UNLISTED} {path}`"
                warnings.append(Diagnostic(testlist.path, None, text, "warning"))
    return warnings


def names_in(testlist: TestList) -> set[str]:
    """Of the files that its rows or its hand-written CMake may run, without .py, and with and without their folder."""
    words = [word for row in testlist.rows for word in (row.name, row.launcher, *row.command)]
    words += re.findall(r"[\w+/-]+", read_cmake(testlist.path.with_name(HANDWRITTEN_NAME)) or "")
    paths = [re.sub(r"\.(py|sh)(::.*)?$", "", word).split("/") for word in words]
    return {"/".join(parts[first:]) for parts in paths for first in range(len(parts))}


def needs_no_row(testlist: TestList, file: Path) -> bool:
    """By the comments of a list in its folder, or in one above it."""
    path = file.relative_to(testlist.path.parent).as_posix()
    is_in_a_closed_folder = "/" in path and any(
        fnmatchcase(path.split("/")[0], each) for each in testlist.no_subdirectory
    )
    forms = (path, os.path.splitext(path)[0])
    return is_in_a_closed_folder or any(fnmatchcase(form, each) for each in testlist.unlisted for form in forms)
