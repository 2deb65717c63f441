"""Makes plain pytest run a module on the ranks that its row asks for. PYTEST_DONT_REWRITE

pytest loads this in every environment that has gen_tests, so it imports nothing until it has seen a list.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import pathlib

    import pytest

_RANKS_PLUGIN = "gen_tests.ranks"


def pytest_addoption(pluginmanager: "pytest.PytestPluginManager") -> None:
    # pytest would rewrite the assertions of our whole package, which would slow every rank that uses pytest.
    getattr(pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("gen_tests")


def pytest_pycollect_makemodule(module_path: "pathlib.Path", parent: "pytest.Collector") -> "pytest.Module | None":
    if not module_path.with_name("testslist.csv").is_file():
        return None
    from gen_tests.protocol import variables

    if variables.FOLDER in os.environ or "gen_tests.rank.main" in sys.modules:  # below our supervisor
        return None
    from gen_tests.pytest_plugin.ranks import Ranks

    plugins = parent.config.pluginmanager
    ranks = plugins.get_plugin(_RANKS_PLUGIN)
    if not isinstance(ranks, Ranks):
        ranks = Ranks(parent.config)
        plugins.register(ranks, _RANKS_PLUGIN)
    return ranks.collector_for(module_path, parent)
