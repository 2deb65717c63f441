"""Telling mpiexec's options from the command of its ranks, in a line that gen-tests-mpiexec has been given."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from typing import NamedTuple

COUNTS = ("n", "np", "c")
HOSTS = ("H", "host", "hosts")
FOLDERS = ("wdir", "wd")
_SETTINGS = ("mca", "gmca", "omca", "pmixmca", "gpmixmca", "prtemca", "env", "genv")
_WITH_A_VALUE = (
    *("x", "N", "ppn", "npernode", "bind-to", "map-by", "rank-by", "membind", "cpu-set", "cpu-list", "cpus-per-proc"),
    *("launcher", "launcher-exec", "bootstrap", "bootstrap-exec", "launch-agent", "iface", "tune", "stdin", "timeout"),
    *("output", "output-filename", "prepend-pattern", "outfile-pattern", "errfile-pattern", "prefix"),
)
_FLAGS = (
    *("oversubscribe", "nooversubscribe", "allow-run-as-root", "use-hwthread-cpus", "report-bindings", "q", "quiet"),
    *("l", "prepend-rank", "tag-output", "timestamp-output", "merge-stderr-to-stdout", "genvall", "envall", "v"),
    *("verbose", "print-all-exitcodes", "disable-auto-cleanup"),
)
# The number of values that each takes. Others may be given too.
ARITIES = dict.fromkeys(_FLAGS, 0) | dict.fromkeys((*COUNTS, *HOSTS, *FOLDERS, *_WITH_A_VALUE), 1)
ARITIES |= dict.fromkeys(_SETTINGS, 2)
_OBSTACLES = {
    **dict.fromkeys(("f", "hostfile", "machinefile", "default-hostfile", "rankfile"), "may name other hosts"),
    **dict.fromkeys(("app", "configfile"), "takes the command from a file"),
    **dict.fromkeys(("genvnone", "envnone", "genvlist", "envlist"), "holds variables back"),
    **dict.fromkeys(("path", "set-cwd-to-session-dir", "preload-binary"), "changes where the program is"),
}


class CannotWatch(Exception):
    """Its text says why, in a phrase."""


class CommandLine(NamedTuple):
    ranks: int
    options: list[str]  # as they were given, with the count
    words: list[str]  # the command of each rank, with a path to its program
    folder: str  # in which they run


def is_this_host(hosts: str) -> bool:
    return bool(re.fullmatch(r"(?:(?:localhost|127\.0\.0\.1)(?::\d+)?,?)+", hosts))


def read(arguments: list[str], env: Mapping[str, str]) -> CommandLine:
    """Raises CannotWatch."""
    if ":" in arguments:
        raise CannotWatch("its ranks run different commands")
    counts, folder, at = [], os.getcwd(), 0
    while at < len(arguments) and arguments[at].startswith("-") and arguments[at] != "--":
        written, equals, value = arguments[at].partition("=")
        name, rest = written.lstrip("-"), arguments[at + 1 :]
        if name in _OBSTACLES:
            raise CannotWatch(f"{written} {_OBSTACLES[name]}")
        taken = ARITIES.get(name)
        if taken is None:
            taken = 0 if equals else _values_of_an_unknown_option(written, rest, folder, env)
        elif equals:
            taken = max(taken - 1, 0)
        value = value if equals else "".join(rest[:1])
        if name in COUNTS:
            counts.append(value)
        elif name in FOLDERS:
            folder = os.path.abspath(value)
        elif name in HOSTS and not is_this_host(value.replace(os.uname().nodename, "localhost")):
            raise CannotWatch("it names other hosts")
        at += 1 + taken
    if len(counts) != 1 or not counts[0].isdecimal() or not int(counts[0]):
        raise CannotWatch("it gives no single number of ranks, as -n 2 would")
    words = arguments[at + 1 :] if arguments[at : at + 1] == ["--"] else arguments[at:]
    if not os.path.isdir(folder):
        raise CannotWatch(f"{folder} is no folder")
    if not words or not (program := find_program(words[0], folder, env)):
        raise CannotWatch("it names no program that can be found")
    return CommandLine(int(counts[0]), arguments[:at], [program, *words[1:]], folder)


def find_program(word: str, folder: str, env: Mapping[str, str]) -> str:
    """On PATH or else in the ranks' folder, as mpiexec looks for it. Blank if it is in neither."""
    if os.sep not in word and (found := shutil.which(word, path=env.get("PATH"))):
        return found
    path = os.path.join(folder, word)
    if not os.path.isfile(path) or not os.access(path, os.X_OK):
        return ""
    return word if os.sep in word and folder == os.getcwd() else path


def _values_of_an_unknown_option(option: str, rest: list[str], folder: str, env: Mapping[str, str]) -> int:
    """They end at the next option or at the program, which must then be beyond doubt."""
    programs = [index for index, word in enumerate(rest) if find_program(word, folder, env)]
    next_option = next((index for index, word in enumerate(rest) if word.startswith("-")), len(rest))
    if not programs or next_option < programs[0]:
        return next_option
    if len(programs) > 1:
        raise CannotWatch(f"{rest[programs[0]]} may be the program, or a value of {option}")
    return programs[0]
