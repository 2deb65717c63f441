"""Exceptions that end a thread or a multiprocessing child, which no test runner counts."""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable
from typing import Any

from gen_tests.protocol import events, recorder, variables
from gen_tests.rank.cases import progress

__unittest = True

_owner = 0  # the process that runs the cases


def watch() -> None:
    global _owner
    watch_threads()
    if not _owner:
        _owner = os.getpid()
        _claim_children()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=_after_fork)


def watch_spawned_child(owner: int) -> None:
    """In an interpreter that multiprocessing has started, with `spawn` or as its fork server."""
    global _owner
    _owner = owner
    watch_threads()
    _claim_children()
    _watch_process_targets()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_claim_children)


def watch_threads() -> None:
    """Called again before each case, since pytest and others put their own hook in place of ours."""
    if not isinstance(threading.excepthook, _ThreadHook):
        threading.excepthook = _ThreadHook(threading.excepthook)


class _ThreadHook:
    def __init__(self, previous: Callable[[threading.ExceptHookArgs], object]) -> None:
        self._previous = previous

    def __call__(self, ending: threading.ExceptHookArgs) -> None:
        # A hook that a case has put over ours decides for itself what the exception means.
        if ending.exc_value is not None and threading.excepthook is self:
            _report(ending.exc_value, "a thread", ending.thread.name if ending.thread else "")
        self._previous(ending)


def _claim_children() -> None:
    """The start-up hook watches a spawned child only if this is its parent, and not some program that a case ran."""
    os.environ[variables.CASES_PROCESS] = f"{os.getpid()} {_owner}"


def _after_fork() -> None:
    _claim_children()
    if "multiprocessing.process" in sys.modules:
        _watch_process_targets()


def _watch_process_targets() -> None:
    from multiprocessing.process import BaseProcess

    bootstrap = BaseProcess._bootstrap  # type: ignore[attr-defined]
    if bootstrap.__module__ == __name__:
        return

    def watched_bootstrap(process: Any, *arguments: object, **keywords: object) -> object:
        run = process.run

        def watched_run() -> None:
            from gen_tests.rank.cases.workers import Worker

            try:
                Worker(_owner, _CaseOfOwner().now).run(process, run)
            except BaseException as error:
                _report(error, "a child process", process.name)
                raise

        process.run = watched_run
        return bootstrap(process, *arguments, **keywords)

    BaseProcess._bootstrap = watched_bootstrap  # type: ignore[attr-defined]


def _report(error: BaseException, place: str, name: str) -> None:
    if isinstance(error, SystemExit | KeyboardInterrupt):
        return
    case = recorder.current_case() if os.getpid() == _owner else _CaseOfOwner().now()
    if not _is_failed_check(error):
        recorder.note(f"{type(error).__name__} ended {place}{f' of {case}' if case else ''}")
    elif case:
        progress.failed(case, f"In {place}, {name}:\n{progress.traceback_of(error)}", error)
    else:
        progress.crashed(f"{place}, {name}", progress.traceback_of(error), error)


class _CaseOfOwner:
    """What a child has inherited may be stale: a fork server, for one, outlives the case that started it."""

    def __init__(self) -> None:
        self._log, self._case = progress.event_log(), ""

    def now(self) -> str:
        for each in self._log.read_new() if self._log else ():
            if each.pid == _owner and isinstance(each.event, events.CaseStarted | events.CaseEnded):
                self._case = each.event.case if isinstance(each.event, events.CaseStarted) else ""
        return self._case


def _is_failed_check(error: BaseException) -> bool:
    """pytest.fail() and pytest.raises() raise an exception of their own."""
    kind = type(error)
    return isinstance(error, AssertionError) or (kind.__name__ == "Failed" and hasattr(error, "pytrace"))
