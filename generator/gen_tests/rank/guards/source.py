"""The syntax of running code."""

from __future__ import annotations

import ast
import collections
import functools
import io
import warnings
from collections.abc import Iterator
from types import CodeType

_open, _parse = io.open_code, ast.parse  # a test may mock them
_CALLED_FOR_LATER = 0x2A0  # the flags of a generator, a coroutine and an async generator


class File:
    def __init__(self, tree: ast.AST) -> None:
        self.statements: list[ast.stmt] = []
        self.around: dict[ast.AST, list[ast.AST]] = {tree: []}  # what encloses each statement, innermost first
        self.givers = collections.defaultdict[str, list[tuple[ast.stmt, ast.AST]]](list)  # of each name, with the value
        self._add_below(tree)
        functions = [each for each in self.statements if isinstance(each, ast.FunctionDef)]
        self.functions = {(each.decorator_list[0] if each.decorator_list else each).lineno: each for each in functions}
        self.rewritten = {name for each in self.statements if isinstance(each, ast.Global) for name in each.names}

    def scopes_of(self, statement: ast.AST) -> list[ast.AST | None]:
        """Innermost first. None stands for the module."""
        return [*(each for each in self.around[statement] if isinstance(each, ast.FunctionDef)), None]

    def _add_below(self, parent: ast.AST) -> None:
        for node in ast.iter_child_nodes(parent):
            if isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case):
                self.around[node] = [parent, *self.around[parent]]
                if isinstance(node, ast.stmt):
                    self.statements.append(node)
                    for name, value in _given_by(node):
                        is_an_attribute = isinstance(parent, ast.ClassDef) or name.startswith("cls.")
                        name = f"self.{name.removeprefix('cls.')}" if is_an_attribute else name
                        self.givers[name].append((node, value))
                self._add_below(node)


def _given_by(statement: ast.stmt) -> list[tuple[str, ast.AST]]:
    match statement:
        case ast.Import(aliases) | ast.ImportFrom(names=aliases):
            return [(alias.asname or alias.name.partition(".")[0], statement) for alias in aliases]
        case ast.Assign([*_, target], ast.expr() as value) | ast.For(target, value) | ast.AugAssign(target, _, value):
            pass
        case ast.AnnAssign(target, _, ast.expr() as value):
            pass
        case ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"), [value])):
            pass
        case _:
            return []
    return [(ast.unparse(each), value) for each in getattr(target, "elts", [target])]


@functools.cache
def file_at(path: str) -> File:
    try:
        with _open(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # the import has already given them
            return File(_parse(file.read()))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return File(ast.Pass())


def definition_of(code: CodeType) -> ast.FunctionDef | None:
    """None for a lambda, a comprehension or a generator."""
    is_plain = code.co_name.isidentifier() and not code.co_flags & _CALLED_FOR_LATER
    return file_at(code.co_filename).functions.get(code.co_firstlineno) if is_plain else None


def walk(node: ast.AST) -> Iterator[ast.AST]:
    """ast.walk() has an import statement, which a test's mock of `__import__` would hear."""
    yield node
    for child in ast.iter_child_nodes(node):
        yield from walk(child)


def nodes_at(node: ast.AST, line: int, column: int | None) -> list[ast.AST]:
    """Outermost first. Python 3.10 knows no columns, so there it is all that is on the line."""
    found = [node]
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.expr):
            found += nodes_at(child, line, column)[1:]
        elif child.lineno <= line <= (last := child.end_lineno or 0) and (
            column is None or (child.lineno, child.col_offset) <= (line, column) < (last, child.end_col_offset)
        ):
            found += nodes_at(child, line, column)
    return found


def condition_of(fork: ast.AST) -> ast.AST | None:
    """What decides which of a statement's blocks run."""
    if isinstance(fork, ast.Try):
        return fork.body[0] if fork.handlers else None
    return fork.test if isinstance(fork, ast.If) else fork.iter if isinstance(fork, ast.For) else None
