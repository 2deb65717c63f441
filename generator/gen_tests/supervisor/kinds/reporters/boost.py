"""Boost.Test, through its plain log. Its XML log is not flushed, so that would name no case that hangs or is killed."""

from __future__ import annotations

import collections
import re

from gen_tests.outcome import Outcome
from gen_tests.supervisor.kinds.recording import failure_text
from gen_tests.supervisor.kinds.reporters import boost_tree
from gen_tests.supervisor.kinds.reporters.framework import Command, Framework, Reader
from gen_tests.supervisor.kinds.reporters.progress import Progress

# Each parameter's letter and variable.
_PARAMETERS = {
    "run_test": ("t", "BOOST_TEST_RUN_FILTERS"),
    "log_level": ("l", "BOOST_TEST_LOG_LEVEL"),
    "log_format": ("f", "BOOST_TEST_LOG_FORMAT"),
    "log_sink": ("k", "BOOST_TEST_LOG_SINK"),
    "output_format": ("o", "BOOST_TEST_OUTPUT_FORMAT"),
    "report_sink": ("e", "BOOST_TEST_REPORT_SINK"),
    "logger": ("", "BOOST_TEST_LOGGER"),
}
_LEVELS_WITH_UNITS = ("all", "success", "test_suite", "unit_scope")
_PLACE = r"(?:(?P<file>.*?)(?:\(|:)(?P<line>\d+)\)?: )?"
_UNIT = re.compile(
    rf'{_PLACE}(?P<verb>Entering|Leaving) test (?P<type>module|suite|case) "(?P<name>.*)"'
    r"(?:; testing time: (?P<time>\d+)(?P<unit>[mu])s)?"
)
_SKIP = re.compile(rf'{_PLACE}Test (?:suite|case) "(?P<name>.*)" is skipped because (?P<reason>.*)')
_ENTRY = re.compile(rf'{_PLACE}(?P<level>error|fatal error|warning|info): (?:in "(?P<name>.*?)": )?(?P<text>.*)')
_CHECKPOINT = re.compile(rf"{_PLACE}last checkpoint.*")
_NOWHERE = "unknown location"  # of an exception or a signal


class BoostTest(Framework):
    title = "Boost.Test"
    summary = (
        r"^(?:Test setup error: (?P<none>no test cases matching filter|test tree is empty)"
        r"|\*\*\* (?:No errors detected|(?P<failed>\d+ failures? (?:is|are) detected|Errors were detected))).*$"
    )
    crashes_in_exit = True
    is_asked_by_arguments = False

    def obstacle(self) -> str:
        has_a_plain_logger = any(re.search(r"(?i)(^|:)(HRF|CLF)\b", each) for each in self._values("logger"))
        if has_a_plain_logger or any(map(self._values, ("log_format", "log_sink", "output_format"))):
            return "the command sets the format or the file of its log"
        return "its folder has a comma or a colon in its name" if re.search("[,:]", self.job.folder) else ""

    def listing(self) -> Command:
        # The listing takes no notice of a filter. This one is for a main() that would run the cases all the same.
        added = {"BOOST_TEST_LIST_CONTENT": "DOT", "BOOST_TEST_RUN_FILTERS": "gen_tests_only_lists"}
        words = _split(_split(self.job.words, "run_test")[1], "report_sink")[1]
        return words, added | {"BOOST_TEST_REPORT_SINK": "stderr"}

    def listed_in(self, output: str) -> dict[str, int]:
        return {case.id: case.expected_failures for case in boost_tree.cases_in(output)}

    def selectable_in(self, output: str) -> list[str]:
        return boost_tree.passing(boost_tree.cases_in(output), self._values("run_test"))

    def running_only(self, cases: list[str]) -> Command:
        return _split(self.job.words, "run_test")[1], {"BOOST_TEST_RUN_FILTERS": ":".join(cases)}

    def reporting_to(self, path: str) -> Command:
        level = self._level if self._level in _LEVELS_WITH_UNITS else "test_suite"
        loggers = ":".join([*self._values("logger"), f"HRF,{level},{path}"])
        return _split(self.job.words, "logger")[1], {"BOOST_TEST_LOGGER": loggers}

    def reader(self, progress: Progress) -> Reader:
        return _Reader(progress, self.job.listed_cases, shows_units=self._level in _LEVELS_WITH_UNITS)

    @property
    def _level(self) -> str:
        return "".join(self._values("log_level")[-1:])

    def _values(self, parameter: str) -> list[str]:
        """Those that the row has given it."""
        from_variable = self.job.env.get(_PARAMETERS[parameter][1])
        return _split(self.job.words, parameter)[0] or ([from_variable] if from_variable else [])


def _split(words: list[str], parameter: str) -> tuple[list[str], list[str]]:
    """A parameter's values, and the other words. Those after `--` are the program's own."""
    letter = _PARAMETERS[parameter][0]
    values, others, rest = [], [], iter(words)
    for word in rest:
        if word == "--":
            others += [word, *rest]
        elif word.startswith(f"--{parameter}="):
            values.append(word.partition("=")[2])
        elif letter and word == f"-{letter}":
            values.append(next(rest, ""))
        else:
            others.append(word)
    return values, others


class _Reader:
    def __init__(self, progress: Progress, expected_failures: dict[str, int], shows_units: bool) -> None:
        self._progress, self._expected_failures, self._shows_units = progress, expected_failures, shows_units
        self._unread = b""
        self._suites: list[str] = []
        self._error: re.Match[str] | None = None  # whose message may go on
        self._more: list[str] = []
        self._failures: collections.Counter[str] = collections.Counter()

    def feed(self, data: bytes) -> None:
        *lines, self._unread = (self._unread + data).split(b"\n")
        shown = []
        for line in (each.decode(errors="replace") for each in lines):
            if self._take(line) or self._shows_units:
                shown.append(f"{line}\n")
        self._progress.show("".join(shown))
        self._end_error()

    def _take(self, line: str) -> bool:
        """Returns whether the console would have had it without us."""
        if unit := _UNIT.fullmatch(line):
            self._end_error()
            self._on_unit(unit)
        elif skip := _SKIP.fullmatch(line):
            self._end_error()
            if skip["reason"] != "disabled":  # by a filter or for good
                self._progress.skip(skip["name"], skip["reason"])
        elif (entry := _ENTRY.fullmatch(line)) and entry["file"]:
            self._end_error()
            self._error = entry if entry["level"].endswith("error") else None
        elif self._error:
            self._more.append(line)
        return not (unit or skip)

    def _on_unit(self, unit: re.Match[str]) -> None:
        match unit["verb"], unit["type"]:
            case "Entering", "suite":
                self._suites.append(unit["name"])
            case "Leaving", "suite":
                del self._suites[-1:]
            case "Entering", "case":
                self._progress.leave_case()  # its end is missing if it has changed the log's level
                self._progress.start("/".join([*self._suites, unit["name"]]))
            case "Leaving", "case" if self._progress.case:
                seconds = int(unit["time"] or 0) / (1e3 if unit["unit"] == "m" else 1e6)
                self._progress.end(Outcome.PASSED, seconds=seconds)
            case "Leaving", "module":
                self._progress.is_complete = self._progress.has_begun or bool(self._progress.outcomes)
                self._progress.leave_case()

    def _end_error(self) -> None:
        error, more, self._error, self._more = self._error, self._more, None, []
        if not error:
            return
        unit = self._progress.case or error["name"] or ""
        self._failures[unit] += 1
        if self._failures[unit] <= self._expected_failures.get(unit, 0) and error["file"] != _NOWHERE:
            return
        checkpoint = next(filter(None, map(_CHECKPOINT.fullmatch, more)), None)
        place = checkpoint if checkpoint and error["file"] == _NOWHERE else error
        text = failure_text(place["file"], place["line"], "\n".join([error["text"], *more]))
        self._progress.fail(text, during=unit)
