"""The keywords of the CMake macros. A test holds cmake/internal/keywords.cmake to this table."""

from __future__ import annotations

import enum
from typing import NamedTuple

from gen_tests.model import COLUMNS

PYTHON_MACRO = "py_test_modules"
BASH_MACRO = "bash_test_modules"
COMMAND_MACRO = "gen_tests_command"
MACROS = (PYTHON_MACRO, BASH_MACRO, COMMAND_MACRO)


class Takes(enum.Enum):
    """What follows a keyword."""

    NOTHING = "flags"
    ONE = "single"
    MANY = "multiple"
    THE_REST = "rest"  # every later argument, even one that is spelt like a keyword


class Keyword(NamedTuple):
    word: str
    takes: Takes
    meaning: str  # as a message names it; for a need, the column that it comes from
    macros: tuple[str, ...] = MACROS
    is_need: bool = False  # ours alone, and written first, where a project's own macros ignore it
    supervised_only: bool = False  # the test would be another one if it were ignored


# The needs that are a cell's value, by their column. Generated files have them in this order.
NEEDS = {
    name: Keyword(
        column.keyword,
        Takes.ONE,
        name,
        (PYTHON_MACRO,) if name == "parts" else MACROS,
        is_need=True,
        supervised_only=column.is_supervised_only,
    )
    for name, column in sorted(COLUMNS.items(), key=lambda pair: not pair[1].is_supervised_only)
    if column.keyword
}
TEXT_PROPERTIES = {name: column.test_property for name, column in COLUMNS.items() if column.test_property}
KEYWORDS = {
    keyword.word: keyword
    for keyword in (
        *NEEDS.values(),
        Keyword("NEEDS_GPU", Takes.NOTHING, "needs a GPU", is_need=True),
        Keyword("SERIAL", Takes.NOTHING, "run_serial"),
        Keyword("MODULES", Takes.MANY, "modules", (PYTHON_MACRO,)),
        Keyword("START_BASH", Takes.ONE, "launcher", (BASH_MACRO,)),
        Keyword("TIMEOUT", Takes.ONE, "timeout argument", (BASH_MACRO,)),
        Keyword("LABELS", Takes.MANY, "labels", (BASH_MACRO,)),
        Keyword("DEPS", Takes.MANY, "deps", (PYTHON_MACRO, BASH_MACRO)),
        Keyword("ENVS", Takes.MANY, "envs"),
        Keyword("COMMAND", Takes.THE_REST, "command", (COMMAND_MACRO,)),
    )
}
# No test can have one of these names. The last are CMake's own, in add_test() and set_tests_properties().
RESERVED_NAMES = {*KEYWORDS, "NAME", "PROPERTIES", "DIRECTORY"}


def of_macro(macro: str) -> dict[str, Keyword]:
    return {word: keyword for word, keyword in KEYWORDS.items() if macro in keyword.macros}
