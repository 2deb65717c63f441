"""What a child of multiprocessing runs: its guards are watched, and if it is a rank, its failures are recorded."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from gen_tests.own_ranks import member
from gen_tests.protocol import events, recorder
from gen_tests.rank.cases import progress
from gen_tests.rank.guards.own_code import is_among_tests
from gen_tests.rank.guards.watcher import Watcher

__unittest = __tracebackhide__ = True

_DEEPEST_ARGUMENT = 4
_MOST_ARGUMENTS = 32


class _Work(NamedTuple):
    function: Callable[..., object]
    is_the_case: bool = False


class Worker:
    def __init__(self, cases_process: int, current_case: Callable[[], str]) -> None:
        self._cases_process, self._current_case = cases_process, current_case
        self._worked_in: str | None = None

    def run(self, process: Any, run: Callable[[], object]) -> None:
        target = getattr(process, "_target", None)
        arguments: Sequence[object] = getattr(process, "_args", ())
        module = getattr(target, "__module__", None)
        if module == "multiprocessing.pool":
            self._watch_tasks(arguments[0], self._task_of_a_pool)
        elif module == "concurrent.futures.process":
            self._watch_tasks(arguments[0], self._task_of_an_executor)
        elif module != "multiprocessing.managers":
            run = functools.partial(self._watched, _work_in(target or run, arguments), run)
        run()

    def _watch_tasks(self, queue: Any, watched: Callable[[Any], Any]) -> None:
        get = queue.get
        queue.get = lambda *arguments, **keywords: (task := get(*arguments, **keywords)) and watched(task)

    def _task_of_a_pool(self, task: tuple[Any, ...]) -> tuple[Any, ...]:
        job, number, function, *rest = task
        return job, number, functools.partial(self._run_task, function), *rest

    def _task_of_an_executor(self, item: Any) -> Any:
        item.fn = functools.partial(self._run_task, item.fn)
        return item

    def _run_task(self, function: Callable[..., object], /, *arguments: object, **keywords: object) -> object:
        """A pool may run thousands in one case, and the first that does some work settles the matter."""
        call, case = functools.partial(function, *arguments, **keywords), self._current_case()
        try:
            if case == self._worked_in:
                return self._with_failures_recorded(call)
            self._worked_in = case
            return self._watched(_work_in(function, arguments), call)
        finally:
            member.leave_if_over()

    def _watched(self, work: _Work | None, call: Callable[[], object]) -> object:
        self._tell(events.WorkerStarted())
        if not work:
            return self._with_failures_recorded(call)
        watcher = Watcher(work.function)
        try:
            with watcher:
                result = self._with_failures_recorded(call)
        except SystemExit as ending:
            if not ending.code:
                self._tell_of_guard(watcher.guard, work)
            raise
        self._tell_of_guard(watcher.guard, work)
        return result

    def _tell_of_guard(self, guard: str, work: _Work) -> None:
        if guard:
            self._worked_in = None
            self._tell(events.WorkerLeft(guard, work.is_the_case))

    def _with_failures_recorded(self, call: Callable[[], object]) -> object:
        try:
            return call()
        except BaseException as raised:
            # The frameworks' starters catch a rank's error, hand it to the parent, and exit.
            error = raised.__context__ if isinstance(raised, SystemExit) and raised.code else raised
            if error and not isinstance(error, SystemExit | KeyboardInterrupt):
                member.record_failure(progress.traceback_of(error))
            raise

    def _tell(self, event: events.Event) -> None:
        recorder.record(event, self._cases_process)


def _work_in(target: Any, arguments: Sequence[object]) -> _Work | None:
    """The test's function that a worker is there to run. A framework's starter gets it as an argument."""
    owner, unittest = getattr(target, "__self__", None), sys.modules.get("unittest")
    if unittest and isinstance(owner, type) and issubclass(owner, unittest.TestCase):
        names = [each for each in arguments if isinstance(each, str) and each.startswith("test")]
        return next((_Work(getattr(owner, name), is_the_case=True) for name in names if hasattr(owner, name)), None)
    level: list[Any] = [target]
    for depth in range(_DEEPEST_ARGUMENT):
        level = [each.func if isinstance(each, functools.partial) else each for each in level]
        if own := {each for each in level if _is_the_tests(each)}:
            return _Work(own.pop()) if len(own) == 1 else None
        inner = [part for each in level if type(each) in (tuple, list) for part in each[:_MOST_ARGUMENTS]]
        level = inner[:_MOST_ARGUMENTS] if depth else list(arguments[:_MOST_ARGUMENTS])
    return None


def _is_the_tests(value: object) -> bool:
    if not inspect.isfunction(value) and not inspect.ismethod(value):
        return False
    code = getattr(inspect.unwrap(value), "__code__", None)
    return bool(code and is_among_tests(code.co_filename))
