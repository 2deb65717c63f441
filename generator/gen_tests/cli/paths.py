"""From the paths on a command line to lists."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.generate.tree import find_lists
from gen_tests.model import LIST_NAME

_HOW_TO_BEGIN = f"""no {LIST_NAME} in or below this folder. To begin, write one beside your tests:

    name,timeout,run_type,ranks
    test_example,120,DIST,2

or let `python -m gen_tests adopt DIR` write it from the test files or the CMake in DIR."""


def lists_to_generate(files: Sequence[Path], folders: Sequence[Path]) -> list[Path]:
    """As in Paddle's generator, a list brings the lists below it along: its fragment adds their folders."""
    mistakes = [
        Diagnostic(folder, None, "no such folder; -d takes folders") for folder in folders if not folder.is_dir()
    ]
    for file in files:
        if file.name != LIST_NAME:
            mistakes.append(Diagnostic(file, None, f"-f takes files named {LIST_NAME}; for a folder, use -d"))
        elif not file.is_file():
            mistakes.append(Diagnostic(file, None, "no such file; check the path"))
    if mistakes:
        raise InputError(*mistakes)
    return lists_under([*(file.parent for file in files), *folders] or [Path()])


def lists_under(folders: Sequence[Path]) -> list[Path]:
    found: set[Path] = set()
    for folder in folders:
        lists = find_lists(Path(os.path.realpath(folder)))
        if not lists:
            raise InputError(Diagnostic(folder, None, _HOW_TO_BEGIN))
        found.update(lists)
    return sorted(found, key=lambda path: path.parent.parts)
