"""`python -m gen_tests`, with the flags of Paddle's generator."""

from __future__ import annotations

import argparse
import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK, Diagnostic, InputError, display_path, exit_on_termination
from gen_tests.base.installation import data_folder
from gen_tests.base.wording import and_more

if TYPE_CHECKING:
    from gen_tests.generate.plan import GeneratedFile, Plan

_DIFFERENCES_IN_A_REFUSAL = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    paths = {"nargs": "+", "action": "extend", "default": [], "type": Path}
    add("-f", "--files", metavar="FILE", help="these lists, and those below them", **paths)  # type: ignore[arg-type]
    add("-d", "--dirpaths", metavar="DIR", help="the lists under these folders", **paths)  # type: ignore[arg-type]
    add("-i", "--ignore-cmake-dirs", nargs="*", metavar="DIR", help="accepted, and no longer needed")
    add(
        "-o",
        "--only-check-changed",
        metavar="VALUE",
        type=lambda value: value.lower() not in ("false", "0", "off"),
        help="print what would change, write nothing and exit 0, unless VALUE is false, 0 or off",
    )
    add("--check", action="store_true", help="write nothing; name what differs and exit 1 on drift")
    add("--force", action="store_true", help="also replace files that were edited or written by hand")
    add("--cmake-dir", action="store_true", help="print the folder of the CMake package")


def run(arguments: argparse.Namespace) -> int:
    if arguments.cmake_dir:
        print(data_folder("cmake").as_posix())
        return EXIT_OK
    # Rows live until the end, so looking for garbage among them is a fifth of the time, for nothing.
    gc.set_threshold(100_000)
    exit_on_termination()
    from gen_tests.cli.paths import lists_to_generate
    from gen_tests.generate.plan import plan_tree

    plan = plan_tree(lists_to_generate(arguments.files, arguments.dirpaths))
    for warning in plan.warnings:
        print(warning, file=sys.stderr)
    if arguments.check:
        return _check(plan)
    refusals = [_refusal(output) for output in plan.changes if output.holds_handwork and not arguments.force]
    if arguments.only_check_changed:
        for refusal in refusals:
            print(Diagnostic(refusal.path, None, refusal.text, "warning"), file=sys.stderr)
    elif refusals:
        raise InputError(*refusals)
    else:
        plan.write()
    for output in plan.changes:
        print(f"modified/new: {output.path}")
    return EXIT_OK


def _check(plan: Plan) -> int:
    from gen_tests.generate.tree import is_added_from_above
    from gen_tests.generate.unlisted import unlisted_files

    for testlist in plan.lists:
        for warning in unlisted_files(testlist):
            print(warning, file=sys.stderr)
    drifted = [each for each in plan.changes if each.old is not None or not is_added_from_above(each.path.parent)]
    for output in drifted:
        fix = _adopt_or_force(output) if output.holds_handwork else "run python -m gen_tests"
        print(f"{display_path(output.path)}: {output.state.value}; {fix}")
        for difference in output.differences():
            print(f"  {difference}")
    return EXIT_FAILED if drifted else EXIT_OK


def _refusal(output: GeneratedFile) -> Diagnostic:
    differences = output.differences()
    lines = differences[:_DIFFERENCES_IN_A_REFUSAL]
    lines += [f"{more}, which --check lists" for more in and_more(len(differences), len(lines))]
    text = f"{output.state.value}, so nothing is written; {_adopt_or_force(output)}"
    return Diagnostic(output.path, None, "\n  ".join([text, *lines]))


def _adopt_or_force(output: GeneratedFile) -> str:
    folder = os.path.relpath(output.path.parent)
    return f"keep what it says with `python -m gen_tests adopt {folder}`, or drop it with --force"
