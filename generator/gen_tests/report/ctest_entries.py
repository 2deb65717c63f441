"""The attempts of one start of CTest. Its XML says what ran and how it ended, and its log adds what the XML lacks."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from gen_tests.base.reading import tail
from gen_tests.base.wording import grouped
from gen_tests.buildtree.ctest_entry import Entry, Status
from gen_tests.report import ctest_xml
from gen_tests.report.readable import readable

_MOST_BYTES_OF_A_CONSOLE = 2**21


def best_of(logged: list[Entry], xml_files: Iterable[Path], failed: list[str], is_recorded: bool) -> list[Entry]:
    """`failed` is CTest's own list for this run. `is_recorded` if the run is known to have asked for these files.

    A file may be that of another run. Then, or without one, the log is all there is.
    """
    logged_names = {entry.name for entry in logged}
    for results in filter(None, map(ctest_xml.read, xml_files)):
        names = {entry.name for entry in results}
        has_these_tests = not logged or (names <= logged_names if is_recorded else names == logged_names)
        if has_these_tests and failures_in(results) == set(failed):
            return _completed(results, logged)
    return logged


def failures_in(entries: list[Entry]) -> set[str]:
    return {entry.name for entry in entries if entry.status.outcome.is_failure}


def with_printed_endings(entries: list[Entry], consoles: Iterable[Path]) -> list[Entry]:
    """From files that hold what ctest printed. CTest 3.25 has the endings in neither its log nor its JUnit file."""
    endings: dict[str, str] = {}
    for path in consoles:
        text = readable(tail(str(path), _MOST_BYTES_OF_A_CONSOLE))
        failures = "".join(text.rsplit("\nThe following tests FAILED:\n", 1)[1:])
        endings.update(re.findall(r"(?m)^\t *\d+ - (.*?) \(([A-Za-z_ ]+)\)(?: |$)", failures))
    last = {entry.index: entry for entry in entries}
    return [
        replace(entry, ending=endings.get(entry.name, ""))
        if entry.status is Status.FAILED and not entry.ending and entry is last[entry.index]
        else entry
        for entry in entries
    ]


def _completed(results: list[Entry], logged: list[Entry]) -> list[Entry]:
    """The XML has no earlier attempts, cuts long output, and cannot tell tests of one name apart."""
    by_name = grouped((entry.name, entry) for entry in logged)
    uses = Counter(result.name for result in results)
    entries = []
    for result in results:
        if result.name not in by_name:
            entries.append(result)
        elif uses[result.name] > 1:
            entries += by_name[result.name]
            by_name[result.name] = []
        else:
            index = by_name[result.name][0].index  # the later ones may be text that the test has printed
            *earlier, last = (replace(entry, index=index) for entry in by_name[result.name])
            last = replace(last, status=result.status, ending=result.ending, labels=result.labels)
            entries += [*earlier, replace(last, seconds=result.seconds, reason=last.reason or result.reason)]
    return entries
