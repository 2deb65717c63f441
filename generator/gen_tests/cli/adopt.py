"""`python -m gen_tests adopt`."""

from __future__ import annotations

import argparse
import difflib
import json
import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gen_tests.adopt import adopt, journal
from gen_tests.adopt.comparison import variables_of
from gen_tests.adopt.from_build import advice
from gen_tests.adopt.from_build.tree import move
from gen_tests.adopt.from_files import account as files_account
from gen_tests.adopt.proof import Variables
from gen_tests.adopt.tree import Folder
from gen_tests.base.errors import EXIT_FAILED, EXIT_OK, Diagnostic, InputError, display_path, exit_on_termination
from gen_tests.base.wording import count
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="adopted with the folders below it")
    add("--build", type=Path, metavar="BUILD", help="take the tests from this configured build tree")
    add("--check", action="store_true", help="write nothing; show what would change, and exit 1 if anything would")
    add("--config", action="append", default=[], metavar="'A;B=1'", help="one more configuration to compare under")


def run(arguments: argparse.Namespace) -> int:
    more = {text: variables_of(text) for text in arguments.config}
    for text, variables in more.items():
        if not all(re.fullmatch(r"\w+", name) for name in variables):
            raise InputError(f"--config {text} is not a set of variables; write it like 'LINUX;NCCL_VERSION=2804'")
    if arguments.build and more:
        raise InputError("--config does not go with --build; configure the build tree with those variables instead")
    if not arguments.folder.is_dir():
        fix = "adopt takes the folder of a CMakeLists.txt or of tests"
        raise InputError(Diagnostic(arguments.folder, None, f"no such folder; {fix}"))
    exit_on_termination()
    if unfinished := journal.find(arguments.folder):
        if arguments.check:
            print(f"an earlier adopt of {display_path(unfinished.parent)} was cut short; run adopt again to finish it")
            return EXIT_FAILED
        for path in journal.finish(unfinished):
            print(f"modified/new: {path} (from an earlier adopt that was cut short)")
    return _from_the_build(arguments) if arguments.build else _from_the_sources(arguments, more)


def _progress(step: str) -> None:
    print(f"gen_tests: {step}", file=sys.stderr)


def _from_the_build(arguments: argparse.Namespace) -> int:
    moved = move(arguments.folder, arguments.build, _progress)
    _print(advice.account(moved))
    _write_or_preview(arguments, moved.files)
    if moved.rows:
        print(f"The rows are those of this one configuration, {display_path(arguments.build)}.")
        print("A test that only another has gets no row, and one that only some have needs a cell in conditions.")
        _print(advice.changes(moved))
    listed = len(moved.rows) + moved.under_our_macros
    print(f"{count(listed + len(moved.staying), 'test')} found, {listed} listed, {len(moved.staying)} left in CMake")
    if moved.rows and not arguments.check:
        print(f"next: make those changes, and run: gen-tests run --build {shlex.quote(str(arguments.build))}")
    return EXIT_FAILED if not listed or (arguments.check and moved.files) else EXIT_OK


def _from_the_sources(arguments: argparse.Namespace, more: Mapping[str, Variables]) -> int:
    adoption = adopt(arguments.folder, more, _progress)
    test_files = adoption.test_files
    if not adoption.is_proven:
        for folder in adoption.folders:
            for test, differences in folder.comparison.differences.items():
                for what, configurations in differences.items():
                    place = ": ".join(filter(None, [display_path(folder.path / CMAKE_NAME), test]))
                    print(f"{place}: {what} (under {', '.join(configurations)})", file=sys.stderr)
        print("gen_tests: the result would not be the same, so nothing is written", file=sys.stderr)
        return EXIT_FAILED
    as_cmake = sum(len(folder.comparison.tests - folder.listed) for folder in adoption.folders)
    with_build = f"gen-tests adopt {shlex.quote(str(arguments.folder))} --build BUILD"
    if as_cmake and adoption.needs_a_build:
        cause = f"none of the {count(as_cmake, 'test')} became a row, since only a build tree shows what they are"
        print(f"gen_tests: {cause}. Nothing is written; configure, and run {with_build}", file=sys.stderr)
        return EXIT_FAILED
    for folder in adoption.folders:
        _print(_account(folder))
    _print(files_account.account(test_files))
    _write_or_preview(arguments, adoption.files)
    if not adoption.files and not arguments.check:
        print("nothing to adopt: the lists and CMake agree")
    if test_files.rows or test_files.left_out:
        print(files_account.totals(test_files))
    if test_files.rows:
        adopting = f"gen-tests adopt {shlex.quote(str(arguments.folder))}"
        print(f"next: {adopting if arguments.check else files_account.command_to_run(arguments.folder)}")
    if as_cmake:
        print(f"{count(as_cmake, 'runnable test')} got no row; `{with_build}` may give them one")
    if adoption.folders:
        print(_verdict(adoption.folders, arguments.check))
    return EXIT_FAILED if arguments.check and adoption.files else EXIT_OK


def _print(lines: Iterable[str]) -> None:
    for line in lines:
        print(line)


def _write_or_preview(arguments: argparse.Namespace, files: Mapping[Path, bytes]) -> None:
    if arguments.check:
        _print(_preview(path, data) for path, data in files.items())
    else:
        journal.write_all(arguments.folder, files)
        _print(f"modified/new: {path}" for path in files)


def _verdict(folders: list[Folder], is_a_preview: bool) -> str:
    if not any(folder.listed for folder in folders):
        return f"no test became a row; what the CMake had is in {HANDWRITTEN_NAME}"
    same = f"the same {sum(len(folder.comparison.tests) for folder in folders)} runnable tests"
    if not any(folder.comparison.unproven for folder in folders):
        return f"proven: {same}, under every configuration"
    again = "run adopt with" if is_a_preview else "restore the old files, and run adopt again with"
    return (
        f'proven in part: {same}, except for what is "not compared" above. '
        f"To compare that too, {again} its variables, as in --config 'LINUX;WITH_GPU;CUDA_ARCH_NAME=Ampere'"
    )


def _account(folder: Folder) -> Iterator[str]:
    changes, comparison = folder.conversion.changes, folder.comparison
    yield (
        f"{display_path(folder.path)}: {changes.untouched} rows untouched, {len(changes.changed)} changed, "
        f"{len(changes.added)} added, {len(changes.disabled)} disabled"
    )
    details = {
        "changed": changes.changed,
        "added": changes.added,
        "disabled": changes.disabled,
        f"kept in {HANDWRITTEN_NAME}": folder.conversion.kept,
        "subfolder not added by the list": folder.conversion.left_out,
        "port moved": [f"{name}: from {move}" for name, move in comparison.moved_ports.items()],
        "TEST_TIMEOUT now follows the timeout": [", ".join(sorted(comparison.told_their_timeout))],
        "not compared": comparison.unproven,
    }
    yield from (f"  {title}: {line}" for title, lines in details.items() for line in lines if line)
    yield f"  compared: {len(comparison.tests)} runnable tests, under {comparison.configurations} configurations"


def _preview(path: Path, data: bytes) -> str:
    name = display_path(path)
    if path.name == CMAKE_NAME:
        return f"would generate {name}"
    old = path.read_bytes() if path.exists() else b""
    lines = [each.decode(json.detect_encoding(each), errors="replace").splitlines() for each in (old, data)]
    return "\n".join(difflib.unified_diff(lines[0], lines[1], name, name, n=0, lineterm=""))
