"""Running one registered test for pytest, with the command that CTest would use."""

from __future__ import annotations

import contextlib
import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from subprocess import Popen

import pytest
from _pytest.capture import CaptureManager

from gen_tests.base.errors import InputError
from gen_tests.buildtree import attempts, paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.buildtree.records import DamagedError
from gen_tests.buildtree.result import Case, Result
from gen_tests.debugger import console
from gen_tests.drive import ctest
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.events import CaseOutcome, EventLog

# Linux refuses a variable of 128 KiB. Beyond this, the ranks run every case.
_LONGEST_SELECTION = 100_000


@dataclass(frozen=True)
class Launch:
    result: Result
    output: str


def run(config: pytest.Config, env: dict[str, str], build: Path, spec: Spec, cases: list[str] | None) -> Launch:
    """`cases` are ids, or None for all."""
    words = [sys.executable, "-m", "gen_tests.run", str(build), spec.id]
    env = env | {variables.BUILD_IS_DEFAULT: "1"}
    if cases is not None and len(selection := json.dumps(cases)) < _LONGEST_SELECTION:
        env[variables.SELECT_IDS] = selection
        if spec.part:
            env[variables.SELECT_AMONG] = "1"
    with _uncaptured(config):
        if console.has_terminal():
            with console.opened(bool(config.getoption("usepdb", False))) as terminal:
                output = _Transcript(config, terminal.write)
                with ctest.started(words, env | terminal.variables, hears_ctrl_c=False) as process:
                    terminal.attend(lambda: output.follow(process), before_prompt=output.show)
        else:
            output = _Transcript(config, lambda text: print(text, end="", flush=True))
            with ctest.started(words, env) as process:
                output.follow(process)
    return Launch(_result_of(build, spec, process), "".join(output.unseen))


class _Transcript:
    """Kept for the report of a failure, unless pytest was given -s or a debugger has opened."""

    def __init__(self, config: pytest.Config, write: Callable[[str], None]) -> None:
        self.unseen: list[str] = []
        self._write = write
        self._is_shown = False
        if config.getoption("capture", "no") == "no":
            self.show()

    def show(self) -> None:
        if not self._is_shown:
            self._is_shown = True
            earlier, self.unseen = self.unseen, []
            self._write("".join(["\n", *earlier]))

    def follow(self, process: Popen[bytes]) -> None:
        for line in ctest.lines_of(process):
            if self._is_shown:
                self._write(line)
            else:
                self.unseen.append(line)


@contextlib.contextmanager
def _uncaptured(config: pytest.Config) -> Iterator[None]:
    """Between tests pytest has given back the output, but still holds the input."""
    capture = config.pluginmanager.getplugin("capturemanager")
    if not isinstance(capture, CaptureManager):
        yield
        return
    capture.suspend_global_capture(in_=True)
    try:
        yield
    finally:
        capture.resume_global_capture()
        capture.suspend_global_capture()


def _result_of(build: Path, spec: Spec, process: Popen[bytes]) -> Result:
    for folder in Path(paths.test_folder(build, spec.id)).glob("*"):
        with contextlib.suppress(OSError, DamagedError, InputError):  # another run's
            stored = attempts.read(folder)
            if stored.run != f"{attempts.BY_HAND}{process.pid}":
                continue
            if stored.result.status.is_failure:
                return replace(
                    stored.result, cases=_without_the_unfinished(stored.result.cases, str(folder), spec.ranks)
                )
            return stored.result
    cause = f"the supervisor ended with status {process.returncode}, and left no result"
    return Result(name=spec.name, status=Outcome.FAILED, cause=cause)


def _without_the_unfinished(cases: list[Case], folder: str, ranks: int) -> list[Case]:
    """One rank may run ahead of another's failure. What only some ranks have passed has not passed."""
    heard_from = defaultdict(set)
    for each in EventLog(folder).read_all():
        if isinstance(each.event, CaseOutcome):
            heard_from[each.event.case].add(each.rank)
    return [case for case in cases if case.status.is_failure or len(heard_from[case.id]) >= ranks]
