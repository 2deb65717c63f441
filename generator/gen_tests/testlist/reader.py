"""Reading a list into rows, and the checks that span cells, rows and files."""

from __future__ import annotations

import contextlib
import functools
import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from gen_tests.base.errors import InputError, nearest
from gen_tests.model import Row, TestList
from gen_tests.testlist.cells import MAX_COMBINATIONS, Remarks, parse
from gen_tests.testlist.decode import read_text
from gen_tests.testlist.directives import read_directives
from gen_tests.testlist.table import cells_by_column

# Each suggestion compares a name with the whole folder.
_MOST_FILE_SUGGESTIONS = 20
# Any two test files are somewhat alike.
_LIKENESS_OF_FILES = 0.88


def read_list(path: Path, *, require_files: bool = True) -> TestList:
    """Read and validate a list. Bad input ends up in the result's diagnostics, in line order."""
    testlist = TestList(path)
    try:
        text = read_text(testlist)
    except InputError as error:
        testlist.diagnostics += error.diagnostics
        return testlist
    return parse_list(testlist, text, require_files=require_files)


def parse_list(testlist: TestList, text: str, *, require_files: bool = True) -> TestList:
    read_directives(testlist, text)
    _parse_rows(testlist, text)
    _check_files(testlist, testlist.error if require_files else testlist.warn)
    testlist.diagnostics.sort(key=lambda diagnostic: diagnostic.line or 0)
    return testlist


def _parse_rows(testlist: TestList, text: str) -> None:
    first_lines: dict[object, int] = {}
    for line, cells in cells_by_column(testlist, text):
        values = {}
        for column, cell in cells.items():
            value, remarks = parse_cell(column, cell)
            for warning in remarks.warnings:
                testlist.warn(line, warning)
            for error in remarks.errors:
                testlist.error(line, error)
            if not remarks.errors:
                values[column] = value
        if "name" not in cells:
            testlist.error(line, "the row has no name; give it one, or begin the line with # for a comment")
        if "name" not in values:
            continue
        row = Row(line=line, **values)
        testlist.rows.append(row)
        if row.ranks or row.nodes > 1:
            _check_ranks(testlist, row)
        if row.matrix or row.parts > 1:
            _check_variants(testlist, row)
        if row.command and row.launcher:
            testlist.error(line, "the row has both a launcher and a command; keep one of the two")
        guards_are_known = all(column in values for column in ("os", "arch", "conditions") if column in cells)
        if guards_are_known and not row.disabled:
            _check_unique(testlist, row, first_lines)
        if "command" in cells and "command" not in values:
            row.command = (cells["command"],)  # or its module would be reported as missing, too


@functools.lru_cache(maxsize=4096)
def parse_cell(column: str, cell: str) -> tuple[Any, Remarks]:
    remarks = Remarks()
    return parse(column, cell, remarks), remarks


def _check_ranks(testlist: TestList, row: Row) -> None:
    row.ranks = row.ranks or (row.nodes,)
    most_on_a_host = max(row.ranks) // row.nodes
    if uneven := [size for size in row.ranks if size % row.nodes]:
        testlist.error(row.line, f"{uneven[0]} ranks do not spread evenly over {row.nodes} nodes; use a multiple")
    elif row.gpus not in ("", "all") and 0 < float(row.gpus) < most_on_a_host:
        fix = f"write gpus {most_on_a_host}" if len(row.ranks) == 1 else "leave gpus blank, for one to each rank"
        testlist.warn(row.line, f"ranks will share a device, which NCCL refuses; {fix}")


def _check_variants(testlist: TestList, row: Row) -> None:
    if row.parts > 1 and (row.command or row.launcher):
        runs = "command" if row.command else "launcher"
        testlist.error(row.line, f"parts divides the cases of a module, and this row has a {runs}; clear one of them")
    for key, values in row.matrix:
        only_repeats_the_cell = len(values) == 1 and values == tuple(map(str, row.ranks))
        if key.lower() != "ranks" or only_repeats_the_cell:
            continue
        problem = f"the matrix key {key} starts no ranks; write {'|'.join(values)} in the ranks cell"
        if row.ranks:
            testlist.error(row.line, problem)
        else:  # the module may pass the value to launch()
            testlist.warn(row.line, f"{problem}, or rename the key if the test starts them itself")
    count = math.prod(len(axis.values) for axis in row.matrix) * max(len(row.ranks), 1) * row.parts
    if count > MAX_COMBINATIONS:
        problem = f"matrix, ranks and parts make {count} tests, more than {MAX_COMBINATIONS}; drop values"
        testlist.error(row.line, problem)
        row.matrix = ()  # or the other checks would make them all


def _check_unique(testlist: TestList, row: Row, first_lines: dict[object, int]) -> None:
    guards = _guard_sets(row.os, row.arch, row.conditions)
    for variant in row.variants():
        first = first_lines.setdefault((variant.name, guards), row.line)
        if first != row.line:
            testlist.error(row.line, f"{variant.name} has the same name and guards as line {first}; remove one row")
            return


@functools.lru_cache(maxsize=4096)
def _guard_sets(*guards: tuple[str, ...]) -> tuple[frozenset[str], ...]:
    return tuple(map(frozenset, guards))


def _check_files(testlist: TestList, report: Callable[[int, str], None]) -> None:
    folder = testlist.path.parent
    files: set[str] = set()
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        files = {entry.name for entry in entries if entry.is_file()}
    launcher_exists = functools.cache(lambda launcher: os.path.isfile(folder / launcher))
    misses = 0

    def fix(missing: str) -> str:
        nonlocal misses
        misses += 1
        match = nearest(missing, files, _LIKENESS_OF_FILES) if misses <= _MOST_FILE_SUGGESTIONS else None
        return f"did you mean {match}?" if match else "add it, or give a reason in the disabled column"

    for row in testlist.rows:
        is_written_out = row.working_directory and "${" not in row.working_directory
        if is_written_out and not row.disabled and not os.path.isdir(folder / row.working_directory):
            problem = f'working_directory "{row.working_directory}" is not a folder'
            report(row.line, f"{problem}; give it from the list's folder, or begin it with ${{CMAKE_BINARY_DIR}}")
        # Only CMake can tell whether a command is a target.
        if row.disabled or row.command:
            continue
        if row.launcher and "${" not in row.launcher:
            testlist.needed_files.add(row.launcher)
            if not launcher_exists(row.launcher):
                report(row.line, f'launcher "{row.launcher}" does not exist; {fix(row.launcher)}')
        module, script = f"{row.name}.py", f"{row.name}.sh"
        testlist.needed_files.add(module if module in files else script)
        if module in files:
            continue
        if script not in files:
            report(row.line, f"test file {module} does not exist; {fix(module)}")
        elif not row.launcher:
            report(row.line, f"test file {module} does not exist; to run {script}, make it the launcher")
