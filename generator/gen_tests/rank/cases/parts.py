"""Dividing a module's cases among the parts of its row. Every rank of every part works out the same division."""

from __future__ import annotations

import os
import unittest
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from gen_tests.protocol import events, recorder, variables
from gen_tests.rank.cases import progress
from gen_tests.rank.cases.unittest_observer import case_id, cases_in, keep_in

_LONGEST_TYPED_FLOAT = 8
_CLASS_SET_UP = ("setUpClass", "tearDownClass", "setup_class", "teardown_class")


class Part(NamedTuple):
    number: int  # from 1
    total: int


def part_in(env: Mapping[str, str]) -> Part | None:
    text = env.get(variables.PART)
    return Part(*map(int, text.split("/"))) if text else None


def keep_own(part: Part, suite: unittest.TestSuite) -> None:
    """Takes the other parts' cases out of the suite."""
    tests = list(cases_in(suite))
    units = [type(test).__name__ if has_class_set_up(type(test)) else unit_of(case_id(test)) for test in tests]
    own = {id(test) for test, is_own in zip(tests, belong_to(part, units), strict=True) if is_own}
    keep_in(suite, lambda test: id(test) in own)


def has_class_set_up(kind: type) -> bool:
    own_classes = [each for each in kind.__mro__ if each is not unittest.TestCase]
    return any(name in vars(each) for each in own_classes for name in _CLASS_SET_UP)


def unit_of(case: str) -> str:
    """The name of its function, without the module, on which pytest and unittest may differ."""
    function = case.partition("[")[0]
    return function.partition(".")[2] or function


def is_plain(parameter: object) -> bool:
    """Whether another process will know it again. An object has no name, and a path or a long number may be random."""
    if type(parameter) is tuple or type(parameter) is list:
        return all(map(is_plain, parameter))
    if type(parameter) is float:
        return len(repr(parameter)) <= _LONGEST_TYPED_FLOAT
    return type(parameter) in (type(None), bool, int) or (type(parameter) is str and os.sep not in parameter)


def belong_to(part: Part, units: Sequence[str]) -> list[bool]:
    """For each of a module's cases. Those of one unit stay together, and their order does not matter."""
    sizes, loads, owners = Counter(units), [0] * part.total, {}
    for unit in sorted(sizes, key=lambda unit: (-sizes[unit], unit)):
        owners[unit] = loads.index(min(loads))
        loads[owners[unit]] += sizes[unit]
    checksum = zlib.crc32("\n".join(sorted(units)).encode(errors="replace"))
    recorder.record(events.Divided(f"{len(units)} cases ({checksum:08x})"))
    return [owners[unit] == part.number - 1 for unit in units]


def skip_as_empty(module: str, part: Part) -> None:
    progress.skipped(module, f"its cases are too few for part {part.number} of {part.total}; lower the parts cell")
