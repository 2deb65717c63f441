"""Durations and outcomes across runs.

A history is a header line and then one JSON array per attempt. Tests append to it
under a lock, and a line that a kill cut short is passed over.
"""

from __future__ import annotations

import collections
import contextlib
import json
import math
import os
from collections.abc import Iterable

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import PathLike
from gen_tests.base.locking import alone_in
from gen_tests.buildtree.paths import history_file
from gen_tests.outcome import Outcome

FORMAT = 1
RUNS_KEPT_PER_TEST = 20
ATTEMPTS_KEPT_PER_RUN = 10
MOST_ENTRIES = 500_000
_HEADER_KEY = "gen_tests_history"
_HEADER = json.dumps({_HEADER_KEY: FORMAT})

Entry = collections.namedtuple("Entry", ["test", "run", "time", "status", "seconds"])
_TYPES: tuple[type | tuple[type, ...], ...] = (str, str, (int, float), str, (int, float))


def append(path: PathLike, *entries: Entry) -> None:
    # The line break comes first, so that a torn line cannot take this one with it.
    lines = "".join(f"\n{json.dumps(entry)}" for entry in entries)
    with _locked(path), open(path, "ab", buffering=0) as file:
        file.write(f"{'' if file.tell() else _HEADER}{lines}".encode())


def read(path: PathLike, tests: Iterable[str] | None = None) -> list[Entry]:
    """Oldest first, of these tests or of all. A file that does not exist is an empty history."""
    header, *lines = _lines(path)
    _check_header(path, header)
    if tests is not None:
        openings = {f"[{json.dumps(test)}"[:-1] for test in tests}
        lines = [line for line in lines if line.partition('", ')[0] in openings]
    return _entries(lines)


def mend(path: PathLike) -> bool:
    """For a build tree's own history: if it is damaged, keep the entries that are whole, and say so."""
    with _locked(path):
        try:
            with open(path, "rb") as file:
                data = file.read()
        except FileNotFoundError:
            return False
        header = data[:1000].partition(b"\n")[0].decode(errors="replace")
        is_of_a_later_release = _format_in(header) and not _is_ours(header)
        if is_of_a_later_release or (data and _is_ours(header) and b"\0" not in data):
            return False
        _write(path, _entries(_lines(path)))
    return True


def _lines(path: PathLike) -> list[str]:
    try:
        with open(path, errors="replace") as file:
            return file.read().split("\n")
    except FileNotFoundError:
        return [""]


def _entries(lines: Iterable[str]) -> list[Entry]:
    entries = []
    for line in lines:
        try:
            entry = Entry(*json.loads(line))
            if all(map(isinstance, entry, _TYPES)) and math.isfinite(entry.time + entry.seconds):
                entries.append(entry)
        except (ValueError, TypeError, OverflowError, RecursionError):
            continue
    return entries


def _write(path: PathLike, entries: Iterable[Entry]) -> None:
    # Every test imports this module, and none rewrites the file.
    from pathlib import Path

    from gen_tests.base.files import write_atomically

    write_atomically({Path(path): "\n".join([_HEADER, *map(json.dumps, entries)]).encode()})


def merge_into(path: PathLike, more: Iterable[Entry] = ()) -> list[Entry]:
    """Add entries that the file lacks, bring it within its bounds, and return what it then holds."""
    with _locked(path):
        stored = read(path)
        entries = bounded([*stored, *more])
        if len(entries) != len(stored) or set(entries) != set(stored):
            _write(path, entries)
    return entries


def bounded(entries: Iterable[Entry]) -> list[Entry]:
    kept = []
    runs: dict[str, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for entry in sorted(set(entries), key=lambda entry: (entry.time, entry), reverse=True):
        attempts = runs[entry.test]
        if entry.run in attempts or len(attempts) < RUNS_KEPT_PER_TEST:
            attempts[entry.run] += 1
            if attempts[entry.run] <= ATTEMPTS_KEPT_PER_RUN:
                kept.append(entry)
    return kept[:MOST_ENTRIES][::-1]


def durations(entries: Iterable[Entry]) -> dict[str, float]:
    """Each test's median over its last five passes or, if it has none, over its last five whole attempts."""
    passes: dict[str, list[float]] = collections.defaultdict(list)
    others: dict[str, list[float]] = collections.defaultdict(list)
    for entry in entries:
        if entry.status != Outcome.INTERRUPTED:
            (passes if entry.status == Outcome.PASSED else others)[entry.test].append(entry.seconds)
    recent = {test: sorted(seconds[-5:]) for test, seconds in (others | passes).items()}
    return {test: seconds[len(seconds) // 2] for test, seconds in recent.items()}


def _is_ours(header: str) -> bool:
    return _HEADER.startswith(header.strip())  # whole, or torn by a kill


def _format_in(header: str) -> object:
    try:
        return json.loads(header)[_HEADER_KEY]
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


def _check_header(path: PathLike, header: str) -> None:
    if _is_ours(header):
        return
    build = os.path.dirname(os.path.dirname(os.path.abspath(path)))
    if other_format := _format_in(header):
        problem = f"this history has format {other_format}; upgrade gen_tests to read it"
    elif os.path.abspath(path) == history_file(build):
        problem = "this history is damaged; the next run of ctest mends it"
    else:
        problem = "this is not a gen_tests history; name one that `report --history` wrote, or a new file"
    raise InputError(Diagnostic(path, 1, problem))


def _locked(path: PathLike) -> contextlib.AbstractContextManager[None]:
    """The folder is what is locked, because the file gets replaced."""
    return alone_in(os.path.dirname(os.path.abspath(path)))
