"""The hooks that take a module's cases out of pytest's process, and bring their outcomes back."""

from __future__ import annotations

import os
import time
from pathlib import Path
from typing import Literal

import pytest

from gen_tests.frameworks.registry import BUILT_IN
from gen_tests.outcome import Outcome
from gen_tests.pytest_plugin import item_outcomes, launch
from gen_tests.pytest_plugin.collection import RankedModule, WholeModule, ids_of
from gen_tests.pytest_plugin.item_outcomes import ItemOutcome
from gen_tests.pytest_plugin.rows import Rows

_OUTCOMES: dict[Outcome, Literal["passed", "skipped"]] = {Outcome.PASSED: "passed", Outcome.SKIPPED: "skipped"}


class Ranks:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._rows = Rows(config)
        # As it is before any of our modules is imported here: what one sets must not reach the ranks of another.
        self._env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_XDIST_")}
        self._outcomes: dict[pytest.Item, ItemOutcome] = {}

    def collector_for(self, path: Path, parent: pytest.Collector) -> pytest.Module | None:
        if _is_a_rank_already(self._env) or not self._rows.asks_for_ranks(path):
            return None
        module = RankedModule.from_parent(parent, path=path)
        module.rows = self._rows
        return module

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool | None:
        """In place of pytest's own, since fixtures and skip marks are for the ranks to evaluate."""
        module = item.getparent(RankedModule)
        if module is None:
            return None
        hooks = item.ihook
        hooks.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        if item not in self._outcomes:
            self._run(module, item)
        of_item = self._outcomes.pop(item)
        item.add_report_section("call", "stdout", of_item.output)
        hooks.pytest_runtest_logreport(report=_report(item, "setup", ItemOutcome(Outcome.PASSED)))
        hooks.pytest_runtest_logreport(report=_report(item, "call", of_item))
        # An earlier test of this process has left open the fixtures that it took this one to share.
        ending = pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(nextitem), "teardown")
        hooks.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, ending))
        hooks.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    def _run(self, module: RankedModule, first: pytest.Item) -> None:
        """One launch for all of the module's selected cases, or one for each test that its row makes."""
        # A worker of xdist is not told which cases it will be given.
        is_worker = hasattr(self._config, "workerinput")
        items = (
            [first] if is_worker else [each for each in first.session.items if each.getparent(RankedModule) is module]
        )
        ids = [ids_of(item) for item in items]
        # With nothing left out, the ranks also run the cases that only they would find.
        is_whole = isinstance(first, WholeModule) or module.found <= {item.nodeid for item in items}
        selected = None if is_whole else [each for names in ids for each in names]
        tests = module.tests
        if not tests.specs:
            self._outcomes |= dict.fromkeys(items, ItemOutcome(Outcome.SKIPPED, tests.why_none))
            return
        launches = [launch.run(self._config, self._env, tests.build, spec, selected) for spec in tests.specs]
        self._outcomes |= dict(zip(items, item_outcomes.of_cases(ids, launches), strict=True))


def _is_a_rank_already(env: dict[str, str]) -> bool:
    """As under `torchrun -m pytest` or `mpiexec pytest`. A rank's variable alone is in many a pod's shell."""
    return any(env.keys() >= set(marks.split()) for adapter in BUILT_IN for marks in adapter.launcher_marks)


def _report(item: pytest.Item, when: Literal["setup", "call"], of_item: ItemOutcome) -> pytest.TestReport:
    details: str | tuple[str, int, str] | None = of_item.text or None
    if of_item.outcome is Outcome.SKIPPED:
        details = (str(item.path), (item.location[1] or 0) + 1, f"Skipped: {of_item.text}")
    report = pytest.TestReport(
        nodeid=item.nodeid,
        location=item.location,
        keywords=dict.fromkeys(item.keywords, 1),
        outcome=_OUTCOMES.get(of_item.outcome, "failed"),
        longrepr=details,
        when=when,
        sections=[("Captured stdout call", of_item.output)] if of_item.output else [],
        duration=of_item.seconds,
    )
    report.stop = time.time()
    report.start = report.stop - of_item.seconds
    return report
