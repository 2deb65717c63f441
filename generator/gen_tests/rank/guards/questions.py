"""Whether a condition asks about the machine or the build, or about what the case has computed."""

from __future__ import annotations

import ast
import collections
import enum
import functools
import inspect
import io
import re
import sys
import warnings
from types import CodeType, FunctionType
from typing import Any

from gen_tests.frameworks.registry import adapters_with
from gen_tests.protocol import current, variables

_QUERIES = r"environ\.get|getenv|find_spec|which|cpu_count|platform\.\w+"
_CONVERSIONS = (
    r"len|int|bool|str|float|range|min|max|any|all|(get|has)attr|Version"
    r"|.*\.(lower|upper|strip|split|\w+swith|parse|device)"
)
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


def topic_of(node: ast.AST, code: CodeType, names: dict[str, Any], seen: set[ast.AST] | None = None) -> Topic:
    """Of an expression in the function `code`. `names` has the values of its globals, and of `self`."""
    seen = set() if seen is None else seen
    if node in seen:  # a name may be defined by itself
        return Topic.CONSTANT
    seen.add(node)
    if isinstance(node, ast.Import | ast.ImportFrom):
        return Topic.QUERY
    topic, parts = Topic.CONSTANT, list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Call | ast.Name | ast.Attribute):
        name = ast.unparse(node.func if isinstance(node, ast.Call) else node)
        root, *attributes = name.split(".")
        value = functools.reduce(lambda of, each: inspect.getattr_static(of, each, ""), attributes, names.get(root, ""))
        function = _function_in(value)
        helper = definition_of(function.__code__) if function else None
        if isinstance(node, ast.Call) and _is_a_query(node, function):
            topic, parts = Topic.QUERY, [node.func] if root in code.co_varnames else []  # unless its owner is computed
        elif isinstance(node, ast.Call) and re.fullmatch(_CONVERSIONS, name):
            parts = [*node.args, *ast.iter_child_nodes(node.func)]
        elif function and helper and (isinstance(node, ast.Call) or type(value) is property):
            code, names = function.__code__, names | function.__globals__
            decisive = (ast.Return, ast.If, ast.Import, ast.ImportFrom)
            parts = [getattr(each, "test", each) for each in ast.walk(helper) if isinstance(each, decisive)]
            parts += getattr(node, "args", [])
        elif isinstance(node, ast.Call):
            return Topic.COMPUTED
        elif root.isidentifier():
            topic, parts = _origin_of(name, value, code, names.get(root))
    for part in parts:
        if topic is not Topic.COMPUTED:
            topic = max(topic, topic_of(part, code, names, seen))
    return topic


def _function_in(value: Any) -> FunctionType | None:
    value = value.fget if type(value) is property else value
    value = inspect.unwrap(value) if type(value) in (FunctionType, type(_nodes_in)) else value  # the last is a cache
    return value if type(value) is FunctionType else None


def _is_a_query(call: ast.Call, function: FunctionType | None = None) -> bool:
    adapters = adapters_with(current.env_at_start.get(variables.FRAMEWORK, ""))
    queries = "|".join([_QUERIES, *filter(None, (adapter.device_queries for adapter in adapters))])
    names = [ast.unparse(call.func), function.__name__ if function else ""]
    is_named_so = any(re.fullmatch(rf"([\w.]+\.)?({queries})", name) for name in names)
    return is_named_so or ast.unparse(call).startswith("os.path.exists('/dev/")


def _origin_of(name: str, value: object, code: CodeType, owner: object) -> tuple[Topic, list[ast.AST]]:
    """What a variable or an attribute is, or else the values that it was given."""
    root, own = name.partition(".")[0], _assignments_in(code.co_filename, definition_of(code))
    if parts := _sources(name, own):
        return Topic.CONSTANT, parts
    if root == "self" or root not in code.co_varnames:
        parts = [each for each in _sources(name, _assignments_in(code.co_filename)) if isinstance(each, ast.expr)]
    if root in code.co_varnames or (parts and not isinstance(value, bool | None)):
        return Topic.CONSTANT if parts else Topic.PARAMETER, parts
    if callable(value) or (name != root and not inspect.ismodule(owner)):
        return Topic.PARAMETER, []
    # After the case has called a module, what it finds there may be the result.
    calls = [each for given in own.values() for each in given if isinstance(each, ast.Call) and not _is_a_query(each)]
    is_a_result = root not in sys.stdlib_module_names and any(
        ast.unparse(each).startswith(f"{root}.") for each in calls
    )
    return Topic.COMPUTED if is_a_result else Topic.FLAG, []


def _sources(name: str, assignments: dict[str, list[ast.AST]]) -> list[ast.AST]:
    """Of the name, or else of its owner."""
    return assignments.get(name) or (_sources(name.rpartition(".")[0], assignments) if "." in name else [])


@functools.cache
def _assignments_in(path: str, function: ast.FunctionDef | None = None) -> dict[str, list[ast.AST]]:
    """The values that the file, or one function in it, gives each name, and its imports of that name."""
    found = collections.defaultdict[str, list[ast.AST]](list)
    for node in ast.walk(function) if function else _nodes_in(path):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                found[alias.asname or alias.name.partition(".")[0]].append(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.NamedExpr | ast.For):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            for name in (ast.unparse(each) for target in targets for each in getattr(target, "elts", [target])):
                value = node.iter if isinstance(node, ast.For) else node.value or node
                found[re.sub(r"^cls\.", "self.", name)].append(value)
    return found
