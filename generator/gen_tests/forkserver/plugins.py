"""The installed pytest plugins that a warm parent may import on its ranks' behalf."""

from __future__ import annotations

import importlib.metadata
import os
import re
import sys

from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.statements import Inherited, Reached, Reader

# By their top-level module. They set no variable and patch nothing before a module is collected, unless an option
# or a setting asks them to, and none of those is among the harmless ones.
_KNOWN = (
    r"gen_tests|xdist|_hypothesis_pytestplugin|anyio|typeguard|jaxtyping|faker|flaky|xdoctest|platformdirs"
    r"|pytest_(asyncio|benchmark|cov|flakefinder|forked|html|instafail|metadata|mock|order|repeat"
    r"|rerunfailures|shard|subtests|sugar|timeout)"
)


def import_the_harmless(framework_package: str) -> list[str]:
    """Returns the names of the others."""
    if os.environ.get("PYTEST_DISABLE_PLUGIN_AUTOLOAD"):
        return []
    doubtful = []
    for plugin in importlib.metadata.entry_points(group="pytest11"):
        if re.fullmatch(_KNOWN, plugin.module.partition(".")[0]) or _reads_as_harmless(
            plugin.module, framework_package
        ):
            importlib.import_module(plugin.module)
        else:
            doubtful.append(plugin.name)
    return doubtful


def _reads_as_harmless(module: str, framework_package: str) -> bool:
    """By the rule for a conftest file."""
    reader = Reader(framework_package, list(map(Inherited, sys.path)))
    try:
        reader.read_installed(module)
    except (ColdStart, Reached):
        return False
    return not reader.packages
