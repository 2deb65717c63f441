"""From nested if()s to the os, arch and conditions columns."""

from __future__ import annotations

import re
from collections.abc import Iterable

from gen_tests.adopt.syntax import Guard
from gen_tests.generate.render import ASSUME_GPU
from gen_tests.model import ARCHS, SYSTEMS
from gen_tests.testlist import conditions

ALWAYS_TRUE = ("LOCAL_ALL_ARCH", "LOCAL_ALL_PLAT")
_FALSE = ("0", "FALSE", "OFF", "NO", "N")
_TRUE = ("1", "TRUE", "ON", "YES", "Y", *ALWAYS_TRUE)


def is_never(guard: Guard) -> bool:
    """if(FALSE) is a way to switch a test off."""
    return guard.holds and any(term.upper() in _FALSE for term in _terms(guard.condition))


def columns(guards: Iterable[Guard]) -> dict[str, list[str]]:
    """Raises ValueError for a condition that no cell can hold."""
    found: dict[str, list[str]] = {"os": [], "arch": [], "conditions": []}
    for guard in guards:
        rest = []
        terms = _terms(str(guard))
        for term in terms:
            choices = [choice for choice in term.split(" OR ") if choice != ASSUME_GPU]
            archs = [choice.removeprefix("WITH_") for choice in choices if re.fullmatch(r"WITH_[A-Z0-9_]+", choice)]
            # In Paddle's files an arch is told by its place, so that accelerators which we do not know are archs too.
            is_before_os = (
                term == terms[0] and len(terms) == 2 and re.search("LOCAL_ALL_PLAT|LINUX|WIN32|APPLE", terms[1])
            )
            if set(choices) <= set(SYSTEMS) and not found["os"]:
                found["os"] = choices
            elif len(archs) == len(choices) and not found["arch"] and (set(archs) <= set(ARCHS) or is_before_os):
                found["arch"] = archs
            elif term.upper() not in _TRUE + _FALSE:
                rest.append(term)
        if rest:
            joined = " AND ".join(f"({term})" if " OR " in term and len(rest) > 1 else term for term in rest)
            found["conditions"].append(conditions.normalize(joined))
    return found


def meaning(systems: Iterable[str], archs: Iterable[str], others: Iterable[str]) -> frozenset[frozenset[str]]:
    """Equal for guards that differ only in their order, brackets or column."""
    groups = [frozenset(systems), frozenset(f"WITH_{arch}" for arch in archs)]
    groups += [frozenset(_split(term, "OR")) for condition in others for term in _terms(condition)]
    return frozenset(filter(None, groups))


def _terms(condition: str) -> list[str]:
    """The parts that AND joins. CMake gives AND no precedence over OR, so a mix of the two is one part."""
    parts = _split(condition, "AND")
    return parts if len(parts) == 1 else [term for part in parts for term in _terms(part)]


def _split(condition: str, operator: str) -> list[str]:
    words = _unwrapped(conditions.tokens(condition))
    parts: list[list[str]] = [[]]
    for word, depth in zip(words, _depths(words), strict=True):
        if depth or word not in ("AND", "OR"):
            parts[-1].append(word)
        elif word == operator:
            parts.append([])
        else:
            return [conditions.join(words)]
    return [conditions.join(_unwrapped(part)) for part in parts]


def _unwrapped(words: list[str]) -> list[str]:
    while words[:1] == ["("] and all(_depths(words)[:-1]):
        words = words[1:-1]
    return words


def _depths(words: list[str]) -> list[int]:
    depth = 0
    return [depth := depth + (word == "(") - (word == ")") for word in words]
