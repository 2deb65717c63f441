"""Running one module with pytest, inside this process. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import sys
import unittest
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from gen_tests.buildtree import paths
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.protocol import variables
from gen_tests.rank.cases import contents, importing, parts, progress
from gen_tests.rank.cases.pytest_observer import case_id
from gen_tests.rank.cases.pytest_setup import Setup

Wrapper = Generator[None, Any, None]

_FINE = (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
_OPTIONS = (
    *("-v", "-s", "--tb=short", "--no-header"),
    # The module, or a warm parent, may have imported a plugin's package first.
    *("-W", "ignore:Module already imported so cannot be rewritten"),
)


class ModuleRun:
    """A plugin for one run. `module` is given if it has been imported, and is set if pytest imports it."""

    def __init__(self, setup: Setup, module: ModuleType | None = None, part: parts.Part | None = None) -> None:
        self.module = module
        self.collected: set[str] = set()  # also the cases that were then deselected
        self.in_its_part = 0
        self.selected = 0
        self.has_plain_cases = False  # those that unittest would not run
        self.helpers: list[str] = []  # functions named test_*, with arguments none of which a fixture supplies
        self._setup, self._part = setup, part
        # Relative, since pytest would take a bracket in a folder's name for a parameter.
        self._argument = os.path.relpath(setup.path)
        self._was_imported = module is not None

    def run(self, stop_early: bool) -> None:
        status = self._main(["-x"] if stop_early else [])
        if status not in _FINE and not progress.has_failed():
            cause = status.name.lower().replace("_", " ") if isinstance(status, pytest.ExitCode) else "see its output"
            if status == pytest.ExitCode.TESTS_FAILED:
                cause = "no case failed, but a plugin failed the run, as pytest-cov does below --cov-fail-under"
            progress.crashed("", f"pytest ended with status {int(status)}: {cause}")

    def collect(self) -> bool:
        """Says and records nothing. False if it failed."""
        with progress.runner(), contextlib.redirect_stdout(io.StringIO()):
            return self._main(["--collect-only"]) in _FINE

    def _main(self, options: list[str]) -> int:
        if self._setup.exists and self._setup.root not in sys.path:
            sys.path.append(self._setup.root)  # as `python -m pytest` would there, for a project's own plugins
        cache = paths.pytest_cache(os.environ.get(variables.FOLDER) or os.getcwd(), os.getpid())
        try:
            arguments = [self._argument, *self._setup.options(), *_OPTIONS, "-o", f"cache_dir={cache}", *options]
            return pytest.main(arguments, plugins=[self])
        finally:
            shutil.rmtree(cache, ignore_errors=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Wrapper:
        if (raised := (yield).excinfo) and not progress.has_runner():
            progress.crashed_with("pytest's start", raised[1].__cause__ or raised[1])

    def pytest_configure(self, config: pytest.Config) -> None:
        config.args = [self._argument]  # addopts may name more

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if str(module_path) != self._setup.path:
            return None
        has_odd_package = not all(Path(each).name.isidentifier() for each in importing.packages_of(self._setup.path))
        if not self._was_imported and not has_odd_package:
            return None
        collector = _OwnImport.from_parent(parent, path=module_path)
        collector.imported = self.module
        return collector

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        report = (yield).get_result()
        if report.passed and isinstance(collector, pytest.Module) and str(collector.path) == self._setup.path:
            self.module = collector.obj

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        items[:] = [item for item in items if not self._is_of_a_mixin(item)]
        others = [item for item in items if not _is_of_a_test_case(item)]
        self.helpers = [item.name for item in others if _is_helper(item)]
        self.has_plain_cases = len(others) > len(self.helpers)
        self.collected = {case_id(item.nodeid) for item in items}
        if not self._part or not items:
            yield
            return
        # Divided before any are deselected, so that a case is in the same part whatever is selected.
        is_own = dict(zip(items, parts.belong_to(self._part, _units_of(items)), strict=True))
        self.in_its_part = sum(is_own.values())
        yield
        items[:] = [item for item in items if is_own.get(item, self._part.number == 1)]  # a plugin may add some

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.selected = len(session.items)

    def _is_of_a_mixin(self, item: pytest.Item) -> bool:
        """A project that is set up for pytest has had to mark its mixins."""
        kind = getattr(item, "cls", None)
        return not self._setup.exists and bool(kind and self.module and contents.is_mixin(kind, self.module))


class _OwnImport(pytest.Module):
    imported: ModuleType | None = None

    def _getobj(self) -> ModuleType:
        if self.imported is None:
            self.imported = importing.import_file(str(self.path))
        else:
            with or_stand_down("pytest's messages for assertions"):
                from gen_tests.rank.cases.assertions import explain_assertions

                explain_assertions(self.imported, self.config)
        self.config.pluginmanager.consider_module(self.imported)
        return self.imported


def _is_of_a_test_case(item: pytest.Item) -> bool:
    return issubclass(getattr(item, "cls", None) or object, unittest.TestCase)


def _units_of(items: list[pytest.Item]) -> list[str]:
    """A function's cases are told apart by their parameters, since ids such as x0 and x1 follow a set's order."""
    functions = [parts.unit_of(case_id(item.nodeid)) for item in items]
    parameters = [sorted(item.callspec.params.items()) if hasattr(item, "callspec") else [] for item in items]
    whole = {function for function, own in zip(functions, parameters, strict=True) if not parts.is_plain(own)}
    return [
        _class_with_set_up(item) or (function if function in whole or not own else f"{function}{own}")
        for item, function, own in zip(items, functions, parameters, strict=True)
    ]


def _class_with_set_up(item: pytest.Item) -> str:
    classes = [node for node in item.listchain() if isinstance(node, pytest.Class)]
    has_set_up = any(parts.has_class_set_up(node.obj) for node in classes)
    return classes[0].name if classes and (has_set_up or _has_class_fixture(item)) else ""


def _has_class_fixture(item: pytest.Item) -> bool:
    with or_stand_down("dividing pytest's classes into parts"):
        fixtures = item._fixtureinfo.name2fixturedefs.items() if isinstance(item, pytest.Function) else ()
        # pytest gives every TestCase one, which calls setUpClass.
        return any(each[-1].scope == "class" for name, each in fixtures if each and not name.startswith("_unittest_"))
    return True


def _is_helper(item: pytest.Item) -> bool:
    if not isinstance(item, pytest.Function) or hasattr(item, "callspec"):
        return False
    with or_stand_down("telling helpers from pytest's cases"):
        wanted, fixtures = item._fixtureinfo.argnames, item._fixtureinfo.name2fixturedefs
        return bool(wanted) and not any(name == "request" or fixtures.get(name) for name in wanted)
    return False
