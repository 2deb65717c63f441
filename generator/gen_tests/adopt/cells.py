"""One registration as the cells of a row."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable

from gen_tests.adopt import guards
from gen_tests.adopt.registrations import Registration, Setting
from gen_tests.adopt.syntax import Guard
from gen_tests.generate.cmake_text import list_items
from gen_tests.generate.render import PADDLE_PYTHON
from gen_tests.model import PYTHON_LAUNCHER, RUN_TYPES
from gen_tests.testlist import conditions
from gen_tests.testlist.reader import parse_cell

Cells = dict[str, str]

_COUNTS = ("RANKS", "GPUS", "NODES", "NUM_PORT")
_KEYWORDS = {
    "py_test_modules": ("SERIAL", "NEEDS_GPU", "MODULES", "ENVS", *_COUNTS),
    "bash_test_modules": ("SERIAL", "NEEDS_GPU", "START_BASH", "TIMEOUT", "LABELS", "ENVS", *_COUNTS),
}
_OFF = ("", "0", "OFF", "NO", "FALSE", "N")
_MOST_TIMEOUT_CONDITIONS = 8


def cells_of(registration: Registration) -> Cells:
    """Raises ValueError if no row can say it."""
    arguments = _arguments(registration)
    settings = registration.settings
    is_bash = registration.call.name == "bash_test_modules"
    targets = arguments.get("START_BASH" if is_bash else "MODULES", [])
    if len(targets) != 1 or not (targets[0].endswith(".sh") if is_bash else targets[0] == registration.name):
        raise ValueError("a row runs the module of its name, or a .sh launcher")
    labels = _constant(settings.get("LABELS", []), tuple(arguments.get("LABELS", ())))
    run_type = next((label for label in labels if label.removeprefix("RUN_TYPE=") in set(RUN_TYPES) - {label}), "")
    cells = {column: _joined(items) for column, items in guards.columns(registration.guards).items()}
    cells |= {count.lower(): "".join(arguments[count]) for count in _COUNTS if count in arguments}
    cells |= {
        "name": registration.name,
        "timeout": _timeout(settings.get("TIMEOUT", [])),
        "run_type": run_type.removeprefix("RUN_TYPE="),
        "labels": _joined(label for label in labels if label != run_type),
        "launcher": targets[0] if is_bash else PYTHON_LAUNCHER,
        "run_serial": "1" * _is_on(_constant(settings.get("RUN_SERIAL", []), ("1",) * ("SERIAL" in arguments))),
        "disabled": _reason_to_be_off(registration),
    }
    envs = [_without_paddles_path(item) for item in arguments.get("ENVS", [])]
    if is_bash:
        envs = [item for item in envs if not re.fullmatch(r"PADDLE_DIST_UT_PORT=[0-9]+", item)]
        # A row has one timeout for CTest and the launcher. Where they differ, the launcher's is a variable.
        if (seconds := "".join(arguments.get("TIMEOUT", ""))) and seconds != cells["timeout"]:
            envs.insert(0, f"TEST_TIMEOUT={seconds}")
    cells["envs"] = _joined(envs)
    for column, cell in cells.items():
        value, remarks = parse_cell(column, cell) if cell else (None, None)
        if (remarks and remarks.errors) or (column == "name" and value != cell):
            raise ValueError(f"no {column} cell can hold {cell}")
    return cells


def _arguments(registration: Registration) -> dict[str, list[str]]:
    call = registration.call
    if not call.is_plain or re.search(r"\$(ENV|CACHE)\{|\$<|\$\{[^}]*\$|\\[tnr\n]", " ".join(call.words)):
        raise ValueError("a cell expands only ${NAME}")
    arguments: dict[str, list[str]] = {}
    keyword = ""
    for item in (item for word in call.words[1:] for item in list_items(word)):
        if item in _KEYWORDS[call.name]:
            arguments.setdefault(keyword := item, [])
        elif keyword in ("", "SERIAL", "NEEDS_GPU") or item == "DEPS":
            raise ValueError(f"no column stands for {item}")
        else:
            arguments[keyword].append(item)
    return arguments


def _without_paddles_path(item: str) -> str:
    """A row's PYTHONPATH gets it back."""
    if not item.startswith("PYTHONPATH="):
        return item
    return item.removesuffix(":${PADDLE_BINARY_DIR}/python").removesuffix(PADDLE_PYTHON)


def _joined(items: Iterable[str]) -> str:
    return ";".join(item.replace(";", "\\;") for item in items)


def _is_on(value: tuple[str, ...]) -> bool:
    return "".join(value).upper() not in _OFF


def _reason_to_be_off(registration: Registration) -> str:
    if any(map(guards.is_never, registration.guards)):
        return "under if(FALSE) in CMakeLists.txt"
    return "DISABLED in CMakeLists.txt" if _is_on(_constant(registration.settings.get("DISABLED", []), ())) else ""


def _outcomes(settings: list[Setting], default: tuple[str, ...]) -> dict[frozenset[Guard], tuple[str, ...]]:
    """The value that is set last, for each way that the conditions can turn out."""
    atoms = list(dict.fromkeys(guard.condition for setting in settings for guard in setting.guards))
    if len(atoms) > _MOST_TIMEOUT_CONDITIONS:
        raise ValueError("too many conditions")
    worlds = [frozenset(map(Guard, atoms, truths)) for truths in itertools.product((False, True), repeat=len(atoms))]
    return {world: _last_set(settings, world, default) for world in worlds}


def _last_set(settings: list[Setting], world: frozenset[Guard], default: tuple[str, ...]) -> tuple[str, ...]:
    return next((each.value for each in reversed(settings) if world.issuperset(each.guards)), default)


def _constant(settings: list[Setting], default: tuple[str, ...]) -> tuple[str, ...]:
    value, *others = set(_outcomes(settings, default).values())
    if others:
        raise ValueError("only a timeout can depend on a condition")
    return value


def _timeout(settings: list[Setting]) -> str:
    outcomes = _outcomes(settings, ())
    otherwise = next(iter(outcomes.values()))
    # The shortest way to say it: without the cases that give the default anyway, if those hide no other.
    fewer = [each for each in settings if each.value != otherwise]
    is_enough = all(_last_set(fewer, world, otherwise) == value for world, value in outcomes.items())
    items: list[str] = []
    for guards_of_case, value in reversed(fewer if is_enough else settings):
        terms = [
            f"({guard})" if len(guards_of_case) > 1 and " " in str(guard) else str(guard) for guard in guards_of_case
        ]
        if not terms:
            return _joined([*items, *value])
        items.append(f"{''.join(value)} if {conditions.normalize(' AND '.join(terms))}")
    return _joined([*items, *otherwise])
