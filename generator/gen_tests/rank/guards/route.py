"""The route that a function took, worked out from the line at which it returned and the calls that it did not make."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable

from gen_tests.rank.guards.questions import Topic

# Calls that test nothing: messages, seeds and modes.
_SET_UP = (
    r"(.*\.)?(print|warn|warning|debug|info|error|critical|log|\w*seed\w*|(set|enable|disable)_\w+|makedirs|eval"
    r"|init_parallel_env|init_process_group|addCleanup|[sS]kip(Test)?|synchronize|empty_cache)"
    r"|sys\.std(out|err)\.\w+|os\.environ\.\w+"
)
_FAILS = r"raise |assert (False|0)(,|$)|([\w.]+\.)?(fail|_?exit)\(|self\.assertTrue\(False[,)]"
_OF_THE_MACHINE = (Topic.FLAG, Topic.QUERY)
_PLAIN = ast.Assign | ast.AnnAssign | ast.Expr | ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
_FLOW = ast.If | ast.For | ast.With | ast.Return | ast.Continue | ast.Pass | ast.Global


@functools.cache
def is_work(node: ast.AST) -> bool:
    """Whether a statement is more than logging and plain set-up. Calling a helper is, until that is seen to idle."""
    match node:
        case ast.Expr(ast.Call(called)) | ast.Return(ast.Call(called)) | ast.Raise(ast.Call(called)):
            return not re.fullmatch(_SET_UP, ast.unparse(called))
        case ast.Try(body=body, orelse=[], finalbody=[]):
            return any(map(_calls, body)) or not isinstance(body[0], ast.Import | ast.ImportFrom)
    return isinstance(node, ast.stmt) and not isinstance(node, _PLAIN | _FLOW)


def _calls(node: ast.AST) -> list[ast.expr]:
    return [each.func for each in ast.walk(node) if isinstance(each, ast.Call)]


class Route:
    """Of a function in which no work has made a call. `idle` has the guard of each statement that called a helper."""

    def __init__(self, file: str, topic_of: Callable[[ast.AST], Topic], idle: dict[ast.stmt, str], end: int) -> None:
        self._file, self._topic_of, self._idle, self._end = file, topic_of, idle, end
        self.guard, self.may_have_worked, self._has_set_up = "", False, False

    def follow(self, block: list[ast.stmt], afterwards: list[ast.stmt]) -> None:
        for index, statement in enumerate(block):
            if statement.lineno > self._end:
                return
            if statement in self._idle:
                self.guard = self._idle[statement] or self.guard
            elif is_work(statement):
                self.may_have_worked = True  # without a call that could be heard, as in `assert a == b`
            elif isinstance(statement, ast.For | ast.With):
                if statement.lineno <= self._end < statement.body[0].lineno:  # Python ends these at their head
                    self._end = statement.end_lineno or self._end
                if isinstance(statement, ast.For) and self._is_over_no_device(statement):
                    self.guard = f"{self._file}:{statement.lineno}"
                else:
                    self.follow(statement.body + getattr(statement, "orelse", []), [])
            elif isinstance(statement, ast.If | ast.Try):
                return self._follow_branches(statement, block[index + 1 :], afterwards)
            elif self._computes(statement):
                self.guard, self._has_set_up = "", True  # after a guard, this is the case's work

    def _follow_branches(self, fork: ast.If | ast.Try, rest: list[ast.stmt], afterwards: list[ast.stmt]) -> None:
        if isinstance(fork, ast.If):
            topic, branches = self._topic_of(fork.test), [fork.body, fork.orelse]
        else:
            topic, branches = Topic.QUERY, [[], *(handler.body for handler in fork.handlers)]
        leaving = [each for each in branches if each and isinstance(each[-1], ast.Return | ast.Continue)]
        # If one branch leaves, all that follows is part of the other.
        routes = [each + rest + afterwards if leaving and each not in leaving else each for each in branches]
        for branch, route in zip(branches, routes, strict=True):
            if self._may_have_run(route):
                self.follow(branch, rest + afterwards)
        for avoided in (route for route in routes if not self._may_have_run(route)):
            inside = [node for statement in avoided for node in ast.walk(statement)]
            has_work = any(map(is_work, inside))
            if has_work and (topic is Topic.COMPUTED or any(re.match(_FAILS, ast.unparse(each)) for each in avoided)):
                self.may_have_worked = True  # it is a check, written with `if`
            elif topic in _OF_THE_MACHINE and (has_work or (not self._has_set_up and any(map(self._computes, inside)))):
                self.guard = f"{self._file}:{fork.lineno}"
        if any(self._may_have_run(route) for route in routes if route not in leaving):
            self.follow(rest, afterwards)

    def _is_over_no_device(self, loop: ast.For) -> bool:
        is_empty = not loop.orelse and not self._may_have_run(loop.body) and any(map(is_work, loop.body))
        return is_empty and self._topic_of(loop.iter) is Topic.QUERY

    def _computes(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Assign) and bool(_calls(node)) and self._topic_of(node.value) is Topic.COMPUTED

    def _may_have_run(self, branch: list[ast.stmt]) -> bool:
        for statement in branch:
            if statement in self._idle or (hasattr(statement, "body") and statement.lineno <= self._end):
                break
            is_loud = isinstance(statement, ast.Expr) or any(hasattr(each, "attr") for each in _calls(statement))
            if statement.lineno > self._end or (is_work(statement) and is_loud):
                return False
        return True
