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


def best_of(logged: list[Entry], failed: list[str], asked_for: list[Path], found: list[Path]) -> list[Entry]:
    """`failed` is CTest's own list for this run. Without an XML file of this run, the log is all there is."""
    by_name = grouped((entry.name, entry) for entry in logged)
    for path in dict.fromkeys([*asked_for, *found]):
        results = ctest_xml.read(path)
        has_these_tests = all(_is_logged(result, by_name.get(result.name, [])) for result in results)
        # A test may print what looks like the log of others. Only a file that this run asked for proves that.
        has_them_all = path in asked_for or len({result.name for result in results}) == len(by_name)
        has_these_failures = _words(_failures_in(results)) == _words(failed)
        if results and has_these_failures and (not logged or (has_these_tests and has_them_all)):
            return _completed(results, by_name)
    return logged


def unexplained(failed: list[str], entries: list[Entry]) -> list[str]:
    """Those of CTest's list of failures that no entry shows. The list has a line for each line of a name."""
    shown = _failures_in(entries)
    return [line for line in failed if line not in shown and not any(f" {line} " in f" {name} " for name in shown)]


def _failures_in(entries: list[Entry]) -> set[str]:
    last = {entry.index: entry for entry in entries}
    return {entry.name for entry in last.values() if entry.status.outcome.is_failure}


def _words(names: Iterable[str]) -> set[str]:
    return {word for name in names for word in name.split()}


def _is_logged(result: Entry, logged: list[Entry]) -> bool:
    """With the same time, which the log has to a hundredth. The XML may have none of a test that did not run."""
    return any(not result.seconds or abs(result.seconds - entry.seconds) < 0.006 for entry in logged)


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


def _completed(results: list[Entry], by_name: dict[str, list[Entry]]) -> list[Entry]:
    """The XML has no earlier attempts, cuts long output, and cannot tell tests of one name apart."""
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
