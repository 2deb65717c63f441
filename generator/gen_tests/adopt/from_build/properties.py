"""A test's CTest properties as cells, and as CMake where no column has them."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gen_tests.adopt.cells import Cells, joined, label_cells
from gen_tests.adopt.from_build.paths import Paths
from gen_tests.base.errors import EXIT_SKIPPED
from gen_tests.keywords import TEXT_PROPERTIES

# Properties that mean the same for a row's test, and so are set on it after the rows.
Carried = dict[str, list[str]]

_CARRIED = (
    *("DEPENDS", "FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP", "RESOURCE_LOCK", "PROCESSORS"),
    *("WILL_FAIL", "REQUIRED_FILES", "ATTACHED_FILES", "ATTACHED_FILES_ON_FAIL"),
)
_IN_CELLS = (
    *("TIMEOUT", "LABELS", "RUN_SERIAL", "DISABLED", "WORKING_DIRECTORY", "ENVIRONMENT", "ENVIRONMENT_MODIFICATION"),
    *TEXT_PROPERTIES.values(),
)
# The supervisor does these itself.
_NEEDLESS = {"SKIP_RETURN_CODE": EXIT_SKIPPED, "SKIP_REGULAR_EXPRESSION": [r"\[  SKIPPED \]"]}
_ONLY_FOR_TOOLS = ("COST", "DEF_SOURCE_LINE", "_")


def plain_cells(properties: Mapping[str, Any], default_timeout: int) -> Cells:
    """Raises ValueError for a property that would mean something else, or nothing, for a row's test."""
    for name, value in properties.items():
        is_known = name in (*_IN_CELLS, *_CARRIED) or name.startswith(_ONLY_FOR_TOOLS)
        if value is not False and not is_known and _NEEDLESS.get(name) != value:
            raise ValueError(f"no cell stands for {name}")
    return {
        "timeout": str(math.ceil(properties.get("TIMEOUT", 0)) or default_timeout),
        **label_cells(properties.get("LABELS", [])),
        "run_serial": "1" if properties.get("RUN_SERIAL") else "",
        "disabled": "DISABLED in CMake" if properties.get("DISABLED") else "",
        **{column: properties.get(name, "") for column, name in TEXT_PROPERTIES.items()},
    }


def carried(properties: Mapping[str, Any], ranks: int, paths: Paths) -> Carried:
    values = {name: properties[name] for name in _CARRIED if properties.get(name)}
    if values.get("PROCESSORS") == max(ranks, 1):
        del values["PROCESSORS"]
    items = {name: value if isinstance(value, list) else [str(value).upper()] for name, value in values.items()}
    return {name: each if name == "DEPENDS" else list(map(paths.portable, each)) for name, each in items.items()}


def environment(
    properties: Mapping[str, Any], of_the_command: Mapping[str, str], folder: str, beside: Path, paths: Paths
) -> tuple[dict[str, str], list[str]]:
    """The variables for the envs cell, and the modifications that it cannot say. The test runs in `folder`."""
    variables = dict(item.split("=", 1) for item in properties.get("ENVIRONMENT", []) if "=" in item)
    modifications = []
    for item in properties.get("ENVIRONMENT_MODIFICATION", []):
        name, _, change = item.partition("=")
        operation, _, value = change.partition(":")
        if operation == "set":
            variables[name] = value
        elif (name, operation) == ("PYTHONPATH", "path_list_prepend"):
            variables[name] = f"{value}:{variables.get(name, '')}"
        elif name in variables:
            raise ValueError(f"it both sets and modifies {name}")
        else:
            modifications.append(f"{name}={operation}:{paths.portable(value)}")
    envs = {}
    for name, value in (variables | dict(of_the_command)).items():
        entries = value.split(":")
        # What $ENV{PATH} and its like were when CMake ran. The test inherits those anyway.
        inherited = os.environ.get(name, "").split(":") if name.endswith("PATH") else []
        own = [each for each in entries if each and (each not in inherited or paths.is_the_projects(each))]
        if name == "PYTHONPATH":
            envs[name] = ":".join(paths.import_folder(os.path.join(folder, each), beside) for each in own)
        elif len(entries) > 1 and set(entries) & set(inherited):
            modifications += [f"{name}=path_list_prepend:{paths.portable(each)}" for each in reversed(own)]
        else:
            envs[name] = paths.portable(value)
    return {name: value for name, value in envs.items() if value or name != "PYTHONPATH"}, modifications


def envs_cell(variables: Mapping[str, str]) -> str:
    return joined(f"{name}={value}" for name, value in variables.items())
