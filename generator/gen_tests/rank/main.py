"""The inside of a rank: runs the cases of modules, or a script, and tells the supervisor how it went."""

from __future__ import annotations

import faulthandler
import os
import sys

from gen_tests.base.reading import text_or_blank
from gen_tests.protocol import current, recorder, variables
from gen_tests.protocol.events import SanitizerLoaded
from gen_tests.protocol.job import JobKind
from gen_tests.rank import adapting, coverage
from gen_tests.rank.cases import modules, observe, progress, script


def main(arguments: list[str]) -> int:
    """`arguments` is the job's kind, then its words. Returns the exit status."""
    kind, words = JobKind(arguments[0]), arguments[1:]
    faulthandler.enable()
    current.pid_of_the_test = os.getpid()
    coverage.start_if_asked(os.environ)
    if variables.RANK in os.environ:
        current.is_rank = True
        recorder.mark_as_rank()
    try:
        return modules.run(words) if kind is JobKind.MODULES else script.run(words)
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
    except BaseException as error:
        if (reason := observe.skip_reason(error)) is not None:
            progress.skipped(os.path.basename(words[0]), reason)
            return 0
        progress.crashed_with("", error)
    finally:
        adapting.report_frameworks()
        _report_a_sanitizer()
    return 1


def _report_a_sanitizer() -> None:
    """UBSan's lines have no pid, so this is how the supervisor knows that they can be real."""
    loaded = text_or_blank("/proc/self/maps")
    if "/libubsan." in loaded or "/libclang_rt." in loaded:
        recorder.record(SanitizerLoaded())
