"""One test file as the cells of a row."""

from __future__ import annotations

import ast
import functools
from dataclasses import dataclass, field
from pathlib import Path

from gen_tests.adopt import module_text
from gen_tests.adopt.cells import can_be_a_name
from gen_tests.adopt.from_files import launchers
from gen_tests.model import PYTHON_LAUNCHER


@dataclass
class NewRow:
    file: Path
    cells: dict[str, str]
    proposals: dict[str, str] = field(default_factory=dict)  # by column, why
    loses_its_main: bool = False


class Rows:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._parsed = functools.cache(module_text.parsed)

    def of(self, file: Path) -> NewRow:
        """Raises ValueError with the reason why it gets none."""
        if not can_be_a_name(file.stem):
            raise ValueError("a row's name is letters, digits, _ and -; rename the file")
        if file.name == PYTHON_LAUNCHER:
            raise ValueError("in a list, that name stands for the runner of modules")
        row = NewRow(file, {"name": file.stem})
        # A script beside a module of its name is that module's launcher.
        if (script := file.with_suffix(".sh")).is_file():
            row.cells["launcher"] = script.name
        module = self._parsed(file) if file.suffix == ".py" else None
        if module:
            self._add_framework(row, module if script.is_file() else _choose_how_it_runs(row, module))
        return row

    def _add_framework(self, row: NewRow, module: ast.Module) -> None:
        folders = [folder for folder in row.file.parents if folder.is_relative_to(self._root)]
        files = [folder / "conftest.py" for folder in folders if (folder / "conftest.py").is_file()]
        conftests = [each for each in map(self._parsed, files) if each]
        used = [adapter for each in (module, *conftests) for adapter in module_text.frameworks_of(each)]
        for adapter in used if "launcher" not in row.cells else ():
            habits = adapter.habits()
            if habits and (sign := launchers.sign_in(module, conftests, habits)):
                size = launchers.size_in(row.file.read_text(encoding="utf-8", errors="replace"), habits)
                row.cells |= {"framework": adapter.name, "ranks": str(size)}
                row.proposals["ranks"] = sign
                return
        if used:
            row.cells["framework"] = used[0].name


def _choose_how_it_runs(row: NewRow, module: ast.Module) -> ast.Module:
    """Returns the part of it that then runs. Raises ValueError if it is no test."""
    has_cases = module_text.defines_cases(module)
    if not has_cases and not module_text.is_a_script(module):
        raise ValueError("its text shows no test")
    if not has_cases or module_text.main_feeds_its_tests(module):
        row.cells["command"] = f"python {row.file.name}"
        row.proposals["command"] = "it is written as a script"
        return module
    row.loses_its_main = module_text.main_does_more(module)
    blocks = module_text.main_blocks(module)
    return ast.Module([each for each in module.body if each not in blocks], [])
