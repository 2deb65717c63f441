"""Dividing a module's cases among the parts of its row. Every rank of every part works out the same division."""

from __future__ import annotations

import unittest
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gen_tests.protocol import events, recorder, variables
from gen_tests.rank.cases import progress
from gen_tests.rank.cases.unittest_observer import case_id, cases_in, keep_in

_CLASS_SET_UP = ("setUpClass", "tearDownClass", "setup_class", "teardown_class")


class Part(NamedTuple):
    number: int  # from 1
    total: int


class Member(NamedTuple):
    """A case, as far as the division goes by it."""

    case: str  # its id
    whole_class: str = ""  # the name of its class, if that must not be divided


def part_in(env: Mapping[str, str]) -> Part | None:
    text = env.get(variables.PART)
    return Part(*map(int, text.split("/"))) if text else None


def keep_own(part: Part, suite: unittest.TestSuite) -> None:
    """Takes the other parts' cases out of the suite."""
    tests = list(cases_in(suite))
    members = [Member(case_id(test), type(test).__name__ * has_class_set_up(type(test))) for test in tests]
    own = {id(test) for test, is_own in zip(tests, belong_to(part, members), strict=True) if is_own}
    keep_in(suite, lambda test: id(test) in own)


def has_class_set_up(kind: type) -> bool:
    own_classes = [each for each in kind.__mro__ if each is not unittest.TestCase]
    return any(name in vars(each) for each in own_classes for name in _CLASS_SET_UP)


def belong_to(part: Part, members: Sequence[Member]) -> list[bool]:
    """For each of a module's cases. It does not depend on their order, which a plugin may have shuffled."""
    # pytest and unittest differ on the module of a class that was imported.
    names = [member.case.partition(".")[2] or member.case for member in members]
    units = [member.whole_class or name for member, name in zip(members, names, strict=True)]
    sizes, loads, owners = Counter(units), [0] * part.total, {}
    for unit in sorted(sizes, key=lambda unit: (-sizes[unit], unit)):
        owners[unit] = loads.index(min(loads))
        loads[owners[unit]] += sizes[unit]
    recorder.record(events.Divided(_fingerprint(names)))
    return [owners[unit] == part.number - 1 for unit in units]


def skip_as_empty(module: str, part: Part) -> None:
    progress.skipped(module, f"its cases are too few for part {part.number} of {part.total}; lower the parts cell")


def _fingerprint(names: list[str]) -> str:
    """Without parameters, which may name a rank or a temporary folder."""
    functions = "\n".join(sorted(name.partition("[")[0] for name in names))
    return f"{len(names)} cases ({zlib.crc32(functions.encode(errors='replace')):08x})"
