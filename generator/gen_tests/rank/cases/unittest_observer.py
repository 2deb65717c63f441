"""Following any unittest runner: ours, unittest.main(), or a project's own."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import unittest
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gen_tests.protocol import current, recorder
from gen_tests.rank.cases import background, body, lacks, progress, selection

# unittest leaves this file's frames out of tracebacks.
__unittest = True

_HEARD = (
    *("startTest", "stopTest", "addSuccess", "addExpectedFailure", "addSkip"),
    *("addUnexpectedSuccess", "addFailure", "addError", "addSubTest"),
)
_WITH_AN_ERROR = ("addFailure", "addError", "addExpectedFailure", "addSubTest")

instantiated: set[type] = set()


def install() -> None:
    case: Any = unittest.TestCase
    suite: Any = unittest.TestSuite
    if hasattr(case.run, "is_observed"):
        return
    suite.run, case.run = _observing(suite.run), _observing(case.run)
    call_test_method, initialise = case._callTestMethod, case.__init__

    def observed_call(test: unittest.TestCase, method: Callable[..., object]) -> object:
        return call_test_method(test, body.observed(method) if recorder.current_case() else method)

    @functools.wraps(initialise)
    def noted_init(test: unittest.TestCase, *arguments: object, **keywords: object) -> None:
        instantiated.add(type(test))
        initialise(test, *arguments, **keywords)

    case._callTestMethod, case.__init__ = observed_call, noted_init


def _observing(run: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(run)
    def observed_run(test: Any, result: Any = None, *arguments: object, **keywords: object) -> object:
        if progress.has_runner():
            return run(test, result, *arguments, **keywords)
        if result is None:
            result = test.defaultTestResult()
        progress.prepare_selection()
        if selection.wanted and not keep_in(test, _is_selected):
            return result
        with progress.runner(), progress.children_unobserved(), _Listener(test).attached_to(result):
            returned = run(test, result, *arguments, **keywords)
        if not getattr(result, "shouldStop", False):
            progress.close_plan("a run() method returned without starting it")  # as an abstract base class's does
        return returned

    observed_run.is_observed = True  # type: ignore[attr-defined]
    return observed_run


def cases_in(test: Any) -> Iterator[unittest.TestCase]:
    if isinstance(test, unittest.BaseTestSuite):
        for each in test:
            yield from cases_in(each)
    elif hasattr(test, "id"):
        yield test


def case_id(test: unittest.TestCase) -> str:
    """module.Class.test, without the packages above the module."""
    name = test.id()
    module = getattr(test, "_dt_test", None) and test._dt_test.globs.get("__name__")  # type: ignore[attr-defined]
    module = module or type(test).__module__
    if not name.startswith(f"{module}.") and name != module:
        return name
    return (_main_name() if module == "__main__" else module.rpartition(".")[2]) + name[len(module) :]


def _main_name() -> str:
    path: str = getattr(sys.modules["__main__"], "__file__", None) or "main"
    return path.rpartition(os.sep)[2].removesuffix(".py")


def keep_in(test: Any, is_wanted: Callable[[unittest.TestCase], bool]) -> bool:
    """Takes the other cases out of a suite. False for a single case that is not wanted."""
    if isinstance(test, unittest.BaseTestSuite):
        test._tests[:] = [each for each in test._tests if keep_in(each, is_wanted)]
        return True
    # The loader stands in for a module that it could not import, whose cases are unknown.
    return not hasattr(test, "id") or type(test).__module__ == "unittest.loader" or is_wanted(test)


def _is_selected(test: unittest.TestCase) -> bool:
    module, _, rest = case_id(test).partition(".")
    # pytest names a case after the file in which it found it, which may have imported its class.
    modules = [module]
    if sys.argv and sys.argv[0].endswith(".py") and not sys.argv[0].endswith("__main__.py"):
        modules.append(os.path.basename(sys.argv[0]).removesuffix(".py"))
    names = [*(f"{each}.py" for each in modules), *rest.split(".")]
    return selection.wanted.has_id(*(f"{each}.{rest}" for each in modules)) and selection.wanted.matches(names)


class _Waiting(NamedTuple):
    case: str
    fixtures: tuple[str, str]  # what unittest calls its class's and its module's set-up


class _Listener:
    """Its methods in camel case hear those of one TestResult. A suite that a case runs has another."""

    def __init__(self, test: Any) -> None:
        self._waiting = {}
        for each in cases_in(test):
            kind = type(each)
            fixtures = (f"setUpClass ({kind.__module__}.{kind.__qualname__})", f"setUpModule ({kind.__module__})")
            self._waiting[id(each)] = _Waiting(case_id(each), fixtures)
        self._running: dict[int, str] = {}
        self._has_passed_subtest = False
        self._result: Any = None

    @contextlib.contextmanager
    def attached_to(self, result: Any) -> Iterator[None]:
        """To the object, not its class: a runner's own result need not call TestResult's methods."""
        self._result = result
        progress.plan(waiting.case for waiting in self._waiting.values())
        own = dict(vars(result))
        names = [name for name in _HEARD if hasattr(result, name)]
        for name in names:
            setattr(result, name, _both(getattr(self, name), getattr(result, name)))
        for name in _WITH_AN_ERROR if lacks.is_possible() and "addSkip" in names else ():
            if name in names:
                setattr(result, name, _skipping_lacks(getattr(result, name), result))
        try:
            yield
        finally:
            for name in names:
                if name in own:
                    setattr(result, name, own[name])
                else:
                    vars(result).pop(name, None)

    def startTest(self, test: unittest.TestCase) -> None:
        waiting = self._waiting.pop(id(test), None)
        case = self._running[id(test)] = waiting.case if waiting else case_id(test)
        self._has_passed_subtest = False
        background.watch_threads()
        progress.start(case)
        current.body = case

    def stopTest(self, test: unittest.TestCase) -> None:
        if case := self._running.pop(id(test), ""):
            if self._has_passed_subtest:  # if a later one skips, unittest reports no success for the case
                progress.passed(case)
            progress.end(case)
        # The runner itself does not hear of a failure in a thread.
        if progress.has_failed() and getattr(self._result, "failfast", False):
            self._result.stop()

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._has_passed_subtest = False
        for case in self._cases_meant_by(test):
            progress.passed(case)

    def addExpectedFailure(self, test: unittest.TestCase, *details: object) -> None:
        for case in self._cases_meant_by(test):
            progress.passed(case, is_plain=False)

    def addSkip(self, test: unittest.TestCase, reason: object = "") -> None:
        for case in self._cases_meant_by(test):
            progress.skipped(case, str(reason))

    def addUnexpectedSuccess(self, test: unittest.TestCase, *details: object) -> None:
        for case in self._cases_meant_by(test):
            progress.failed(case, "passed, but is marked as an expected failure")

    def addError(self, test: unittest.TestCase, error: Any) -> None:
        text = _text_of(test, error)
        for case in self._cases_meant_by(test):
            progress.failed(case, text, error[1] if isinstance(error, tuple) else None)
            text = f"did not run, because {test} failed"

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, error: Any) -> None:
        for case in self._cases_meant_by(test):
            if error is not None:
                progress.failed(case, f"{subtest}\n{_text_of(test, error)}", error[1])
            else:
                self._has_passed_subtest = True

    def _cases_meant_by(self, test: unittest.TestCase) -> Iterator[str]:
        """The running case, or else those that a class's or a module's set-up has kept from starting."""
        parent = getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test
        if case := self._running.get(id(parent)):
            yield case
            return
        name = test.id()
        keys = [key for key, waiting in self._waiting.items() if key == id(test) or name in waiting.fixtures]
        for case in [self._waiting.pop(key).case for key in keys] or [case_id(test)]:
            progress.start(case)
            yield case
            progress.end(case)


def _both(listener: Callable[..., None], method: Callable[..., object]) -> Callable[..., object]:
    def call(*arguments: object, **keywords: object) -> object:
        returned = method(*arguments, **keywords)
        listener(*arguments, *keywords.values())
        return returned

    return call


def _skipping_lacks(method: Callable[..., object], result: Any) -> Callable[..., object]:
    def call(*arguments: Any, **keywords: Any) -> object:
        *_, test, error = *arguments, *keywords.values()
        if error and (reason := lacks.reason_to_skip(_text_of(test, error))):
            return result.addSkip(test, reason)
        return method(*arguments, **keywords)

    return call


def _text_of(test: unittest.TestCase, error: Any) -> str:
    if not isinstance(error, tuple):
        return str(error)
    scratch = unittest.TestResult()
    scratch.addError(test, error)
    return scratch.errors[0][1]
