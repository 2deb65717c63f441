"""One test of a build tree as a row."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from gen_tests.adopt import module_text
from gen_tests.adopt.cells import Cells, can_be_a_name
from gen_tests.adopt.from_build import commands, modules, properties
from gen_tests.adopt.from_build.commands import Unwrapped
from gen_tests.adopt.from_build.listing import PlainTest
from gen_tests.adopt.from_build.paths import Paths
from gen_tests.base.files import is_within
from gen_tests.keywords import RESERVED_NAMES
from gen_tests.resources.vendors import CUDA_VARIABLE
from gen_tests.testlist import command
from gen_tests.testlist.reader import parse_cell


@dataclass
class NewRow:
    test: PlainTest
    folder: Path  # of its list
    cells: Cells
    carried: properties.Carried
    python: str  # that the test named, if any

    @property
    def name(self) -> str:
        """Of the test that it makes."""
        return ".".join(filter(None, [self.cells["name"], self.cells.get("matrix")]))


class Rows:
    def __init__(self, root: Path, paths: Paths, timeout: int, executables: Callable[[], dict[str, str]]) -> None:
        """`timeout` is for the tests that have none."""
        self._root, self._paths, self._timeout, self._executables = root, paths, timeout, executables

    def of(self, test: PlainTest) -> NewRow:
        """Raises ValueError with the reason why no row can say it."""
        if test.name.endswith("_NOT_BUILT"):
            raise ValueError("its cases are known only once it is built; build the project, and adopt again")
        cells = properties.plain_cells(test.properties, self._timeout)
        start = os.path.join(test.binary, test.properties.get("WORKING_DIRECTORY", ""))
        run = commands.unwrap(test.command, self._paths.as_cmake_spells(start))
        # The supervisor and CTest differ on which crashes and aborts it expects. CMake itself just exits.
        if test.properties.get("WILL_FAIL") and os.path.basename(run.words[0]) != "cmake":
            raise ValueError("no cell stands for WILL_FAIL")
        module = modules.run_by(run.words, run.folder, test)
        module = module if module and self._can_have_a_row(module.file) else None
        if module:
            folder = module.file.parent
            cells |= {"name": module.file.stem, "framework": run.framework or _framework_of(module.file)}
        else:
            folder = test.source
            cells |= {"name": self.name_for(test), "framework": run.framework, "command": self._command(run)}
        cells["ranks"] = str(run.ranks or "")
        cells["working_directory"] = self._paths.folder(os.path.normpath(run.folder), folder)
        variables, modifications = properties.environment(
            test.properties, run.variables, run.folder, folder, self._paths
        )
        variables |= self._launcher(run) | (self._for_a_module(module, variables) if module else {})
        if variables.get(CUDA_VARIABLE) in ("", "-1"):
            cells["gpus"] = "0"
        cells["envs"] = properties.envs_cell(variables)
        _check(cells, variables)
        carried = properties.carried(test.properties, run.ranks, self._paths)
        carried |= {"ENVIRONMENT_MODIFICATION": modifications} if modifications else {}
        return NewRow(test, folder, cells, carried, run.python)

    def name_for(self, test: PlainTest) -> str:
        """Its own, as far as a row can have it."""
        name = re.sub(r"[^A-Za-z0-9_+-]+", "_", self._paths.without_them(test.name))
        return f"test_{name}" if name in RESERVED_NAMES or not re.match(r"\w", name) else name

    def _can_have_a_row(self, module: Path) -> bool:
        is_in_the_build = is_within(str(module), self._paths.build) and self._paths.build != self._paths.source
        is_ours = module.resolve().is_relative_to(self._root) and not is_in_the_build
        return is_ours and can_be_a_name(module.stem)

    def _command(self, run: Unwrapped) -> str:
        program, *arguments = run.words
        path = os.path.normpath(os.path.join(run.folder, program))
        if program != "python" and is_within(path, self._paths.build):
            target = self._executables().get(os.path.realpath(path))
        else:
            target = None
        is_a_file = "/" in program or (program != "python" and os.path.isfile(path))
        return command.join(
            (target or (self._paths.program(path) if is_a_file else program), *map(self._paths.portable, arguments))
        )

    def _for_a_module(self, module: modules.Module, variables: dict[str, str]) -> dict[str, str]:
        """What its command has said in other ways."""
        added = {}
        if module.pytest_options:
            options = self._paths.portable(module.pytest_options)
            added["PYTEST_ADDOPTS"] = f"{variables.get('PYTEST_ADDOPTS', '')} {options}".strip()
        if module.imports_from and Path(module.imports_from) != module.file.parent:
            first = self._paths.folder(module.imports_from, module.file.parent)
            added["PYTHONPATH"] = ":".join(filter(None, [first, variables.get("PYTHONPATH")]))
        return added

    def _launcher(self, run: Unwrapped) -> dict[str, str]:
        """If no variable of CMake's names it, the supervisor looks for the one that fits."""
        variable, path = run.launcher or ("", "")
        return {variable: value} if (value := self._paths.variable_for(path)) else {}


def _framework_of(file: Path) -> str:
    text = module_text.parsed(file)
    used = module_text.frameworks_of(text) if text else []
    return used[0].name if used else ""


def _check(cells: Cells, variables: dict[str, str]) -> None:
    for column, cell in cells.items():
        value, remarks = parse_cell(column, cell) if cell else (None, None)
        is_changed = column == "envs" and dict(value or ()) != variables
        if is_changed or (remarks and remarks.errors):
            raise ValueError(f"no {column} cell can hold {shlex.quote(cell)}")
