"""`python -m gen_tests adopt`."""

from __future__ import annotations

import argparse
import difflib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from gen_tests.adopt import adopt, journal
from gen_tests.adopt.comparison import variables_of
from gen_tests.adopt.tree import Folder
from gen_tests.base.errors import EXIT_FAILED, EXIT_OK, InputError, display_path, exit_on_termination
from gen_tests.generate.tree import CMAKE_NAME, HANDWRITTEN_NAME


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="adopted with the folders below it")
    add("--check", action="store_true", help="write nothing; show what would change, and exit 1 if anything would")
    add("--config", action="append", default=[], metavar="'A;B=1'", help="one more configuration to compare under")


def run(arguments: argparse.Namespace) -> int:
    more = {text: variables_of(text) for text in arguments.config}
    for text, variables in more.items():
        if not all(re.fullmatch(r"\w+", name) for name in variables):
            raise InputError(f"--config {text} is not a set of variables; write it like 'LINUX;NCCL_VERSION=2804'")
    exit_on_termination()
    if unfinished := journal.find(arguments.folder):
        if arguments.check:
            print(f"an earlier adopt of {display_path(unfinished.parent)} was cut short; run adopt again to finish it")
            return EXIT_FAILED
        for path in journal.finish(unfinished):
            print(f"modified/new: {path} (from an earlier adopt that was cut short)")
    adoption = adopt(arguments.folder, more, lambda step: print(f"gen_tests: {step}", file=sys.stderr))
    if not adoption.is_proven:
        for folder in adoption.folders:
            for test, differences in folder.comparison.differences.items():
                for what, configurations in differences.items():
                    place = ": ".join(filter(None, [display_path(folder.path / CMAKE_NAME), test]))
                    print(f"{place}: {what} (under {', '.join(configurations)})", file=sys.stderr)
        print("gen_tests: the result would not be the same, so nothing is written", file=sys.stderr)
        return EXIT_FAILED
    for folder in adoption.folders:
        print("\n".join(_account(folder)))
    if arguments.check:
        for path, data in adoption.files.items():
            print(_preview(path, data))
    else:
        journal.write_all(arguments.folder, adoption.files)
        written = [f"modified/new: {path}" for path in adoption.files]
        print("\n".join(written) or "nothing to adopt: the lists and CMake agree")
    if adoption.folders:
        print(_verdict(adoption.folders, arguments.check))
    return EXIT_FAILED if arguments.check and adoption.files else EXIT_OK


def _verdict(folders: list[Folder], is_a_preview: bool) -> str:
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
