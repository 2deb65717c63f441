"""Making this process report its cases, whichever runner it comes to use."""

from __future__ import annotations

import sys

from gen_tests.base.after_import import once_imported
from gen_tests.rank.cases import background, selection


def runners(in_a_rank: bool) -> None:
    """A launcher may spread its cases over processes, but a rank's must run in the rank."""
    selection.read()
    background.watch()
    once_imported("unittest", _observe_unittest)
    once_imported("pytest", lambda: _observe_pytest(in_a_rank))


def skip_reason(error: BaseException) -> str | None:
    """The reason, if this is unittest's or pytest's way to skip a whole module."""
    if "unittest" in sys.modules and isinstance(error, sys.modules["unittest"].SkipTest):
        return str(error)
    if "pytest" in sys.modules and isinstance(error, sys.modules["pytest"].skip.Exception):
        return str(error.msg)
    return None


def _observe_unittest() -> None:
    from gen_tests.rank.cases import unittest_observer

    unittest_observer.install()


def _observe_pytest(in_a_rank: bool) -> None:
    from gen_tests.rank.cases import pytest_observer

    pytest_observer.install(in_a_rank)
