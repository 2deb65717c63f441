"""One registration as the cells of a row."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence

from gen_tests.adopt import guards
from gen_tests.adopt.registrations import Registration, Setting
from gen_tests.adopt.syntax import Guard
from gen_tests.generate.cmake_text import OPENING_AS_TEXT, list_items, unquote
from gen_tests.generate.render import PADDLE_PYTHON
from gen_tests.keywords import BASH_MACRO, COMMAND_MACRO, KEYWORDS, NEEDS, TEXT_PROPERTIES, Takes, of_macro
from gen_tests.model import PYTHON_LAUNCHER, RUN_TYPES
from gen_tests.testlist import command, conditions
from gen_tests.testlist.reader import parse_cell

Cells = dict[str, str]

_OFF = ("", "0", "OFF", "NO", "FALSE", "N")
_MOST_TIMEOUT_CONDITIONS = 8


def cells_of(registration: Registration) -> Cells:
    """Raises ValueError if no row can say it."""
    arguments = _arguments(registration)
    settings = registration.settings
    is_bash = registration.call.name == BASH_MACRO
    labels = _constant(settings.get("LABELS", []), tuple(arguments.get("LABELS", ())))
    cells = {column: joined(items) for column, items in guards.columns(registration.guards).items()}
    cells |= {column: "".join(arguments[need.word]) for column, need in NEEDS.items() if need.word in arguments}
    cells |= _what_it_runs(registration, arguments)
    for column, name in TEXT_PROPERTIES.items():
        if name in settings:
            cells[column] = _text(_constant(settings[name], ()))
    cells |= {
        "name": registration.name,
        "timeout": _timeout(settings.get("TIMEOUT", [])),
        **label_cells(labels),
        "run_serial": "1" * _is_on(_constant(settings.get("RUN_SERIAL", []), ("1",) * ("SERIAL" in arguments))),
        "disabled": _reason_to_be_off(registration),
    }
    envs = [_without_paddles_path(item) for item in arguments.get("ENVS", [])]
    if is_bash:
        envs = [item for item in envs if not re.fullmatch(r"PADDLE_DIST_UT_PORT=[0-9]+", item)]
        # A row has one timeout for CTest and the launcher. Where they differ, the launcher's is a variable.
        if (seconds := "".join(arguments.get("TIMEOUT", ""))) and seconds != cells["timeout"]:
            envs.insert(0, f"TEST_TIMEOUT={seconds}")
    cells["envs"] = joined(envs)
    for column, cell in cells.items():
        value, remarks = parse_cell(column, cell) if cell else (None, None)
        if (remarks and remarks.errors) or (column == "name" and value != cell):
            raise ValueError(f"no {column} cell can hold {cell}")
    return cells


def can_be_a_name(text: str) -> bool:
    """Of a row, just as it is."""
    name, remarks = parse_cell("name", text)
    return name == text and not remarks.errors


def label_cells(labels: Sequence[str]) -> Cells:
    run_type = next((label for label in labels if label.removeprefix("RUN_TYPE=") in set(RUN_TYPES) - {label}), "")
    others = joined(label for label in labels if label != run_type)
    return {"run_type": run_type.removeprefix("RUN_TYPE="), "labels": others}


def _what_it_runs(registration: Registration, arguments: dict[str, list[str]]) -> Cells:
    macro = registration.call.name
    if macro == COMMAND_MACRO and arguments.get("COMMAND"):
        return {"launcher": "", "command": command.join(tuple(arguments["COMMAND"]))}
    scripts = arguments.get("START_BASH", [])
    if len(scripts) == 1 and scripts[0].endswith(".sh"):
        return {"launcher": scripts[0], "command": ""}
    if arguments.get("MODULES") == [registration.name]:
        return {"launcher": PYTHON_LAUNCHER, "command": ""}
    raise ValueError("a row runs the module of its name, a .sh launcher or a command")


def _arguments(registration: Registration) -> dict[str, list[str]]:
    call = registration.call
    if not call.is_plain or re.search(r"\$(ENV|CACHE)\{|\$<|\$\{[^}]*\$|\\[tnr\n]", " ".join(call.words)):
        raise ValueError("a cell expands only ${NAME}")
    known = of_macro(call.name)
    arguments: dict[str, list[str]] = {}
    words = call.words[1:]
    if "COMMAND" in known and "COMMAND" in words:
        position = words.index("COMMAND")
        words, arguments["COMMAND"] = words[:position], [_command_word(word) for word in words[position + 1 :]]
    keyword = ""
    for item in (item for word in words for item in list_items(word)):
        if item == "DEPS":
            raise ValueError("no column stands for DEPS")
        if item in known:
            arguments.setdefault(keyword := item, [])
        elif not keyword or KEYWORDS[keyword].takes is Takes.NOTHING:
            raise ValueError(f"no column stands for {item}")
        else:
            arguments[keyword].append(item)
    return arguments


def _command_word(written: str) -> str:
    may_be_several = not written.startswith('"') and re.search("[;$]", written)
    if may_be_several or "\\${" in written:
        raise ValueError(f"no word of a cell stands for {written}")
    return unquote(written)


def _text(written: tuple[str, ...]) -> str:
    """The cell for a property that holds free text."""
    if len(written) > 1 or re.search(r"(?<!\\)\$|\\[tnr]|^\[", "".join(written)):
        raise ValueError("a cell of text is not evaluated")
    text = unquote("".join(written))
    if "$<" in text.replace(OPENING_AS_TEXT, ""):
        raise ValueError("a cell of text is not evaluated")
    return text.replace(OPENING_AS_TEXT, "$<")


def _without_paddles_path(item: str) -> str:
    """A row's PYTHONPATH gets it back."""
    if not item.startswith("PYTHONPATH="):
        return item
    return item.removesuffix(":${PADDLE_BINARY_DIR}/python").removesuffix(PADDLE_PYTHON)


def joined(items: Iterable[str]) -> str:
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
            return joined([*items, *value])
        items.append(f"{''.join(value)} if {conditions.normalize(' AND '.join(terms))}")
    return joined([*items, *otherwise])
