"""Whether a condition asks about the machine or the build, or about what the case has computed.

The test's objects are only looked at. Even isinstance() would wake a lazy one, by asking for its `__class__`.
"""

from __future__ import annotations

import ast
import enum
import functools
import inspect
from re import fullmatch  # a test may mock it
from types import FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

from gen_tests.frameworks.registry import adapters_with
from gen_tests.protocol import current, variables
from gen_tests.rank.guards.source import File, condition_of, definition_of, file_at, walk

_QUERIES = r"environ(\.get)?|getenv|find_spec|import_module|__import__|which|cpu_count|get_world_size|platform\.\w+"
_CONVERSIONS = (
    r"len|int|bool|str|float|list|tuple|eval|range|enumerate|min|max|any|all|isinstance|(get|has)attr"
    r"|.*\.(lower|upper|strip|split|\w+swith|parse|device|is_\w+_place)|(.*\.)?(Version|\w+Place)"
)


class Topic(enum.IntEnum):  # an expression's is the highest among its parts
    CONSTANT = enum.auto()
    FLAG = enum.auto()  # a module's
    PARAMETER = enum.auto()  # which the case may have computed
    QUERY = enum.auto()  # of devices or of the environment, or an import
    COMPUTED = enum.auto()


class Part(NamedTuple):
    node: ast.AST
    statement: ast.stmt  # that holds it
    file: File
    names: dict[str, Any]  # the values of the module's globals, and of `self`


def topic_of(whole: Part, ran: set[ast.AST]) -> Topic:
    """Of a function that is in `ran`, only those parts count that are there too."""
    topic, pending, seen = Topic.CONSTANT, [whole], set()
    while pending and topic is not Topic.COMPUTED:
        if (part := pending.pop()).node not in seen:  # a name may be defined by itself
            seen.add(part.node)
            own, parts = _taken_apart(part, ran)
            topic = max(topic, own)
            pending += parts
    return topic


def _taken_apart(part: Part, ran: set[ast.AST]) -> tuple[Topic, list[Part]]:
    def inner(*nodes: ast.AST) -> list[Part]:
        return [part._replace(node=each) for each in nodes]

    node = part.node
    if isinstance(node, ast.Import | ast.ImportFrom):
        return Topic.QUERY, []
    if isinstance(node, ast.BoolOp | ast.IfExp) and node in ran:
        return Topic.CONSTANT, inner(*ran.intersection(ast.iter_child_nodes(node)))
    if not isinstance(node, ast.Call | ast.Name | ast.Attribute):
        return Topic.CONSTANT, inner(*ast.iter_child_nodes(node))
    named, arguments = (node.func, node.args) if isinstance(node, ast.Call) else (node, [])
    name = ast.unparse(named)
    value, root = _value_of(name, part.names), name.partition(".")[0]
    function = _function_in(value)
    if _is_a_query(name, function) or ast.unparse(node).startswith("os.path.exists('/dev/"):
        has_own_owner = root == "self" or (root.isidentifier() and root not in part.names)  # which may be computed
        return Topic.QUERY, inner(*ast.iter_child_nodes(named)) if has_own_owner else []
    if named is not node and fullmatch(_CONVERSIONS, name):
        return Topic.CONSTANT, inner(*arguments[: 1 if name == "isinstance" else None], *ast.iter_child_nodes(named))
    if function and (named is not node or type(value) is property) and (helper := definition_of(function.__code__)):
        there = Part(helper, helper, file_at(function.__code__.co_filename), part.names | function.__globals__)
        return Topic.CONSTANT, inner(*arguments) + _decisive_in(there, ran)
    if named is not node:
        return Topic.COMPUTED, []
    if not fullmatch(r"[\w.]+", name):
        return Topic.CONSTANT, inner(*ast.iter_child_nodes(node))
    return _origin_of(name, part, ran)


def function_named(name: ast.AST, names: dict[str, Any]) -> FunctionType | None:
    return _function_in(_value_of(ast.unparse(name), names))


def _value_of(name: str, names: dict[str, Any]) -> Any:
    root, *attributes = name.split(".")
    return functools.reduce(
        lambda owner, each: inspect.getattr_static(owner, each, ""), attributes, names.get(root, "")
    )


def _function_in(value: Any) -> FunctionType | None:
    value = value.fget if type(value) is property else value
    if type(value) in (FunctionType, type(file_at)) and "__wrapped__" in vars(value):  # the last is a cache
        return _function_in(value.__wrapped__)
    return value if type(value) is FunctionType else None


def _is_a_query(name: str, function: FunctionType | None) -> bool:
    adapters = adapters_with(current.env_at_start.get(variables.FRAMEWORK, ""))
    queries = "|".join([_QUERIES, *filter(None, (adapter.device_queries for adapter in adapters))])
    return any(fullmatch(rf"(.*\.)?({queries})", each) for each in (name, function.__name__ if function else ""))


def _decisive_in(helper: Part, ran: set[ast.AST]) -> list[Part]:
    """What it returns, and the conditions that may have led there: the last, if we have seen it run."""
    statements = [each for each in helper.file.statements if helper.node in helper.file.around[each]]
    statements = [each for each in statements if each in ran or helper.node not in ran]
    conditions = [(condition, each) for each in statements if (condition := condition_of(each))]
    returns = [(each, each) for each in statements if isinstance(each, ast.Return)]
    decisive = [*returns, *conditions[-1 if helper.node in ran else 0 :]]
    return [helper._replace(node=node, statement=statement) for node, statement in decisive]


def _origin_of(name: str, use: Part, ran: set[ast.AST]) -> tuple[Topic, list[Part]]:
    """What a variable or an attribute is, or else where it comes from."""
    (root, *attributes), file = name.split("."), use.file
    scopes = file.scopes_of(use.statement)
    givers = _givers_of(name, file, scopes)
    parts = [each for statement, value in givers for each in _given(use._replace(node=value, statement=statement), ran)]
    is_a_parameter = any(getattr(each, "arg", "") == root for scope in scopes if scope for each in walk(scope.args))  # type: ignore[attr-defined]
    if is_a_parameter or root not in use.names or any(file.scopes_of(statement)[0] for statement, _ in givers):
        return Topic.CONSTANT if parts else Topic.PARAMETER, parts
    value, owner = _value_of(name, use.names), _value_of(name.rpartition(".")[0], use.names)
    if type(value) not in (bool, NoneType) and any(statement is not given for statement, given in givers):
        return Topic.CONSTANT, parts
    if callable(value) or (attributes and not issubclass(type(owner), ModuleType)):
        return Topic.PARAMETER, []
    # What a module's functions rewrite is its state, and may be the case's result.
    is_state = attributes and attributes[-1] in file_at(str(vars(owner).get("__file__"))).rewritten
    return Topic.PARAMETER if is_state else Topic.FLAG, []


def _givers_of(name: str, file: File, scopes: list[ast.AST | None]) -> list[tuple[ast.stmt, ast.AST]]:
    """Of the name, or else of its owner, in the nearest scope that has any."""
    givers = file.givers.get(name, [])
    for scope in scopes:
        is_anywhere = scope is None and (name.startswith("self.") or name in file.rewritten)
        if found := [each for each in givers if is_anywhere or file.scopes_of(each[0])[0] is scope]:
            return found
    return _givers_of(name.rpartition(".")[0], file, scopes) if "." in name else []


def _given(value: Part, ran: set[ast.AST]) -> list[Part]:
    """A value, and the conditions under which it is given."""
    scope = value.file.scopes_of(value.statement)[0]
    around = [each for each in value.file.around[value.statement] if value.file.scopes_of(each)[0] is scope]
    nodes = [value.node, *(condition_of(each) for each in around if not isinstance(each, ast.For))]
    return [value._replace(node=each) for each in nodes if each and (each in ran or scope not in ran)]
