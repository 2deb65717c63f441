"""How a framework's tests are written and started without gen_tests, which is what `adopt` has to recognise."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

Options = list[tuple[str, list[str]]]


class Launch(NamedTuple):
    """What a launcher's command line asks for."""

    ranks: int
    words: list[str]  # the command of each rank
    variables: dict[str, str]
    folder: str = ""


class Habits(NamedTuple):
    launchers: str  # a pattern for their programs' names, and for their modules under `python -m`
    read_launch: Callable[[str, list[str]], Launch]  # from such a name and its arguments; raises ValueError
    joins: str  # a pattern for the dotted names with which a module joins the world of a launcher
    rank_variables: tuple[str, ...] = ()
    size_in_text: str = ""  # a pattern for the number of ranks, in a comment on how to run the module
    launcher_variable: str = ""  # of a row, which names the launcher to use


def split_options(launcher: str, words: Sequence[str], arities: Mapping[str, int]) -> tuple[Options, list[str]]:
    """The leading options, without their dashes, and the other words. `arities` has the known ones."""
    options: Options = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "--":
        written, equals, value = rest.pop(0).partition("=")
        name = written.lstrip("-").replace("_", "-")
        rest[:0] = [value] if equals else []
        if name not in arities or len(rest) <= arities[name] or (equals and not arities[name]):
            raise ValueError(f"no cell stands for {launcher}'s {written}")
        options.append((name, rest[: arities[name]]))
        del rest[: arities[name]]
    return options, rest[1:] if rest[:1] == ["--"] else rest


def refuse_unusual(launcher: str, given: Mapping[str, str], usual_values: Mapping[str, tuple[str, ...]]) -> None:
    """For the options that a row has only at these values."""
    for name, usual in usual_values.items():
        if name in given and given[name] not in usual:
            raise ValueError(f"no cell stands for {launcher}'s --{name} {given[name]}")


def count_of_ranks(launcher: str, text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ValueError(f"it leaves the number of ranks to {launcher}")
    return int(text)
