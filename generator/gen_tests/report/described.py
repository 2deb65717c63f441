"""What the project says about its tests: labels, owners, notes and timeouts."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.base.errors import InputError
from gen_tests.base.wording import grouped
from gen_tests.buildtree import manifest
from gen_tests.model import part_suffix
from gen_tests.report.outcomes import PartOfRow
from gen_tests.schedule import plain_tests


@dataclass(frozen=True)
class Description:
    labels: list[str] = field(default_factory=list)
    owner: str = ""
    notes: str = ""
    timeout: float = 0
    will_fail: bool = False
    command: list[str] = field(default_factory=list)
    part: PartOfRow | None = None


def of_supervised_tests(build: Path) -> dict[str, Description]:
    """By id. No outcome depends on these, so a tree that lacks them still has a report."""
    with contextlib.suppress(InputError, ValueError):
        return {
            spec.id: Description(
                spec.label_list, spec.owner, spec.notes, spec.timeout, spec.will_fail, spec.command, _part_of(spec)
            )
            for spec in manifest.read_all(build)
        }
    return {}


def _part_of(spec: manifest.Spec) -> PartOfRow | None:
    """Hand-written calls may name their parts in any way, and those are shown one by one."""
    if not spec.part:
        return None
    number, total = map(int, spec.part.split("/"))
    row = spec.id.removesuffix(part_suffix(number, total))
    return PartOfRow(row, number, total) if row != spec.id else None


def of_plain_tests(build: Path) -> dict[str, Description]:
    """By name, of those whose name is their own."""
    by_name = grouped((test.pop("name"), Description(**test)) for test in plain_tests.descriptions(build))
    return {name: first for name, (first, *others) in by_name.items() if not others}
