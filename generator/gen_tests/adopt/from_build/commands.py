"""Taking a test's command apart: what it sets, what starts its ranks, and what each of them runs."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field

from gen_tests.frameworks.registry import BUILT_IN

_PYTHON = re.compile(r"python[\d.]*")
_PYTHONS_FLAGS = ("-u", "-B")  # a test has both anyway
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass
class Unwrapped:
    words: list[str]  # of one process. A Python is `python`
    folder: str
    variables: dict[str, str] = field(default_factory=dict)
    ranks: int = 0
    framework: str = ""
    launcher: tuple[str, str] | None = None  # the row's variable that names it, and its path
    python: str = ""  # as the test has it


def unwrap(words: list[str], folder: str) -> Unwrapped:
    """Raises ValueError if no row can say it."""
    command = Unwrapped(list(words), os.path.normpath(folder))
    while command.words and (_take_cmake(command) or _take_env(command) or _take_launcher(command)):
        pass
    if not command.words:
        raise ValueError("it has no command")
    if _name(command.words[0]) == "srun":
        raise ValueError("no cell stands for srun")
    if rest := _after_python(command):
        command.words = ["python", *rest]
    return command


def _name(program: str) -> str:
    return os.path.basename(program).removesuffix(".exe")


def _after_python(command: Unwrapped) -> list[str] | None:
    program, *rest = command.words
    if not _PYTHON.fullmatch(_name(program)):
        return None
    command.python = command.python or program
    while rest[:1] and rest[0] in _PYTHONS_FLAGS:
        rest.pop(0)
    return rest


def _take_cmake(command: Unwrapped) -> bool:
    program, *rest = command.words
    if _name(program) == "cmake" and rest[:2] == ["-E", "env"]:
        command.words = ["env", *rest[2:]]
    elif _name(program) == "cmake" and rest[:2] == ["-E", "chdir"] and rest[2:]:
        command.folder, command.words = os.path.join(command.folder, rest[2]), rest[3:]
    else:
        return False
    return True


def _take_env(command: Unwrapped) -> bool:
    program, *rest = command.words
    if _name(program) != "env":
        return False
    while rest and _ASSIGNMENT.match(rest[0]):
        name, _, value = rest.pop(0).partition("=")
        command.variables[name] = value
    if rest[:1] == ["--"]:
        rest.pop(0)
    elif rest and rest[0].startswith("-"):
        raise ValueError(f"no cell stands for env's {rest[0]}")
    command.words = rest
    return True


def _take_launcher(command: Unwrapped) -> bool:
    program, *arguments = command.words
    name = _name(program)
    if (rest := _after_python(command)) and rest[0] == "-m" and rest[1:]:
        name, arguments = rest[1], rest[2:]
    for adapter in BUILT_IN:
        habits = adapter.habits()
        if not habits or not re.fullmatch(habits.launchers, name):
            continue
        if command.ranks:
            raise ValueError("it has one launcher inside another")
        launch = habits.read_launch(name, arguments)
        command.words, command.ranks, command.framework = launch.words, launch.ranks, adapter.name
        command.variables |= launch.variables
        command.folder = os.path.normpath(os.path.join(command.folder, launch.folder))
        command.launcher = (habits.launcher_variable, program) if habits.launcher_variable else None
        return True
    return False
