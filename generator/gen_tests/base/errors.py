"""Messages about bad input, in a compiler's form, and the exit codes."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_BAD_INPUT = 2
EXIT_SKIPPED = 77
EXIT_INTERRUPTED = 130


class Diagnostic:
    """One cause and its fix, at a place in a file."""

    def __init__(self, path: str | os.PathLike[str] | None, line: int | None, text: str, severity: str = "error"):
        self.path = path
        self.line = line
        self.text = text
        self.severity = severity

    @property
    def is_error(self) -> bool:
        return self.severity == "error"

    def __str__(self) -> str:
        place = display_path(self.path) if self.path else "gen_tests"
        return f"{place}{f':{self.line}' if self.line else ''}: {self.severity}: {self.text}"


class InputError(Exception):
    """Bad input: printed without a traceback, exit code 2."""

    def __init__(self, *diagnostics: Diagnostic | str):
        self.diagnostics = [Diagnostic(None, None, each) if isinstance(each, str) else each for each in diagnostics]
        super().__init__("\n".join(map(str, self.diagnostics)))


def cause_of(error: InputError | OSError) -> str:
    """The error's words, for a sentence of the caller's."""
    if isinstance(error, InputError):
        return "\n".join(str(each) if each.path else each.text for each in error.diagnostics)
    return str(error)


def as_our_fault(what: str) -> str:
    return f"a fault in gen_tests itself, not in the test; please report it: {what}"


def exit_on_termination() -> None:
    """Make SIGTERM and SIGHUP unwind the program as Ctrl-C does, so that it removes its temporary files."""
    import signal

    def leave(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)  # a second one must not cut the clean-up short
        raise SystemExit(128 + number)

    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), leave)


@contextlib.contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """For the commands that CMake runs."""
    try:
        yield
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    except OSError as error:
        print(Diagnostic(error.filename, None, error.strerror or str(error)), file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)


def display_path(path: str | os.PathLike[str]) -> str:
    """The path from the current folder where it lies below it, else as it is."""
    return os.fspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def nearest(word: str, choices: Iterable[str], likeness: float = 0.6) -> str | None:
    """The choice that `word` most likely misspells, whatever the letter case."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=likeness)
    return by_lower_case[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for an unknown word: its nearest choice, or else all of them."""
    choices = list(choices)
    match = nearest(word, choices)
    return f"did you mean {match}?" if match else f"use one of {', '.join(choices)}"
