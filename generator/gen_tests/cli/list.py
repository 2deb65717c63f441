"""`python -m gen_tests list`."""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

from gen_tests.base.errors import EXIT_BAD_INPUT, EXIT_OK, display_path
from gen_tests.base.wording import count
from gen_tests.cli.paths import lists_under
from gen_tests.model import COLUMNS, Row, Variant
from gen_tests.testlist import command, read_list


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="lists or folders (default: this folder)")
    parser.add_argument("--json", action="store_true", help="print an array with one object per test")


def run(arguments: argparse.Namespace) -> int:
    paths = [
        each for path in arguments.paths or [Path()] for each in (lists_under([path]) if path.is_dir() else [path])
    ]
    lists = [read_list(path, require_files=False) for path in paths]
    for testlist in lists:
        for diagnostic in testlist.diagnostics:
            print(diagnostic, file=sys.stderr)
    if any(testlist.has_errors for testlist in lists):
        return EXIT_BAD_INPUT
    tests = {
        display_path(testlist.path): [_as_data(row, variant) for row in testlist.rows for variant in row.variants()]
        for testlist in lists
    }
    if arguments.json:
        # One list gives the same data wherever it lies and however it was saved.
        named = len(lists) > 1 or not all(path.is_file() for path in arguments.paths or [Path()])
        print(
            json.dumps([test | {"list": path} if named else test for path in tests for test in tests[path]], indent=2)
        )
    else:
        print("\n\n".join(f"{path}: {count(len(own), 'test')}\n{_table(own)}" for path, own in tests.items()))
    return EXIT_OK


def _as_data(row: Row, variant: Variant) -> dict[str, Any]:
    return {column: getattr(row, column) for column in COLUMNS} | {
        "name": variant.name,
        "ranks": variant.ranks,
        "timeout": next((seconds for seconds, condition in row.timeout if not condition), None),
        "timeout_if": {condition: seconds for seconds, condition in row.timeout if condition},
        "envs": dict(row.envs),
        "matrix": {axis.key: value for axis, (_, value) in zip(row.matrix, variant.envs, strict=True)},
    }


def _table(tests: list[dict[str, Any]]) -> str:
    """The columns that say something, without the long envs and notes."""
    columns = {}
    for column in COLUMNS:
        cells = [_cell(test, column) for test in tests]
        if any(cells) and column not in ("envs", "matrix", "notes"):
            columns[column] = [column.upper(), *cells]
    widths = [max(map(len, cells)) for cells in columns.values()]
    lines = zip(*columns.values(), strict=True)
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _cell(test: dict[str, Any], column: str) -> str:
    value = test[column]
    if column == "command":
        return command.join(value)
    if column == "timeout":
        cases = [f"{seconds} if {condition}" for condition, seconds in test["timeout_if"].items()]
        value = (*cases, str(value)) if value else tuple(cases)
    if not value or (column in ("num_port", "nodes", "parts") and value == 1):
        return ""
    return ";".join(value) if isinstance(value, tuple) else "yes" if value is True else str(value)
