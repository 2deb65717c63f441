"""Giving pytest's assertion messages to a module that was imported before pytest was, without running it again."""

from __future__ import annotations

import ast
import builtins
import gc
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import pytest
from _pytest.assertion import rewrite


def explain_assertions(module: ModuleType, config: pytest.Config) -> None:
    path = getattr(module, "__file__", None)
    if not path or config.getoption("assertmode") != "rewrite":
        return
    with open(path, "rb") as file:
        source = file.read()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the import has already given them
        tree = ast.parse(source, path)
        plain = _codes_in(compile(tree, path, "exec", dont_inherit=True))
        originals = {_place(code): code for code in plain}
        rewrite.rewrite_asserts(tree, source, path, config)
        rewritten = {_place(code): code for code in _codes_in(compile(tree, path, "exec", dont_inherit=True))}
    namespace = vars(module)
    # The names under which rewritten code expects these.
    namespace.update({"@py_builtins": builtins, "@pytest_ar": rewrite})
    for function in gc.get_referrers(namespace):
        if type(function) is FunctionType:
            place = _place(function.__code__)
            if originals.get(place) == function.__code__ and place in rewritten:
                function.__code__ = rewritten[place]


def _codes_in(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType) and constant.co_name.isidentifier():
            yield constant
            yield from _codes_in(constant)


def _place(code: CodeType) -> tuple[str, int, tuple[str, ...]]:
    return code.co_name, code.co_firstlineno, code.co_freevars
