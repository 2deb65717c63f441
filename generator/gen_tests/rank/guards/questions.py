"""Whether a condition asks about the machine or the build, or about what the case has computed."""

from __future__ import annotations

import ast
import enum
import functools
import inspect
import io
import re
import warnings
from types import CodeType, FunctionType
from typing import Any

from gen_tests.frameworks.registry import adapters_with
from gen_tests.protocol import current, variables

_QUERIES = r"environ\.get|getenv|find_spec|which|cpu_count|platform\.\w+"
_CONVERSIONS = r"len|int|bool|str|float|range|(get|has)attr|Version|.*\.(lower|upper|strip|split|\w+swith|parse)"
_open, _parse = io.open_code, ast.parse  # a test may mock them


class Topic(enum.IntEnum):  # an expression's is the highest among its parts
    CONSTANT = enum.auto()
    FLAG = enum.auto()  # a module's
    PARAMETER = enum.auto()  # which the case may have computed
    QUERY = enum.auto()  # of devices or of the environment, or an import
    COMPUTED = enum.auto()


@functools.cache
def _nodes_in(path: str) -> list[ast.AST]:
    try:
        with _open(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the import has already given them
            return [node for node in ast.walk(_parse(file.read())) if isinstance(node, ast.stmt)]
    except (OSError, SyntaxError, ValueError, RecursionError):
        return []


@functools.cache
def _functions_in(path: str) -> dict[int, ast.FunctionDef]:
    functions = (node for node in _nodes_in(path) if isinstance(node, ast.FunctionDef))
    return {(each.decorator_list[0] if each.decorator_list else each).lineno: each for each in functions}


def definition_of(code: CodeType) -> ast.FunctionDef | None:
    return _functions_in(code.co_filename).get(code.co_firstlineno) if code.co_name.isidentifier() else None


def topic_of(node: ast.AST, code: CodeType, names: dict[str, Any], depth: int = 0) -> Topic:
    """Of an expression in the function `code`. `names` has the values of its globals, and of `self`."""
    name, parts = ast.unparse(node.func if isinstance(node, ast.Call) else node), list(ast.iter_child_nodes(node))
    root, *attributes = name.split(".")
    value = functools.reduce(
        lambda owner, each: inspect.getattr_static(owner, each, ""), attributes, names.get(root, "")
    )
    is_local, own = root in code.co_varnames, list(ast.walk(definition_of(code) or node))
    adapters = adapters_with(current.env_at_start.get(variables.FRAMEWORK, ""))
    queries = "|".join([_QUERIES, *(adapter.device_queries for adapter in adapters)])
    if depth > 12:  # such as a name that is defined by itself
        return Topic.COMPUTED
    if isinstance(node, ast.Import | ast.ImportFrom):
        return Topic.QUERY
    if isinstance(node, ast.Call):
        if re.fullmatch(rf"([\w.]+\.)?({queries})", name):
            return Topic.QUERY
        if re.fullmatch(_CONVERSIONS, name):
            parts = [*node.args, *ast.iter_child_nodes(node.func)]
        elif isinstance(value, FunctionType) and (helper := definition_of(value.__code__)):
            code, names = value.__code__, names | value.__globals__
            decisive = (ast.Return, ast.If, ast.Import, ast.ImportFrom)
            parts = [getattr(each, "test", each) for each in ast.walk(helper) if isinstance(each, decisive)] + node.args
        else:
            return Topic.COMPUTED
    elif isinstance(node, ast.Name | ast.Attribute) and root.isidentifier():
        parts = _sources(name, own) or _sources(root, own)
        if not parts and (root == "self" or not is_local):
            parts = [each for each in _sources(name, _nodes_in(code.co_filename)) if isinstance(each, ast.expr)]
            if not is_local and (not parts or isinstance(value, bool | None)):
                is_of_a_module = not attributes or inspect.ismodule(names.get(root))
                return Topic.FLAG if is_of_a_module and not callable(value) else Topic.PARAMETER
        if not parts:
            return Topic.PARAMETER
    return max((topic_of(part, code, names, depth + 1) for part in parts), default=Topic.CONSTANT)


def _sources(name: str, nodes: list[ast.AST]) -> list[ast.AST]:
    """The values that these statements give the name, and their imports of it."""
    found: list[ast.AST] = []
    for node in nodes:
        if isinstance(node, ast.Import | ast.ImportFrom):
            found += [node for alias in node.names if name == (alias.asname or alias.name.partition(".")[0])]
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr | ast.For):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            if name in (ast.unparse(each) for target in targets for each in getattr(target, "elts", [target])):
                found.append(node.iter if isinstance(node, ast.For) else node.value or node)
    return found
