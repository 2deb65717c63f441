"""Which code is a case's own. When the code under test returns early, the case has tested that."""

from __future__ import annotations

import ast
import inspect
import os
from re import fullmatch  # a test may mock it
from types import CodeType
from typing import Any

from gen_tests.rank.guards import questions, source
from gen_tests.rank.guards.route import call_in

_AMONG_TESTS = r"(.*[/_])?(tests?|conftest)(_\w+)?(/\w+)?\.py"  # by the file's name, or its folder's


def is_among_tests(path: str) -> bool:
    return fullmatch(_AMONG_TESTS, path) is not None


class OwnCode:
    def __init__(self, case: Any) -> None:
        self._functions = [case, inspect.unwrap(case)]
        self.outer, self.inner = (getattr(each, "__code__", None) for each in self._functions)
        self.instance = getattr(case, "__self__", None)
        self._bases = {each.__module__ for each in type(self.instance).__mro__ if "unittest" not in each.__module__}

    def definition_of(self, code: CodeType, names: dict[str, Any]) -> ast.FunctionDef | None:
        """None unless it is the case or one of its helpers. `names` are its globals."""
        path, own = code.co_filename, self.inner.co_filename if self.inner else ""
        is_inherited = names.get("__name__") in self._bases and code is not self.outer  # that is a library's decorator
        if path == own or is_inherited or is_among_tests(path):
            return source.definition_of(code)
        function = source.definition_of(code) if path.rpartition(os.sep)[0] == own.rpartition(os.sep)[0] else None
        return function if function and _asserts(function) else None

    def shows_a_guard(self) -> bool:
        """In the text of the case, or of a helper that it calls by name."""
        functions = [each for each in self._functions if hasattr(each, "__code__")]
        for function in functions:
            code, names = function.__code__, function.__globals__ | {"self": self.instance}
            if definition := self.definition_of(code, names):
                file = source.file_at(code.co_filename)
                for statement in (each for each in file.statements if definition in file.around[each]):
                    condition, call = source.condition_of(statement), call_in(statement)
                    topic = condition and questions.topic_of(questions.Part(condition, statement, file, names), set())
                    if topic in (questions.Topic.FLAG, questions.Topic.QUERY):
                        return True
                    if call and (helper := questions.function_named(call.func, names)) and helper not in functions:
                        functions.append(helper)
        return False


def _asserts(function: ast.FunctionDef) -> bool:
    nodes = source.walk(function)
    return any(isinstance(each, ast.Assert) or getattr(each, "attr", "").startswith("assert") for each in nodes)
