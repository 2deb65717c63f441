"""What has become of each test file."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path

from gen_tests.adopt.from_files.tree import Files
from gen_tests.base.errors import display_path
from gen_tests.base.wording import count, grouped
from gen_tests.generate.tree import CMAKE_NAME
from gen_tests.model import LIST_NAME


def account(files: Files) -> Iterator[str]:
    for folder, rows in grouped((row.file.parent, row) for row in files.rows).items():
        yield f"{display_path(folder / LIST_NAME)}: {count(len(rows), 'row')} added"
        proposals = [
            (f"{column} {row.cells[column]}, since {why}", row.cells["name"])
            for row in rows
            for column, why in row.proposals.items()
        ]
        yield from (f"  proposal: {what}: {', '.join(names)}" for what, names in grouped(proposals).items())
        if names := ", ".join(row.cells["name"] for row in rows if row.loses_its_main):
            yield f"  as under pytest, the main block does not run; if it must, set command to python FILE: {names}"
        for row in (row for row in rows if "matrix" in row.cells):
            yield f"  named {row.cells['name']}.{row.cells['matrix']}, since another folder has a {row.file.name}"
    if folders := ", ".join(map(display_path, files.not_added)):
        yield f"in a CMake project, add these folders yourself, since their parents have no list: {folders}"
    for reason, paths in grouped((reason, display_path(file)) for file, reason in files.left_out.items()).items():
        yield f"left out ({reason}): {', '.join(paths)}"


def totals(files: Files) -> str:
    listed = files.listed_before + len(files.rows)
    return f"{count(listed + len(files.left_out), 'test file')} found, {listed} listed, {len(files.left_out)} left out"


def command_to_run(root: Path) -> str:
    """`gen-tests run` takes a CMake project in the current folder for what is to be run."""
    root, here = root.resolve(), Path.cwd()
    if root == here:
        return "gen-tests run"
    folder = shlex.quote(display_path(root))
    if root.is_relative_to(here) and not (here / CMAKE_NAME).exists():
        return f"gen-tests run {folder}"
    return f"cd {folder} && gen-tests run"
