"""Working out an expression of a prelude without running any of it. Whatever is not provably harmless is a doubt."""

from __future__ import annotations

import ast
import os
import re
import sys
from typing import Any, NamedTuple

Names = dict[str, Any]
UNKNOWN: Any = object()  # a harmless value that we need not know, such as a function that has been defined


class Doubt(Exception):
    pass


class Library(NamedTuple):
    """Something in the standard library, or in a package that the framework imports anyway."""

    name: str


class Helper(NamedTuple):
    """A module of the user's."""

    names: Names


_CONSTANTS = {"sys.platform": sys.platform, "sys.version_info": sys.version_info, "typing.TYPE_CHECKING": False}
_CONSTANTS |= {
    "os.name": os.name,
    "os.sep": os.sep,
    "os.path.sep": os.sep,
    "os.pardir": os.pardir,
    "os.path.pardir": os.pardir,
}
# What no import changes: classes, constants, and all that describes types.
_STEADY = r".*\.[A-Z]\w*|(builtins|typing|typing_extensions|collections|math)\..*|numpy\.\w+|pytest\.mark\.\w+"
# They depend on their arguments and the working directory alone, so they can be called here.
_PURE = (
    r"os\.getcwd|os\.path\.(join|dirname|basename|split|abspath|realpath|normpath)|pathlib\.Path(\.cwd)?|builtins\.str"
)
_OF_A_PATH = ("parent", "parents", "name", "resolve", "absolute", "joinpath", "as_posix")
# They make or mark something, and call nothing that they are given.
_DEFINING = (
    r"builtins\.(property|staticmethod|classmethod|object|tuple|list|dict|set|frozenset|range)|abc\.abstractmethod"
    r"|functools\.(wraps|cache|lru_cache|cached_property|partial)|contextlib\.contextmanager|dataclasses\.(dataclass|field)"
    r"|collections\.namedtuple|typing\.(TypeVar|overload|final)|enum\.(auto|unique)|re\.compile|logging\.getLogger|numpy\.dtype"
    r"|datetime\.timedelta|unittest\.(skip\w*|expectedFailure)|pytest\.(fixture|param|hookimpl|mark\.\w+)"
)
_PLAIN_SYNTAX = (ast.Tuple, ast.List, ast.Set, ast.Dict, ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Subscript)


class Evaluator:
    def __init__(self, names: Names, import_path: list[str]) -> None:
        """`import_path` stands for sys.path."""
        self._names, self._import_path = names, import_path

    def value(self, node: ast.expr) -> Any:
        found = self.reference(node)
        if isinstance(found, Library):
            if not re.fullmatch(_STEADY, found.name):
                raise Doubt  # such as sys.modules, in which the framework would already be
            return UNKNOWN
        return found

    def known(self, node: ast.expr) -> Any:
        if (found := self.value(node)) is UNKNOWN:
            raise Doubt
        return found

    def check_decorator(self, node: ast.expr) -> None:
        if isinstance(node, ast.Attribute) and node.attr in ("getter", "setter", "deleter"):
            return
        self._call(node if isinstance(node, ast.Call) else ast.Call(node, [], []))

    def reference(self, node: ast.expr) -> Any:
        """Like `value`, but what lies in a library is only named."""
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._unless_known(self._names.get(name, Library(f"builtins.{name}")))
            case ast.Attribute(owner, name):
                return self._attribute(self.reference(owner), name)
            case ast.Call():
                return self._call(node)
            case ast.FormattedValue(part, -1, None):
                return UNKNOWN if (found := self.value(part)) is UNKNOWN else str(found)
            case ast.JoinedStr(parts):
                texts = list(map(self.value, parts))
                return UNKNOWN if UNKNOWN in texts else "".join(texts)
            case ast.IfExp(test, body, orelse):
                return self.reference(body if self.known(test) else orelse)
            case ast.Lambda(ast.arguments(defaults=[], kw_defaults=[])):
                return UNKNOWN
        if not isinstance(node, _PLAIN_SYNTAX):
            raise Doubt
        return self._combined(node)

    def _unless_known(self, found: Any) -> Any:
        if found == Library("sys.path"):
            return self._import_path
        return _CONSTANTS.get(found.name, found) if isinstance(found, Library) else found

    def _attribute(self, owner: Any, name: str) -> Any:
        if isinstance(owner, Library):
            return self._unless_known(Library(f"{owner.name}.{name}"))
        if isinstance(owner, Helper) and name in owner.names:
            return self._unless_known(owner.names[name])
        if (isinstance(owner, str) and not name.startswith("_")) or (
            isinstance(owner, os.PathLike) and name in _OF_A_PATH
        ):
            return getattr(owner, name, UNKNOWN)
        raise Doubt

    def _call(self, call: ast.Call) -> Any:
        function = self.reference(call.func)
        if isinstance(function, Library) and re.fullmatch(_DEFINING, function.name):
            for argument in [*call.args, *(keyword.value for keyword in call.keywords)]:
                self.value(argument)
            return UNKNOWN
        if isinstance(function, Library) and re.fullmatch(_PURE, function.name):
            import pkgutil

            function = pkgutil.resolve_name(function.name)
        if not callable(function) or call.keywords:  # what is callable by now is one of those, or a path's method
            raise Doubt
        return _computed(function, *map(self.known, call.args))

    def _combined(self, node: ast.expr) -> Any:
        """An operator, a display or a subscript: computed by Python itself, from the values of its parts."""
        values: Names = {}

        def replaced(part: Any) -> Any:
            if isinstance(part, list):
                return list(map(replaced, part))
            if not isinstance(part, ast.expr):
                return part
            value = self.value(part)
            values[name := f"part{len(values)}"] = value
            return ast.Name(name, ast.Load())

        shell = type(node)(**{field: replaced(part) for field, part in ast.iter_fields(node)})
        if any(value is UNKNOWN for value in values.values()):
            return UNKNOWN
        return _computed(eval, compile(ast.fix_missing_locations(ast.Expression(shell)), "", "eval"), values)


def _computed(function: Any, *arguments: object) -> Any:
    try:
        return function(*arguments)
    except Exception:
        raise Doubt from None  # the rank will meet the error itself
