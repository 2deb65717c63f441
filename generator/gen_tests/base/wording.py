"""Showing the first few of many."""

from __future__ import annotations

from collections.abc import Sequence


def and_more(total: int, shown: int) -> list[str]:
    """The words that count what was left out, if anything was."""
    return [f"and {total - shown} more"] if total > shown else []


def some(names: Sequence[str], most: int = 5) -> str:
    return " ".join([", ".join(names[:most]), *and_more(len(names), most)])
