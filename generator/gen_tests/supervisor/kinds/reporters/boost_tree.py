"""The tree of cases that Boost.Test lists. It lists them all, so a row's filter is applied here."""

from __future__ import annotations

import re

from gen_tests.base.frozen import dataclass

_NODE = re.compile(r'^(tu\d+)\[shape=\w+,.*?color=(\w+),label="(.*)"\];$', re.MULTILINE)
_EDGE = re.compile(r"^(tu\d+) -> (tu\d+);$", re.MULTILINE)
_FIRST_CASE = 0x10000  # suites have the numbers below


@dataclass(frozen=True)
class Unit:
    path: tuple[str, ...] = ()
    labels: frozenset[str] = frozenset()  # with those of its suites
    is_enabled: bool = True
    expected_failures: int = 0

    @property
    def id(self) -> str:
        return "/".join(self.path)


def cases_in(dot: str) -> list[Unit]:
    parents = {child: parent for parent, child in _EDGE.findall(dot)}
    units: dict[str, Unit] = {}
    for node, colour, label in _NODE.findall(dot):
        if node in parents:
            parent = units.get(parents[node], Unit())
            name, _, facts = label.partition("|")
            labels = parent.labels.union(re.findall(r" (@[^ |]+)", facts.partition("|labels:")[2]))
            expected = re.search(r"\|expected failures=(\d+)", facts)
            units[node] = Unit((*parent.path, name), labels, colour == "green", int(expected[1]) if expected else 0)
    return [unit for node, unit in units.items() if int(node.removeprefix("tu")) >= _FIRST_CASE]


def passing(cases: list[Unit], filters: list[str]) -> list[str]:
    """A plain filter chooses, `+` adds and `!` takes away. Without a plain one, the enabled cases are the start."""
    filters = [part for each in filters for part in each.split(":") if part]
    has_a_plain_one = any(each[0] not in "+!" for each in filters)
    chosen = []
    for case in cases:
        is_in = case.is_enabled and not has_a_plain_one
        for each in filters:
            if _matches(case, each.lstrip("+!")):
                is_in = not each.startswith("!")
        if is_in:
            chosen.append(case.id)
    return chosen


def _matches(case: Unit, pattern: str) -> bool:
    if pattern.startswith("@"):
        return pattern in case.labels
    levels = ["|".join(map(re.escape, level.split(","))).replace(r"\*", ".*") for level in pattern.split("/")]
    return len(levels) <= len(case.path) and all(map(re.fullmatch, levels, case.path))
