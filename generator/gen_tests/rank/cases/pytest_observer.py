"""Following any run of pytest: ours, a script's or a launcher's. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import inspect
import os
import threading
from collections.abc import Generator
from typing import Any

import pytest

from gen_tests.protocol import current, recorder, variables
from gen_tests.rank.cases import background, body, lacks, progress, selection
from gen_tests.rank.cases.pytest_coverage import RanksCoverage

Wrapper = Generator[None, Any, None]

# Before 8.4, pytest skips what it cannot run.
_NEVER_RUN = ("async def function and no async plugin", "yield tests were removed")
# The options of plugins that run cases in other processes: what each is called, and the value that turns it off.
_ELSEWHERE: dict[str, tuple[str, object]] = {
    "numprocesses": ("-n", None),
    "dist": ("--dist", "no"),
    "distload": ("-d", False),
    "tx": ("--tx", []),
    "looponfail": ("--looponfail", False),
    "forked": ("--forked", False),
    "isolate": ("--isolate", False),
    "workers": ("--workers", None),
}


def install(in_a_rank: bool) -> None:
    """Not through PYTEST_PLUGINS, which other interpreters would inherit, nor an entry point, which may be off."""
    manager: Any = pytest.PytestPluginManager
    consider_env = manager.consider_env

    def with_observer(plugins: pytest.PytestPluginManager) -> None:
        consider_env(plugins)
        if not progress.has_runner():
            plugins.register(Observer())
            if in_a_rank:
                plugins.register(_KeepCasesHere())
            if in_a_rank and int(os.environ.get(variables.RANKS_ON_HOST, "1")) > 1:
                plugins.register(RanksCoverage())

    manager.consider_env = with_observer


def case_id(nodeid: str) -> str:
    """In unittest's form: module.Class.test."""
    path, _, inside = nodeid.partition("::")
    module = path.rpartition("/")[2].removesuffix(".py")
    names, bracket, parameters = inside.partition("[")
    dotted = names.split(".")
    if module in dotted[:-1]:  # a doctest, whose name begins with its packages and its module
        return ".".join(dotted[dotted.index(module) :])
    return ".".join(filter(None, [module, *names.split("::")])) + bracket + parameters


class _KeepCasesHere:
    def __init__(self) -> None:
        self._dropped: list[str] = []

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Wrapper:
        for name, (flag, off) in _ELSEWHERE.items():
            if getattr(config.option, name, off) not in (off, 0, None):
                setattr(config.option, name, off)
                self._dropped.append(flag)
        yield

    def pytest_collection_finish(self) -> None:
        for flag in self._dropped:
            recorder.note(f"pytest's {flag} was dropped, so that the cases run in the rank")


class Observer:
    def __init__(self) -> None:
        self._exits = contextlib.ExitStack()
        self._error: BaseException | None = None
        self._workers_run_the_cases = False
        self._subtests: set[str] = set()  # the outcomes of the running case's

    def pytest_configure(self, config: pytest.Config) -> None:
        progress.prepare_selection()
        if expression := selection.wanted.expression:
            own = config.option.keyword.strip()
            config.option.keyword = f"({own}) and ({expression})" if own else expression

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._exits.enter_context(progress.runner())
        # Each of xdist's workers is observed by itself.
        self._workers_run_the_cases = session.config.pluginmanager.has_plugin("dsession")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self) -> None:
        if not self._workers_run_the_cases:
            self._exits.enter_context(progress.children_unobserved())

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        self._exits.close()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        report = (yield).get_result()
        name = case_id(report.nodeid) or collector.name
        if report.failed:
            raised = getattr(getattr(report, "call", None), "excinfo", None)
            progress.crashed(f"the import of {name}", report.longreprtext, raised.value if raised else None)
        elif report.skipped:
            progress.skipped(name, _skip_reason(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        if unwanted := [item for item in items if not selection.wanted.has_id(case_id(item.nodeid))]:
            config.hook.pytest_deselected(items=unwanted)
            items[:] = [item for item in items if selection.wanted.has_id(case_id(item.nodeid))]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Wrapper:
        # Under xdist the controller plans, since a worker collects every case but is given only some.
        is_spread = self._workers_run_the_cases or hasattr(session.config, "workerinput")
        if not is_spread and not session.config.option.collectonly:
            progress.plan(case_id(item.nodeid) for item in session.items)
        if (yield).excinfo is None:
            progress.close_plan()

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if not progress.has_planned():
            progress.plan(map(case_id, ids))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        if not self._workers_run_the_cases:
            background.watch_threads()
            progress.start(case_id(nodeid))
            self._subtests.clear()

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if not self._workers_run_the_cases:
            if "passed" in self._subtests:  # only now is it known whether they all left through a guard
                progress.passed(case_id(nodeid))
            progress.end(case_id(nodeid))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Wrapper:
        # Before 8.4, pytest puts in a hook for each phase. One that a fixture has put in is the case's own affair.
        if getattr(threading.excepthook, "__module__", None) == "_pytest.threadexception":
            background.watch_threads()
        current.body = recorder.current_case()
        yield
        current.body = ""

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> Wrapper:
        function = pyfuncitem.obj
        # Plugins know such functions by their kind, which a wrapper would hide.
        kinds = (inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction)
        if not any(is_kind(function) for is_kind in kinds):
            pyfuncitem.obj = body.observed(function, may_be_awaited=True)
        yield
        pyfuncitem.obj = function

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Wrapper:
        report = (yield).get_result()
        self._error = call.excinfo.value if call.excinfo else None
        may_lack = lacks.is_possible() and (report.failed or hasattr(report, "wasxfail"))
        if self._error and may_lack and (reason := lacks.reason_to_skip(progress.traceback_of(self._error))):
            vars(report).pop("wasxfail", None)
            report.outcome, report.longrepr = "skipped", (report.location[0], report.location[1] or 0, reason)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        case, error, self._error = case_id(report.nodeid), self._error, None
        if self._workers_run_the_cases:
            return
        if type(report).__name__.lower() == "subtestreport":  # pytest's own, or that of its earlier plugin
            self._subtests.add(report.outcome)
        if report.failed:
            progress.failed(case, report.longreprtext, error)
        elif report.skipped and any(words in _skip_reason(report) for words in _NEVER_RUN):
            progress.failed(case, f"it did not run: {_skip_reason(report)}")
        elif report.skipped and not (hasattr(report, "wasxfail") and report.when == "call"):
            progress.skipped(case, _skip_reason(report))
        elif report.when == "call" and (not self._subtests or hasattr(report, "wasxfail")):
            progress.passed(case, is_plain=not hasattr(report, "wasxfail"))


def _skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        return report.longrepr[2].removeprefix("Skipped: ")
    return str(getattr(report, "wasxfail", report.longrepr))
