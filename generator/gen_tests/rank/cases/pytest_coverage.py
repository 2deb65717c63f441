"""pytest-cov on several ranks, which would erase and combine one another's data. PYTEST_DONT_REWRITE

Each rank measures into a folder of its own. The last to finish combines them all, and it alone reports.
"""

from __future__ import annotations

import contextlib
import glob
import itertools
import os
import shutil
from collections.abc import Generator
from typing import Any

import pytest

from gen_tests.base.locking import alone_in
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.protocol import variables

Wrapper = Generator[None, Any, None]

_runs = itertools.count(1)


class RanksCoverage:
    """A plugin for one run of pytest in a rank."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Wrapper:
        options = early_config.known_args_namespace
        if getattr(options, "cov_source", None) and not getattr(options, "no_cov", False):
            with or_stand_down("joining the ranks' coverage"):
                early_config.pluginmanager.register(_Measurement(early_config))
        yield


class _Measurement:
    """Made before pytest-cov starts."""

    def __init__(self, config: pytest.Config) -> None:
        import coverage

        self._options = config.known_args_namespace
        self._wanted_file = os.path.abspath(coverage.Coverage(config_file=self._options.cov_config).config.data_file)
        self._folder = os.path.join(os.environ[variables.FOLDER], f"coverage-{next(_runs)}")
        self._own_file = os.path.join(self._folder, os.environ[variables.RANK], "data")
        self._ranks = int(os.environ[variables.RANKS_ON_HOST])
        self._turn = contextlib.ExitStack()
        self._is_last = False
        os.makedirs(os.path.dirname(self._own_file), exist_ok=True)
        patch = pytest.MonkeyPatch()
        patch.setenv("COVERAGE_FILE", self._own_file)
        config.add_cleanup(patch.undo)

    @pytest.hookimpl(hookwrapper=True, trylast=True, specname="pytest_runtestloop")
    def pytest_before_it_combines(self) -> Wrapper:
        yield
        self._turn.enter_context(alone_in(self._folder))
        finished = glob.glob(os.path.join(glob.escape(self._folder), "*", "finished"))
        self._is_last = len(finished) >= self._ranks - 1
        if not self._is_last:
            self._options.cov_report, self._options.cov_fail_under = {}, None
            return
        if self._options.cov_append and os.path.exists(self._wanted_file):
            finished.append(self._wanted_file)
        for number, path in enumerate(finished):
            shutil.copyfile(path, f"{self._own_file}.other{number}")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True, specname="pytest_runtestloop")
    def pytest_after_it_has_reported(self) -> Wrapper:
        with self._turn:
            yield
            if os.path.exists(self._own_file):
                shutil.copyfile(self._own_file, os.path.join(os.path.dirname(self._own_file), "finished"))
                if self._is_last:
                    os.makedirs(os.path.dirname(self._wanted_file), exist_ok=True)
                    shutil.copyfile(self._own_file, self._wanted_file)
