"""The route that a function took: what it did, and what its conditions kept it from."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable
from re import fullmatch  # a test may mock it
from typing import NamedTuple

from gen_tests.rank.guards.questions import Topic
from gen_tests.rank.guards.source import condition_of, walk

# Calls that test nothing: messages, seeds, modes and collecting values.
_SET_UP = (
    r"(.*\.)?(print|warn|warning|debug|info|error|exception|critical|log|\w*seed\w*|(set|reset|enable|disable|use)_\w+"
    r"|makedirs|mkdir|eval|to|cuda|cpu|append|extend|addCleanup|[sS]kip(Test)?|importorskip|synchronize|empty_cache"
    r"|init_parallel_env|(init|destroy)_process_group|(model|net)\.train)"
    r"|(sys\.(stdout|stderr|path)|os\.environ|monkeypatch)\..+"
)
_ENDS_WELL = r"(sys\.)?exit\(0?\)"
_CHECKS = r"(.*\.)?(assert\w*|raises|warns|fail|gradcheck)|subprocess\.check_\w+"
_FAILS = r"(?s)(raise\b|assert (False|0)(,|$)|([\w.]+\.)?(fail|_?exit)\(|self\.assertTrue\(False[,)]).*"


class Worked(Exception):
    """The case has done real work, so no guard has kept it from all of it."""


class Ending(NamedTuple):
    """Of a function that has done no work."""

    guard: str = ""  # its place
    has_computed: bool = False


def call_in(statement: ast.AST) -> ast.Call | None:
    """The call that is the whole statement."""
    value = statement.value if isinstance(statement, ast.Expr | ast.Return) else getattr(statement, "exc", None)
    return value if isinstance(value, ast.Call) else None


def _is_set_up(statement: ast.AST) -> bool:
    return bool((call := call_in(statement)) and fullmatch(_SET_UP, ast.unparse(call.func)))


def _is_a_jump(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Return | ast.Continue | ast.Break) or _ends_the_process_well(statement)


def _ends_the_process_well(statement: ast.AST) -> bool:
    return bool((call := call_in(statement)) and fullmatch(_ENDS_WELL, ast.unparse(call)))


@functools.cache
def is_check(statement: ast.AST) -> bool:
    if isinstance(statement, ast.Assert | ast.Raise):
        return not _is_set_up(statement)
    own = [each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem)]
    calls = [node for each in own for node in walk(each) if isinstance(node, ast.Call)]
    return isinstance(statement, ast.stmt) and any(fullmatch(_CHECKS, ast.unparse(each.func)) for each in calls)


@functools.cache
def is_of_an_exit_code(statement: ast.AST) -> bool:
    """Whether it only checks that a child of multiprocessing has ended well, which is as much as the child checked."""
    is_simple = isinstance(statement, ast.Assert | ast.Expr) and is_check(statement)
    return is_simple and any(getattr(each, "attr", "") == "exitcode" for each in walk(statement))


@functools.cache
def is_work(statement: ast.AST) -> bool:
    """Whether it is more than logging and plain set-up. Calling a helper is, until that is seen to idle."""
    is_idle = _is_set_up(statement) or _ends_the_process_well(statement)
    return is_check(statement) or bool(call_in(statement) and not is_idle)


class Route:
    def __init__(self, file_name: str, statements: list[ast.stmt], is_for_a_value: bool, ran: set[ast.AST]) -> None:
        """A helper that is called for its value is set-up, so only its checks count as work."""
        self.ran = ran  # in any call of the function
        self.helpers: dict[ast.stmt, Ending] = {}  # by the statement that called one
        self.counts = is_check if is_for_a_value else is_work
        self._file_name, self._statements = file_name, statements

    def ending(self, topic_of: Callable[[ast.AST, ast.stmt], Topic]) -> Ending:
        """Once the function has returned. Raises Worked if one of its conditions was a check."""

        def computes(node: ast.AST) -> bool:
            if node in self.helpers:
                return self.helpers[node].has_computed
            if not isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr) or not node.value:
                return False
            if _ends_the_process_well(node):
                return False
            values = node.value.args if isinstance(node.value, ast.Call) and _is_set_up(node) else [node.value]
            calls = [each for value in values for each in walk(value) if isinstance(each, ast.Call)]
            return any(topic_of(each, node) is Topic.COMPUTED for each in calls)

        done = [each for each in self._statements if each in self.ran]
        done.sort(key=lambda each: (each.end_lineno, -each.col_offset))  # each after those that it holds
        guard, has_computed = "", any(map(computes, done))
        for statement in done:
            if statement in self.helpers and self.helpers[statement].guard:
                guard = self.helpers[statement].guard
            elif computes(statement):
                guard = ""  # after a guard, this is the case's work
            elif avoided := self._avoided_by(statement):
                topic = self._topic_of_fork(statement, topic_of)
                work = [each for each in avoided if any(map(self._would_work, walk(each)))]
                is_on_a_result = topic is Topic.COMPUTED and not self._has_chosen_values(statement)
                if work and (is_on_a_result or fullmatch(_FAILS, ast.unparse(work[0]))):
                    raise Worked  # it is a check, written as a condition
                is_of_the_machine = topic is Topic.QUERY or (topic is Topic.FLAG and isinstance(statement, ast.If))
                inside = (node for each in avoided for node in walk(each))
                if is_of_the_machine and (work or (not has_computed and any(map(computes, inside)))):
                    guard = f"{self._file_name}:{statement.lineno}"
        return Ending(guard, has_computed and not guard)

    def _avoided_by(self, fork: ast.stmt) -> list[ast.stmt]:
        if not isinstance(fork, ast.If | ast.For | ast.Try):
            return []
        blocks = [fork.body, fork.orelse, *(handler.body for handler in getattr(fork, "handlers", ()))]
        # An error can leave the body of a `try` at any statement.
        skipped = [each for each in blocks if self.ran.isdisjoint(each) or self._was_left_early(fork, each)]
        avoided = [each for block in skipped for each in block if each not in self.ran]
        jumps = [block[-1] for block in blocks if block and _is_a_jump(block[-1])]
        if isinstance(fork, ast.For) or self.ran.isdisjoint(jumps):
            return avoided
        end = fork.end_lineno or 0
        return avoided + [each for each in self._statements if each.lineno > end and each not in self.ran]

    def _has_chosen_values(self, fork: ast.stmt) -> bool:
        branches = [*fork.body, *fork.orelse] if isinstance(fork, ast.If) else []
        return any(isinstance(each, ast.Assign) and each in self.ran for each in branches)

    def _was_left_early(self, fork: ast.stmt, block: list[ast.stmt]) -> bool:
        return isinstance(fork, ast.Try) and block is fork.body and self._has_caught(fork)

    def _has_caught(self, fork: ast.Try) -> bool:
        return any(not self.ran.isdisjoint(handler.body) for handler in fork.handlers)

    def _topic_of_fork(self, fork: ast.stmt, topic_of: Callable[[ast.AST, ast.stmt], Topic]) -> Topic:
        condition = condition_of(fork)
        if not condition or (isinstance(fork, ast.Try) and not self._has_caught(fork)):
            return Topic.COMPUTED  # that nothing was raised is a result
        return topic_of(condition, fork)

    def _would_work(self, node: ast.AST) -> bool:
        """A helper that only computes has done on this device all that it would do on another."""
        smoke = [call_in(statement) for statement, ending in self.helpers.items() if ending.has_computed]
        call = call_in(node)
        is_repeated = call and any(each and ast.unparse(each.func) == ast.unparse(call.func) for each in smoke)
        return self.counts(node) and not is_repeated
