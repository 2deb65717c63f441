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
    r"|init_parallel_env|init_process_group|addCleanup|[sS]kip(Test)?)|sys\.std(out|err)\.\w+|os\.environ\.\w+"
)
_FAILS = r"raise |assert (False|0)\b|([\w.]+\.)?(fail|_?exit)\(|self\.assertTrue\(False"
_PLAIN = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Continue, ast.Pass, ast.Global, ast.Nonlocal)
_PLAIN += (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.ClassDef, ast.If, ast.For, ast.With)  # type: ignore[assignment]


@functools.cache
def is_work(node: ast.AST) -> bool:
    """Whether a statement is more than logging and plain set-up. Calling a helper is, until that is seen to idle."""
    match node:
        case ast.Expr(ast.Call(called)) | ast.Return(ast.Call(called)) | ast.Raise(ast.Call(called)):
            return not re.fullmatch(_SET_UP, ast.unparse(called))
        case ast.Try(body=body, orelse=[], finalbody=[]):
            return any(map(_calls, body)) or not isinstance(body[0], ast.Import | ast.ImportFrom)
    return isinstance(node, ast.stmt) and not isinstance(node, _PLAIN)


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
                self.follow(statement.body + getattr(statement, "orelse", []), [])
            elif isinstance(statement, ast.If | ast.Try):
                return self._follow_branches(statement, block[index + 1 :], afterwards)
            elif (
                isinstance(statement, ast.Assign)
                and _calls(statement)
                and self._topic_of(statement.value) > Topic.QUERY
            ):
                self.guard, self._has_set_up = "", True  # after a guard, this is the case's work

    def _follow_branches(self, fork: ast.If | ast.Try, rest: list[ast.stmt], afterwards: list[ast.stmt]) -> None:
        branches = (
            [fork.body, fork.orelse] if isinstance(fork, ast.If) else [[], *(each.body for each in fork.handlers)]
        )
        topic = self._topic_of(fork.test) if isinstance(fork, ast.If) else Topic.QUERY
        leaving = [each for each in branches if each and isinstance(each[-1], ast.Return | ast.Continue)]
        if leaving:  # what follows is then part of the other branch
            branches, rest = [each if each in leaving else each + rest + afterwards for each in branches], []
        for branch in filter(self._may_have_run, branches):
            self.follow(branch, rest + afterwards)
        for avoided in (each for each in branches if not self._may_have_run(each)):
            inside = [node for statement in avoided for node in ast.walk(statement)]
            is_smoke_test = not self._has_set_up and any(
                isinstance(each, ast.Assign) and _calls(each) for each in inside
            )
            is_a_check = topic is Topic.COMPUTED or any(re.match(_FAILS, ast.unparse(each)) for each in avoided)
            if is_a_check and any(map(is_work, inside)):
                self.may_have_worked = True
            elif topic in (Topic.FLAG, Topic.QUERY) and (any(map(is_work, inside)) or is_smoke_test):
                self.guard = f"{self._file}:{fork.lineno}"
        self.follow(rest, afterwards)

    def _may_have_run(self, branch: list[ast.stmt]) -> bool:
        for statement in branch:
            if statement in self._idle or (hasattr(statement, "body") and statement.lineno <= self._end):
                break
            is_loud = isinstance(statement, ast.Expr) or any(hasattr(each, "attr") for each in _calls(statement))
            if statement.lineno > self._end or (is_work(statement) and is_loud):
                return False
        return True
