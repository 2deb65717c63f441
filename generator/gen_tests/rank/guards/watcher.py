"""Watching a case until its first work, as a profile function: coverage and debuggers use the trace function."""

from __future__ import annotations

import ast
import functools
import inspect
import itertools
import os
import re
import sys
from types import FrameType
from typing import Any

from gen_tests.protocol import recorder
from gen_tests.rank.guards.questions import definition_of, topic_of
from gen_tests.rank.guards.route import Route, is_work

_MOST_CALLS = 50_000  # what takes more is no plain set-up
_NO_SET_UP = ("assert", "raises", "warns", "set_eval_frame")  # the last is a compiler's, which would compile us
_AMONG_TESTS = r"(.*[/_])?(tests?|conftest)(_\w+)?(/\w+)?\.py"  # by the file's name, or its folder's
_get_profile, _set_profile = sys.getprofile, sys.setprofile


class Watcher:
    """A context manager around the call of `case`. Afterwards `guard` is a place, if the case checked nothing."""

    def __init__(self, case: Any) -> None:
        self.guard, self._calls_left = "", _MOST_CALLS
        self._outer, self._inner = (getattr(each, "__code__", None) for each in (case, inspect.unwrap(case)))
        self._stack: list[tuple[FrameType, ast.FunctionDef, dict[ast.stmt, str]]] = []

    def __enter__(self) -> None:
        if self._inner and _get_profile() is None:
            _set_profile(self._on_event)

    def __exit__(self, *exception: object) -> None:
        if _get_profile() == self._on_event:
            _set_profile(None)
        else:
            self.guard = ""

    def _on_event(self, frame: FrameType, event: str, native: object) -> None:
        try:
            is_over = self._is_work(frame, native) if event.endswith("call") else self._has_worked(frame, event)
        except Exception as error:  # which would be raised in the case
            recorder.note(f"a case could not be watched for guards: {error!r}")
            is_over = True
        if is_over:
            _set_profile(None)
            self._stack.clear()  # or the frames would keep their variables alive

    def _is_work(self, frame: FrameType, native: object) -> bool:
        caller, name = (frame, getattr(native, "__name__", "")) if native else (frame.f_back, frame.f_code.co_name)
        helper = None if native or not self._is_the_tests_own(frame) else definition_of(frame.f_code)
        here = _statement_at(self._stack[-1][1], self._stack[-1][0].f_lineno) if self._stack else None
        self._calls_left -= not isinstance(here, ast.Import | ast.ImportFrom)
        if here and (caller is not self._stack[-1][0] or not is_work(here)):
            return self._calls_left < 0 or name.startswith(_NO_SET_UP) or _asserts(helper)
        if helper and (isinstance(here, ast.Expr | ast.Return) or frame.f_code in (self._outer, self._inner)):
            self._stack.append((frame, helper, {}))
            straight = itertools.takewhile(lambda each: not hasattr(each, "body"), helper.body)
            return any(map(_asserts, straight))  # most cases are let go at once
        return self._calls_left < 0 or (here is not None and "posixpath" not in frame.f_code.co_filename)

    def _has_worked(self, frame: FrameType, event: str) -> bool:
        if event != "return" or not self._stack or frame is not self._stack[-1][0]:
            return False
        (_, function, idle), code = self._stack.pop(), frame.f_code
        topic = functools.partial(topic_of, code=code, names=frame.f_globals | {"self": frame.f_locals.get("self")})
        route = Route(code.co_filename.rpartition(os.sep)[2], topic, idle, frame.f_lineno)
        route.follow(function.body, [])
        self.guard = route.guard
        for caller, its_function, its_idle in self._stack[-1:]:
            its_idle[_statement_at(its_function, caller.f_lineno)] = route.guard
        return route.may_have_worked

    def _is_the_tests_own(self, frame: FrameType) -> bool:
        """Only that is entered: when the code under test returns early, the case has tested that."""
        path, own = frame.f_code.co_filename, self._inner.co_filename if self._inner else ""
        is_a_method = hasattr(type(frame.f_locals.get("self")), "failureException") and "unittest" not in path
        is_beside = path.rpartition(os.sep)[0] == own.rpartition(os.sep)[0] and _asserts(definition_of(frame.f_code))
        return path == own or is_a_method or is_beside or bool(re.fullmatch(_AMONG_TESTS, path))


@functools.cache
def _statement_at(function: ast.FunctionDef, line: int) -> ast.stmt:
    """The innermost that begins on this line, or last before it."""
    begun = [node for node in ast.walk(function) if isinstance(node, ast.stmt) and node.lineno <= line]
    return max(begun, key=lambda node: (node.lineno, node.col_offset), default=function)


@functools.cache
def _asserts(node: ast.AST | None) -> bool:
    nodes = ast.walk(node) if node else ()
    return any(isinstance(each, ast.Assert) or getattr(each, "attr", "").startswith("assert") for each in nodes)
