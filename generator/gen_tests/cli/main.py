"""Picks the command, and turns bad input into a message and exit code 2."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from gen_tests.errors import EXIT_BAD_INPUT, EXIT_FAILED, EXIT_INTERRUPTED, Diagnostic, InputError, suggest

# Each is the module gen_tests.cli.<name>, with add_arguments() and run(), imported only when asked for.
COMMANDS = {
    "list": "print the tests as a table, or as JSON",
    "why": "say why a test is or is not registered in a build",
    "adopt": "make lists say what hand-edited CMake really does",
    "launch": "run a script as several ranks",
    "report": "summarise the last run of one or more build trees",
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
    if words and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in COMMANDS:
            raise InputError(
                f'unknown command "{name}"; {suggest(name, COMMANDS)} (to generate, use -f FILE or -d DIR)'
            )
        parser = argparse.ArgumentParser(f"python -m gen_tests {name}", description=COMMANDS[name])
    else:
        name = "generate"
        parser = argparse.ArgumentParser(
            "python -m gen_tests",
            description="Write a CMakeLists.txt beside each testslist.csv under the current folder.",
            epilog="commands:\n" + "\n".join(f"  {command:8}{summary}" for command, summary in COMMANDS.items()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
    command = importlib.import_module(f"gen_tests.cli.{name}")
    command.add_arguments(parser)
    status: int = command.run(parser.parse_args(words))
    sys.stdout.flush()
    return status
