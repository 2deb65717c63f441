"""Following a file that runs as a script, to find out whether it defines cases that nothing runs."""

from __future__ import annotations

import os
import sys
import warnings
from collections.abc import Iterator
from types import CodeType, FrameType, FunctionType, ModuleType

from gen_tests.rank.cases import progress, selection

_IS_FUNCTION = 0x1  # CO_OPTIMIZED, which the code of a class's body lacks


def compile_file(path: str) -> CodeType:
    with open(path, "rb") as file:
        return compile(file.read(), path, "exec", dont_inherit=True)


def compiled_if_possible(path: str) -> CodeType | None:
    """For a file that Python compiles too, and so says what is wrong with."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return compile_file(path)
    except (OSError, SyntaxError, ValueError):
        return None


class MainModule:
    """Make it before `code` runs."""

    def __init__(self, code: CodeType, module: ModuleType) -> None:
        self.module = module
        self.path = os.path.abspath(code.co_filename)
        self.name = os.path.basename(self.path)
        self._calls_its_tests = False
        self._announced = list(_announced_in(code))
        has_function = any(name.startswith("test") for name in self._announced)
        may_have_plain_class = bool(self._announced) and "unittest" not in code.co_names
        self._may_call_a_test = has_function or may_have_plain_class or "pytest" in code.co_names

    def listen_for_calls(self) -> None:
        """To hear a script call its own tests. This slows every call, and unittest's cases are seen without it."""
        if self._may_call_a_test and sys.getprofile() is None:
            sys.setprofile(self._on_event)

    def _on_event(self, frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            if self._is_use_of_a_test(frame):
                self._calls_its_tests = True
                sys.setprofile(None)
            elif frame.f_code is progress.has_runner.__code__:
                sys.setprofile(None)

    def _is_use_of_a_test(self, frame: FrameType) -> bool:
        """Its call, or its being handed on, as to a child process. A decorator gets it before it has its name."""
        namespace = vars(self.module)
        if frame.f_globals is namespace:
            return frame.f_code.co_name.startswith("test")
        if not frame.f_back or frame.f_back.f_globals is not namespace:
            return False
        functions = [each for each in frame.f_locals.values() if type(each) is FunctionType]
        return any(each.__name__.startswith("test") and namespace.get(each.__name__) is each for each in functions)

    def has_run_nothing(self) -> bool:
        """Once the script has ended."""
        if sys.getprofile() == self._on_event:
            sys.setprofile(None)
        if progress.has_planned() or progress.has_failed() or self._calls_its_tests:
            return False
        from gen_tests.rank.cases import contents

        return not contents.has_instance(self._case_classes())  # as in `TestModel().test_loss()`

    def has_pytest_cases(self) -> bool:
        from gen_tests.rank.cases import contents, pytest_setup

        if not any(map(self._is_own, contents.pytest_candidates(self.module))):
            return False
        from gen_tests.rank.cases.pytest_runner import ModuleRun

        probe = ModuleRun(pytest_setup.find(self.path, os.environ), self.module)
        return not probe.collect() or probe.has_plain_cases or ("pytest" in vars(self.module) and bool(probe.helpers))

    def report(self) -> None:
        """Once the script has ended. A runner says for itself if it has found nothing."""
        if progress.has_planned():
            return
        if selection.wanted:
            progress.unrun(selection.wanted.nothing_in(self.name))
        else:
            progress.unrun(self._complaint() if self.has_run_nothing() else "")

    def report_early_exit(self) -> None:
        """Before the script runs: what stands if it leaves without a word, as os._exit() does."""
        if selection.wanted:
            progress.unrun(selection.wanted.nothing_in(self.name))
        else:
            progress.unrun(f"{self.name} left before it ran its tests" if self._announced else "")

    def _complaint(self) -> str:
        import unittest

        if any(name not in vars(self.module) for name in self._announced):
            return f"{self.name} ended before it had defined its tests"
        if any(map(unittest.defaultTestLoader.getTestCaseNames, self._case_classes())) or self.has_pytest_cases():
            return f"{self.name} defines tests, but none ran; does it end with unittest.main()?"
        return ""

    def _case_classes(self) -> list[type]:
        from gen_tests.rank.cases import contents

        return list(filter(self._is_own, contents.case_classes(self.module)))

    def _is_own(self, value: object) -> bool:
        return getattr(value, "__module__", None) == self.module.__name__


def _announced_in(module: CodeType) -> Iterator[str]:
    """The names that the compiled file would give to tests, were it to get that far."""
    for code in _codes_in(module):
        if code.co_flags & _IS_FUNCTION:
            is_test = code.co_name.startswith("test") and not code.co_argcount
        else:
            has_test = any(method.co_name.startswith("test") for method in _codes_in(code))
            is_test = has_test and (code.co_name.startswith("Test") or "TestCase" in module.co_names)
        if is_test:
            yield code.co_name


def _codes_in(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]
