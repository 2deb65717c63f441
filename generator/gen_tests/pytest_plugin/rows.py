"""From a test file to its row, and to the tests that CMake makes of it. Only CMake can evaluate a row's cells."""

from __future__ import annotations

import functools
import hashlib
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from gen_tests.base.errors import display_path
from gen_tests.buildtree.manifest import Spec
from gen_tests.drive import configure, names, project
from gen_tests.drive.project import Project
from gen_tests.explain.configured import read_build
from gen_tests.generate.tree import find_lists
from gen_tests.model import LIST_NAME, Row
from gen_tests.testlist import read_list


@dataclass(frozen=True)
class Tests:
    build: Path
    specs: list[Spec]  # all that its row makes
    why_none: str = ""


class Rows:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._list_in = functools.cache(lambda folder: read_list(folder / LIST_NAME, require_files=False))
        self._tree_for = functools.cache(self._configure)

    def asks_for_ranks(self, file: Path) -> bool:
        """A row with a mistake may have meant to, and configuring will name the mistake."""
        mistaken = {each.line for each in self._list_in(file.parent).diagnostics if each.is_error}
        return any((row.ranks or row.line in mistaken) and not row.command for row in self._rows_of(file))

    def tests_of(self, file: Path) -> Tests:
        """Raises InputError."""
        folder = file.parent.resolve()
        build, specs = self._tree_for(folder)
        own = [spec for spec in specs if names.is_of_row(spec.name, file.stem)]
        rows = self._rows_of(file)
        place = f"{display_path(file.with_name(LIST_NAME))}:{rows[0].line}"
        if all(row.disabled for row in rows):
            return Tests(build, own, f"disabled in {place}: {rows[0].disabled}")
        return Tests(build, own, f"the os, arch or conditions of {place} do not hold in {display_path(build)}")

    def _rows_of(self, file: Path) -> list[Row]:
        return [row for row in self._list_in(file.parent).rows if row.name == file.stem]

    def _configure(self, folder: Path) -> tuple[Path, list[Spec]]:
        """The project's own build tree knows its switches. Without one that has this list, we keep our own."""
        if found := project.configured_around(folder):
            specs = _specs_after_update(found, find_lists(found.source) if found.has_only_lists else [], folder)
            if specs or folder / LIST_NAME in read_build(found.build).lists:
                return found.build, specs
        root = self._config.rootpath.resolve()
        own = Project(root if folder.is_relative_to(root) else folder, self._own_folder(folder), has_only_lists=True)
        return own.build, _specs_after_update(own, [folder / LIST_NAME], folder)

    def _own_folder(self, folder: Path) -> Path:
        if cache := getattr(self._config, "cache", None):
            try:
                parent: Path = cache.mkdir("gen_tests")
            except OSError:
                pass  # the sources are read-only
            else:
                return parent.resolve() / hashlib.sha256(os.fsencode(folder)).hexdigest()[:12]
        temporary = tempfile.mkdtemp(prefix="gen_tests-")
        self._config.add_cleanup(lambda: shutil.rmtree(temporary, ignore_errors=True))
        return Path(temporary).resolve()


def _specs_after_update(found: Project, lists: list[Path], folder: Path) -> list[Spec]:
    configure.bring_up_to_date(found, lists, [], say=lambda text: None)
    return [spec for spec in names.specs_of(found.build) if Path(spec.source).resolve() == folder]
