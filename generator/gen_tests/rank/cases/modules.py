"""Running a row's modules: every case that pytest or unittest would run."""

from __future__ import annotations

import importlib
import os
import sys
import unittest
from types import ModuleType

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import events, recorder, variables
from gen_tests.rank.cases import contents, importing, observe, parts, progress, pytest_setup, selection
from gen_tests.rank.cases.unittest_observer import case_id


def run(names: list[str]) -> int:
    """Returns the exit status."""
    stop_early = stops_early()
    observe.runners(in_a_rank=True)
    progress.prepare_selection()
    folder, part = importing.folder_of_modules(os.environ), parts.part_in(os.environ)
    importing.offer_siblings(folder, sys.path)
    names = [name.removesuffix(".py") for name in names]
    adapter = adapter_for(os.environ.get(variables.FRAMEWORK, ""))
    with progress.children_unobserved():
        for name in names:
            if not (stop_early and progress.has_failed()):
                sys.argv = [f"{name}.py"]
                with adapter.around_module(name):
                    _run_module(name, importing.find(name, folder, sys.path), stop_early, part)
    progress.check_selection(", ".join(names))
    recorder.record(events.Finished())
    return EXIT_FAILED if progress.has_failed() else EXIT_OK


def stops_early() -> bool:
    """Once one rank has failed, the ranks are out of step and later cases mean nothing."""
    return int(os.environ.get(variables.WORLD_SIZE, "1")) > 1


def _run_module(name: str, path: str | None, stop_early: bool, part: parts.Part | None) -> None:
    setup = pytest_setup.find(path, os.environ) if path else None
    if setup and setup.exists:
        run_with_pytest(name, setup, None, stop_early, part)
        return
    module = _import(name, setup.path if setup else None)
    if module is None:
        return
    if module.__file__:
        setup = setup or pytest_setup.find(module.__file__, os.environ)
        if _needs_pytest(module, setup):
            run_with_pytest(name, setup, module, stop_early, part)
            return
    _run_with_unittest(name, module, stop_early, part)


def _needs_pytest(module: ModuleType, setup: pytest_setup.Setup) -> bool:
    if contents.relies_on_pytest(module):
        return True
    candidates = contents.pytest_candidates(module)
    if not candidates:
        return False
    if not contents.case_classes(module) or not all(map(contents.takes_arguments, candidates)):
        return True
    # In a module that was written for unittest, they may all be helpers, which pytest would take for errors.
    from gen_tests.rank.cases.pytest_runner import ModuleRun

    probe = ModuleRun(setup, module)
    if not probe.collect() or probe.has_plain_cases:
        return True
    if probe.helpers:
        are = "is a helper" if len(probe.helpers) == 1 else "are helpers"
        recorder.note(f"{', '.join(probe.helpers)} {are}, with arguments that no fixture supplies")
    return False


def _import(name: str, path: str | None) -> ModuleType | None:
    try:
        # A dotted name already says which packages the module is in.
        return importing.import_file(path) if path and "." not in name else importlib.import_module(name)
    except (SystemExit, KeyboardInterrupt):
        raise
    except BaseException as error:
        if (reason := observe.skip_reason(error)) is not None:
            progress.skipped(name, reason)
        else:
            progress.crashed_with(f"the import of {name}", error)
    return None


def run_with_pytest(
    name: str, setup: pytest_setup.Setup, module: ModuleType | None, stop_early: bool, part: parts.Part | None = None
) -> None:
    from gen_tests.rank.cases.pytest_runner import ModuleRun

    run = ModuleRun(setup, module, part)
    run.run(stop_early)
    if run.module is None or (stop_early and progress.has_failed()):
        return
    added = unittest.TestSuite(_added_by_load_tests(name, run.module, run.collected))
    has_cases = bool(run.collected or added.countTestCases())
    if part and added.countTestCases():
        parts.keep_own(part, added)
    if added.countTestCases():
        _run_suite(added, stop_early)
    elif not has_cases and not progress.has_failed():
        _no_tests(name)
    elif part and has_cases and not run.in_its_part:
        parts.skip_as_empty(name, part)
    elif run.collected and not run.selected and not selection.wanted:
        progress.skipped(name, "the project's pytest options deselect every case")


def _added_by_load_tests(name: str, module: ModuleType, collected: set[str]) -> list[unittest.TestCase]:
    try:
        return [test for test in contents.added_by_load_tests(module) if case_id(test) not in collected]
    except Exception as error:
        progress.crashed_with(f"load_tests of {name}", error)
        return []


def _run_with_unittest(name: str, module: ModuleType, stop_early: bool, part: parts.Part | None) -> None:
    suite = unittest.defaultTestLoader.loadTestsFromModule(module)
    if suite is None or not suite.countTestCases():
        _no_tests(name)
        return
    if part:
        suite = unittest.TestSuite([suite])  # load_tests may have returned a single case
        parts.keep_own(part, suite)
    if part and not suite.countTestCases():
        parts.skip_as_empty(name, part)
    else:
        _run_suite(suite, stop_early)


def _run_suite(suite: unittest.TestSuite, stop_early: bool) -> None:
    # Inside a plain suite, one of the project's own kind is observed too.
    unittest.TextTestRunner(verbosity=2, failfast=stop_early).run(unittest.TestSuite([suite]))


def _no_tests(name: str) -> None:
    hint = "a test is a TestCase method or a function whose name begins with test"
    progress.crashed("", f"no tests were found in {name}; {hint}")
