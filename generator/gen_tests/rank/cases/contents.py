"""What an imported module holds. Whatever only pytest could judge is left to pytest."""

from __future__ import annotations

import sys
import unittest
from types import FunctionType, ModuleType
from typing import TypeGuard

from gen_tests.rank.cases.unittest_observer import cases_in, instantiated

_MODULE_HOOKS = ("setup_module", "teardown_module", "pytest_plugins", "pytest_generate_tests", "pytestmark")
_CLASS_HOOKS = ("setup_class", "teardown_class", "setup_method", "teardown_method", "pytestmark")


def case_classes(module: ModuleType) -> list[type]:
    return [each for each in vars(module).values() if _is_class(each) and issubclass(each, unittest.TestCase)]


def relies_on_pytest(module: ModuleType) -> bool:
    """Whether its unittest cases could go differently under pytest."""
    return (
        "pytest" in sys.modules
        or any(name in vars(module) for name in _MODULE_HOOKS)
        or any(hasattr(kind, name) for kind in case_classes(module) for name in _CLASS_HOOKS)
    )


def pytest_candidates(module: ModuleType) -> list[object]:
    """The functions and classes that pytest might take for tests, and unittest would not."""
    return [value for name, value in list(vars(module).items()) if _is_candidate(name, value, module)]


def _is_candidate(name: str, value: object, module: ModuleType) -> bool:
    if not _is_class(value):
        return name.startswith("test") and callable(value)
    if not name.startswith("Test") or issubclass(value, unittest.TestCase) or is_mixin(value, module):
        return False
    return any(member.startswith(("test", "Test")) for member in dir(value))


def takes_arguments(candidate: object) -> bool:
    return isinstance(candidate, FunctionType) and candidate.__code__.co_argcount > 0


def is_mixin(kind: type, module: ModuleType) -> bool:
    """A plain class that lends its tests to a TestCase, and could not run them alone."""
    is_lent = any(issubclass(each, kind) for each in case_classes(module))
    return is_lent and not issubclass(kind, unittest.TestCase)


def has_instance(kinds: list[type]) -> bool:
    return not instantiated.isdisjoint(kinds)


def added_by_load_tests(module: ModuleType) -> list[unittest.TestCase]:
    """pytest ignores a module's load_tests, but has run the cases that it is given."""
    if "load_tests" not in vars(module):
        return []
    loader = unittest.TestLoader()
    given = unittest.TestSuite(loader.loadTestsFromTestCase(kind) for kind in case_classes(module))
    known = {test.id() for test in cases_in(given)}
    return [test for test in cases_in(module.load_tests(loader, given, None)) if test.id() not in known]


def _is_class(value: object) -> TypeGuard[type]:
    """isinstance() would ask a lazy proxy for its __class__, and so set it off."""
    return issubclass(type(value), type)
