"""Fixed ports for `.sh` rows: disjoint across a tree, and kept from one run to the next."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from gen_tests.generate.cmake_text import QUOTED
from gen_tests.model import FIXED_PORTS, TestList

_BASH_CALL = re.compile(
    rf'^[ \t]*bash_test_modules\s*\(\s*"?([^\s()"]+)"?((?:[^()"]|{QUOTED})*)\)', re.MULTILINE | re.IGNORECASE
)


class Held(NamedTuple):
    """The ports that a test has in a file written earlier."""

    first: int
    width: int


class Claim(NamedTuple):
    testlist: TestList
    line: int
    name: str
    width: int


def held_ports(cmake: str) -> dict[str, Held]:
    held: dict[str, Held] = {}
    if "PADDLE_DIST_UT_PORT" in cmake:
        for name, arguments in _BASH_CALL.findall(cmake):
            if port := re.search(r"PADDLE_DIST_UT_PORT=([0-9]{1,5})", arguments):
                count = re.search(r"\bNUM_PORT\s+([0-9]{1,5})", arguments)
                held.setdefault(name, Held(int(port[1]), int(count[1]) if count else 1))
    return held


def claims(testlist: TestList) -> list[Claim]:
    """One claim per test name: rows that share a name never exist together, so they share ports."""
    by_name: dict[str, Claim] = {}
    for row in testlist.rows:
        if row.launcher and not row.disabled:
            for name in (variant.name for variant in row.variants()):
                if name not in by_name or by_name[name].width < row.num_port:
                    by_name[name] = Claim(testlist, row.line, name, row.num_port)
    return list(by_name.values())


def assign(
    wanted: list[Claim], held: Mapping[Path, Mapping[str, Held]], reserved: Iterable[Held]
) -> dict[Path, dict[str, int]]:
    """The first port of each claim, by list. Moves and exhaustion go into the lists' diagnostics."""
    taken = bytearray(2**16)
    for first, count in reserved:
        taken[first : first + count] = b"\1" * count
    claimed = {(claim.testlist.path, claim.name) for claim in wanted}
    # A row that moved to another list takes its ports along.
    left = {name: ports for path in held for name, ports in held[path].items() if (path, name) not in claimed}
    earlier = [(claim, held[claim.testlist.path].get(claim.name) or left.pop(claim.name, None)) for claim in wanted]
    assigned: dict[Path, dict[str, int]] = {path: {} for path in held}

    def take(claim: Claim, start: int, stop: int) -> bool:
        first = taken.find(bytes(claim.width), max(start, FIXED_PORTS.start), min(stop, FIXED_PORTS.stop))
        if first >= 0:
            taken[first : first + claim.width] = b"\1" * claim.width
            assigned[claim.testlist.path][claim.name] = first
        return first >= 0

    # A test that has grown into its neighbour is the one to move, so it comes last.
    returning = sorted(((c, ports) for c, ports in earlier if ports), key=lambda pair: pair[0].width > pair[1].width)
    for claim, (first, _) in returning:
        take(claim, first, first + claim.width)
    for claim, ports in earlier:
        if claim.name in assigned[claim.testlist.path]:
            continue
        if not take(claim, FIXED_PORTS.start, FIXED_PORTS.stop):
            claim.testlist.error(
                claim.line,
                f"the fixed ports {FIXED_PORTS[0]}-{FIXED_PORTS[-1]} have run out: {claim.name} needs {claim.width} "
                "in a row; lower num_port, or use gen_tests_add(), where tests lease their ports",
            )
            break
        if ports:
            now = assigned[claim.testlist.path][claim.name]
            claim.testlist.warn(
                claim.line, f"{claim.name} moves from port {ports.first}, where it did not fit, to {now}"
            )
    return assigned
