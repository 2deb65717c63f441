"""Picks the command, and turns bad input into a message and exit code 2."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple

from gen_tests.base.errors import (
    EXIT_BAD_INPUT,
    EXIT_FAILED,
    EXIT_INTERRUPTED,
    EXIT_OK,
    Diagnostic,
    InputError,
    suggest,
)


class Command(NamedTuple):
    summary: str
    examples: dict[str, str]  # the arguments, and what they do


_GENERATE = Command(
    "Write a CMakeLists.txt beside each testslist.csv under the current folder.",
    {
        "run": "configure if need be, and run every test",
        "-d tests": "write the CMakeLists.txt of each list under tests/",
        "--check": "fail if a CMakeLists.txt differs from its list",
    },
)
# Each is the module gen_tests.cli.<name>, with add_arguments() and run(), imported only when asked for.
COMMANDS = {
    "run": Command(
        "configure if need be, run tests, and summarise the run",
        {
            "run": "every test",
            "run test_norm -k clip": "the cases of test_norm that have clip in their names",
            "run test_norm --pdb": "open the debugger on the rank that fails first",
            "run -- -L DIST": "all that follows -- goes to ctest",
        },
    ),
    "list": Command("print the tests as a table, or as JSON", {"list tests --json": "every list under tests/"}),
    "why": Command(
        "say why a test is or is not registered in a build",
        {"why test_norm --build build": "its row, or the guard that left it out"},
    ),
    "adopt": Command(
        "write lists for the tests that a project has",
        {
            "adopt tests --check": "show what would change in the lists under tests/",
            "adopt tests --build build": "make rows of the tests that CTest has there",
        },
    ),
    "launch": Command(
        "run a script as several ranks", {"launch -n 4 train.py --steps 10": "four ranks, each with --steps 10"}
    ),
    "report": Command(
        "summarise the last run of one or more build trees",
        {"report build --html report.html": "print the summary, and write a page"},
    ),
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        return _run(words)
    except InputError as error:
        print(error, file=sys.stderr)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_FAILED
    except OSError as error:
        print(Diagnostic(error.filename, None, error.strerror or str(error)), file=sys.stderr)
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return EXIT_BAD_INPUT


def _run(words: list[str]) -> int:
    name = words.pop(0) if words and not words[0].startswith("-") else ""
    if name and name not in COMMANDS:
        raise InputError(f'unknown command "{name}"; {suggest(name, COMMANDS)} (to generate, use -f FILE or -d DIR)')
    parser = _parser(name)
    command = importlib.import_module(f"gen_tests.cli.{name or 'generate'}")
    command.add_arguments(parser)
    arguments = _parse(parser, words)
    if getattr(arguments, "version", False):
        print(f"gen-tests {_version()}")
        return EXIT_OK
    status: int = command.run(arguments)
    sys.stdout.flush()
    return status


def _parser(name: str) -> argparse.ArgumentParser:
    command = COMMANDS.get(name, _GENERATE)
    width = max(map(len, command.examples))
    epilog = ["examples:", *(f"  gen-tests {words:{width}}  # {what}" for words, what in command.examples.items())]
    if not name:
        epilog = ["commands:", *(f"  {each:8}{about.summary}" for each, about in COMMANDS.items()), "", *epilog]
    parser = argparse.ArgumentParser(
        f"gen-tests {name}".rstrip(),
        description=command.summary,
        epilog="\n".join(epilog),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    if not name:
        parser.add_argument("--version", action="store_true", help="print the version of gen-tests")
    return parser


def _parse(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """A command that has `passed_on` gets there all that follows `--`."""
    if parser.get_default("passed_on") is None:
        return parser.parse_args(words)
    end = words.index("--") if "--" in words else len(words)
    return parser.parse_intermixed_args(words[:end], argparse.Namespace(passed_on=words[end + 1 :]))


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("gen-tests")
    except metadata.PackageNotFoundError:
        return "(not installed)"
