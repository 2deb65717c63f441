"""The inside of a rank: runs modules' tests, or a script, and tells the supervisor how it went."""

from __future__ import annotations

import atexit
import faulthandler
import importlib
import os
import sys
import traceback
import types
import unittest

from gen_tests.run import events, observe, paddle_rank, source
from gen_tests.run.job import MODULES, SKIPPED


def main(words: list[str]) -> int:
    """`words` is the job's kind, then its words. Returns the exit status."""
    kind, *words = words
    faulthandler.enable()
    if os.environ.get("WITH_COVERAGE") == "ON":
        _start_coverage()
    if "PADDLE_TRAINER_ID" in os.environ:
        paddle_rank.adapt_once_imported()
    try:
        return _run_modules(words) if kind == MODULES else _run_script(words)
    except SystemExit as leaving:
        if isinstance(leaving.code, int | None):
            return leaving.code or 0
        print(leaving.code, file=sys.stderr)
    except unittest.SkipTest as skip:
        events.record(SKIPPED, os.path.basename(words[0]), str(skip))
        return 0
    except BaseException as error:
        _crash("", error)
    return 1


def _start_coverage() -> None:
    try:
        import coverage
    except ImportError:
        sys.exit("WITH_COVERAGE is on, but coverage is not installed; pip install coverage")
    measurement = coverage.Coverage(branch=True, data_suffix=True)
    measurement.start()
    atexit.register(measurement.save)
    atexit.register(measurement.stop)


def _crash(during: str, error: BaseException) -> None:
    frames = error.__traceback__
    while frames and (
        frames.tb_frame.f_code.co_filename == __file__ or "importlib" in frames.tb_frame.f_code.co_filename
    ):
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    events.record_failure(events.CRASHED, during, text, **observe.failure_details(error))
    print(text, end="", file=sys.stderr)


def _run_script(words: list[str]) -> int:
    sys.argv = words
    sys.path.insert(0, os.path.dirname(words[0]))
    observe.script()
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = words[0]
    with open(words[0], "rb") as file:
        code = compile(file.read(), words[0], "exec", dont_inherit=True)
    exec(code, vars(script))
    return 0


def _run_modules(names: list[str]) -> int:
    sys.path.insert(0, os.getcwd())
    observe.unittest_cases()
    # Once one rank has failed, the ranks are out of step and later cases mean nothing.
    stop_early = int(os.environ.get("PADDLE_TRAINERS_NUM", "1")) > 1
    passed = True
    for name in (name.removesuffix(".py") for name in names):
        if passed or not stop_early:
            sys.argv = [f"{name}.py"]
            passed &= _run_module(name, stop_early)
    events.record(events.FINISHED)
    return 0 if passed else 1


def _run_module(name: str, stop_early: bool) -> bool:
    path = os.path.abspath(f"{name}.py")
    helpers = source.pytest_helpers(source.read(path))
    if helpers is not None:
        return _run_with_pytest(path, helpers, stop_early)
    try:
        module = importlib.import_module(name)
    except unittest.SkipTest as skip:
        events.record(SKIPPED, name, str(skip))
        return True
    except Exception as error:
        _crash(f"the import of {name}", error)
        return False
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    if suite.countTestCases():
        return unittest.TextTestRunner(verbosity=2, failfast=stop_early).run(suite).wasSuccessful()
    if module.__file__ and any(each.startswith("test") and callable(value) for each, value in vars(module).items()):
        return _run_with_pytest(module.__file__, frozenset(), stop_early)
    return _no_tests(name)


def _run_with_pytest(path: str, helpers: frozenset[str], stop_early: bool) -> bool:
    import pytest

    from gen_tests.run.pytest_plugin import Recorder

    # A project's addopts, such as -n, could move the cases out of this process.
    options = [
        "-v",
        "-s",
        "--tb=short",
        "--no-header",
        "-p",
        "no:cacheprovider",
        "-o",
        "addopts=",
        *["-x"] * stop_early,
    ]
    recorder = Recorder(helpers)
    status = pytest.main([path, *options], plugins=[recorder])
    if status == pytest.ExitCode.NO_TESTS_COLLECTED:
        return recorder.skipped_a_module or _no_tests(os.path.basename(path))
    return status == pytest.ExitCode.OK


def _no_tests(name: str) -> bool:
    text = f"no tests were found in {name}; a test is a TestCase method or a function whose name begins with test"
    events.record_failure(events.CRASHED, "", text)
    return False
