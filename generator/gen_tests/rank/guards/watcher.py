"""Watching a case until its first work.

No frame's `f_locals` is read: before Python 3.13 that makes a copy, which would keep the test's objects alive.
"""

from __future__ import annotations

import ast
import functools
import itertools
import os
import sys
from re import search  # a test may mock it
from traceback import walk_tb
from types import CodeType, FrameType
from typing import Any

from gen_tests.protocol import recorder
from gen_tests.rank.guards import questions, source
from gen_tests.rank.guards.own_code import OwnCode
from gen_tests.rank.guards.route import Ending, Route, Worked, call_in, is_check, is_of_an_exit_code
from gen_tests.rank.guards.tracer import Tracer

_MOST_STEPS = 50_000  # what takes more is no plain set-up
_STEPS_FOR_A_HELPER = 100  # what it costs to judge its route
_INTROSPECTION = {"gettrace", "settrace", "setrecursionlimit"}
_STARTS_WORKERS = r"(^|\.)multiprocessing\.|^concurrent\.futures\.(process|_base)\.|spawn[^.]*$"  # module.function


class _Visit:
    """One call of a function of the test's own."""

    def __init__(self, frame: FrameType, function: ast.FunctionDef, is_for_a_value: bool, ran: set[ast.AST]) -> None:
        self.frame, self.function, self.is_for_a_value = frame, function, is_for_a_value
        self.file = source.file_at(frame.f_code.co_filename)
        name = frame.f_code.co_filename.rpartition(os.sep)[2]
        self.route = Route(name, _statements_of(function, self.file), is_for_a_value, ran)
        self.statement: ast.stmt = function

    def step(self, has_returned: bool) -> None:
        """Raises Worked."""
        line = self.frame.f_lineno  # None for some of the instructions that handle an error
        nodes = _nodes_at(self.function, line, _position(self.frame)[2]) if line else [self.statement]
        statement = next(each for each in reversed(nodes) if isinstance(each, ast.stmt))
        is_left = has_returned or statement is not self.statement
        if _is_own_check(statement) or (is_left and self.is_at_work() and self.statement not in self.route.helpers):
            raise Worked
        self.statement = statement
        self.route.ran.update(nodes)
        if is_of_an_exit_code(statement):
            self.route.helpers[statement] = Ending()

    def is_at_work(self) -> bool:
        return self.route.counts(self.statement)

    def is_making_its_call(self, of: CodeType) -> bool:
        """And not one for an argument."""
        call, (_, last_line, _, end) = call_in(self.statement), _position(self.frame)
        if call and end is None:
            is_the_only_one = sum(isinstance(each, ast.Call) for each in source.walk(call)) == 1
            return is_the_only_one or ast.unparse(call.func).rpartition(".")[2] == of.co_name
        return bool(call and (last_line, end) == (call.end_lineno, call.end_col_offset))


class Watcher:
    """A context manager around the call of `case`. Afterwards `guard` is a place, if the case checked nothing.

    `left_it_to_workers` says that it has done no work but to start processes, and to see how they exit.
    """

    running: Watcher | None = None

    def __init__(self, case: Any) -> None:
        self.guard, self._steps_left = "", _MOST_STEPS
        self._own = OwnCode(case)
        self._tracer = Tracer(self._hear)
        self._visits: list[_Visit] = []
        self._ran: set[ast.AST] = set()
        self._import: FrameType | None = None
        self._is_handing_over = False  # in a library's call that starts workers, or waits for them
        self._has_workers = self._has_worked_through_them = self.left_it_to_workers = False

    def __enter__(self) -> None:
        # Python 3.10 copies the variables of whatever is traced, so there it takes a reason.
        if self._own.inner and (sys.version_info >= (3, 11) or self._own.shows_a_guard()):
            self._tracer.start()
            Watcher.running = self

    def __exit__(self, *exception: object) -> None:
        Watcher.running = None
        if not self._tracer.stop():
            self.guard, self.left_it_to_workers = "", False

    def _hear(self, frame: FrameType, event: str) -> bool:
        try:
            return self._follow(frame, event)
        except Exception as error:  # which would be raised in the case
            self._tracer.stop()
            self._visits.clear()
            if _is_from_a_signal_handler(error):
                raise
            if not isinstance(error, Worked | RecursionError):
                recorder.note(f"a case could not be watched for guards: {error!r}")
            return False

    def _follow(self, frame: FrameType, event: str) -> bool:
        # Imports do not count, or a case's outcome would depend on whether it is the first to need a module.
        if self._import or frame.f_code.co_name == "_find_and_load":
            is_outermost = self._import in (None, frame)
            if is_outermost:
                self._import = None if event == "return" else frame
            return is_outermost
        self._steps_left -= _STEPS_FOR_A_HELPER if event == "return" else 1
        if self._steps_left < 0:
            raise Worked
        if self._is_handing_over and event == "call":
            if _would_notice_us(frame.f_code):
                raise Worked
            return False
        self._is_handing_over = False  # only now, since finalizers run after the library's call has returned
        if event == "call":
            return self._enters(frame)
        self._visits[-1].step(event == "return")
        if event == "return":
            self._leave(self._visits.pop())
        return False

    def _enters(self, frame: FrameType) -> bool:
        code, caller = frame.f_code, self._visits[-1] if self._visits else None
        if caller and frame.f_back is caller.frame and self._hands_over(frame, caller):
            return False
        if code.co_name.startswith("assert") or _would_notice_us(code):
            raise Worked
        if not caller and code not in (self._own.outer, self._own.inner):
            return False
        is_called_to_work = not caller or (
            frame.f_back is caller.frame and caller.is_at_work() and caller.is_making_its_call(code)
        )
        function = self._own.definition_of(code, frame.f_globals)
        if not function:
            if caller and is_called_to_work:
                raise Worked
            return False
        if any(map(_is_own_check, itertools.takewhile(lambda each: not hasattr(each, "body"), function.body))):
            raise Worked  # most cases are let go at once
        self._visits.append(_Visit(frame, function, not is_called_to_work, self._ran))
        return True

    def _hands_over(self, frame: FrameType, caller: _Visit) -> bool:
        is_a_starter = search(_STARTS_WORKERS, f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}")
        if not is_a_starter and not is_of_an_exit_code(caller.statement):
            return False
        if self._own.definition_of(frame.f_code, frame.f_globals):
            return False
        self._is_handing_over = self._has_workers = True
        if caller.is_at_work() and caller.is_making_its_call(frame.f_code):
            self._has_worked_through_them = True
            caller.route.helpers[caller.statement] = Ending()
        return True

    def _leave(self, visit: _Visit) -> None:
        names = visit.frame.f_globals | {"self": self._own.instance}
        ending = visit.route.ending(
            lambda node, statement: questions.topic_of(questions.Part(node, statement, visit.file, names), self._ran)
        )
        if not self._visits:
            has_checked_exits = any(map(is_of_an_exit_code, self._ran))
            self.guard = "" if self._has_worked_through_them or has_checked_exits else ending.guard
            self.left_it_to_workers = self._has_workers
        elif not visit.is_for_a_value or (ending.guard and not self._visits[-1].is_at_work()):
            self._visits[-1].route.helpers[self._visits[-1].statement] = ending


def _stop_in_a_fork() -> None:
    """The child has work of its own, and never returns to the case."""
    if Watcher.running:
        Watcher.running.__exit__()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_stop_in_a_fork)

_nodes_at = functools.cache(source.nodes_at)


def _is_own_check(statement: ast.AST) -> bool:
    return is_check(statement) and not is_of_an_exit_code(statement)


def _position(frame: FrameType) -> tuple[int | None, ...]:
    """Of its instruction: the first and the last line, then the columns there."""
    return _positions_in(frame.f_code, frame.f_code.co_filename)[frame.f_lasti // 2]


@functools.cache
def _positions_in(code: CodeType, path: str) -> list[tuple[int | None, ...]]:
    """Equal code may lie in two files, hence `path`."""
    return list(code.co_positions()) if hasattr(code, "co_positions") else [(None,) * 4] * len(code.co_code)


@functools.cache
def _statements_of(function: ast.FunctionDef, file: source.File) -> list[ast.stmt]:
    return [each for each in file.statements if function in file.around[each] and file.scopes_of(each)[0] is function]


def _would_notice_us(code: CodeType) -> bool:
    """A compiler would compile the watcher too. Making one of PyTorch's optimizers only turns its compiler off."""
    is_a_compiler = "set_eval_frame" in code.co_names and "Disable" not in getattr(code, "co_qualname", "")
    return is_a_compiler or not _INTROSPECTION.isdisjoint(code.co_names)


def _is_from_a_signal_handler(error: Exception) -> bool:
    """Python runs a handler wherever it is. The watcher itself calls only our code and the standard library."""
    packages = {frame.f_globals.get("__name__", "").partition(".")[0] for frame, _ in walk_tb(error.__traceback__)}
    return not packages <= {"gen_tests", *sys.stdlib_module_names} - {"unittest"}
