"""Speaking of many things: their number, the first few, and those that share something."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)
Item = TypeVar("Item")


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def grouped(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def and_more(total: int, shown: int) -> list[str]:
    """The words that count what was left out, if anything was."""
    return [f"and {total - shown} more"] if total > shown else []


def some(names: Sequence[str], most: int = 5) -> str:
    return " ".join([", ".join(names[:most]), *and_more(len(names), most)])
