"""Finding a project's pytest set-up without importing pytest, which costs more than most tests."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from gen_tests.base.files import folders_above, is_within
from gen_tests.protocol import variables
from gen_tests.rank.cases.importing import packages_of

# In pytest's order, each with the section that makes it pytest's.
_INI_FILES = {
    "pytest.toml": "",
    ".pytest.toml": "",
    "pytest.ini": "",
    ".pytest.ini": "",
    "pyproject.toml": r"^\s*\[\s*tool\s*\.\s*pytest\s*[.\]]",
    "tox.ini": r"^\[pytest\]",
    "setup.cfg": r"^\[tool:pytest\]",
}


class Setup(NamedTuple):
    path: str  # of the module, in the mirror wherever that will do
    root: str
    ini_file: str
    exists: bool

    def options(self) -> list[str]:
        """Left to itself, pytest would look in the build tree's parents."""
        return ["-c", self.ini_file or os.devnull, f"--rootdir={self.root}", f"--confcutdir={self.root}"]


def find(path: str, env: Mapping[str, str]) -> Setup:
    """A test runs in a mirror of the sources, so the set-up is looked for from the file that `path` stands for."""
    mirror, project = env.get(variables.MIRROR, ""), env.get(variables.PROJECT, "")
    source = path.removeprefix(mirror) if mirror and is_within(path, mirror) else path
    folders = folders_above(source)
    ini_file = next(filter(None, map(_ini_file_in, folders)), "")
    # Without an ini file, it is as if pytest were started at the project's top.
    root = os.path.dirname(ini_file) or (project if project and is_within(source, project) else folders[0])
    exists = bool(ini_file or conftests(source, root) or env.get("PYTEST_ADDOPTS") or env.get("PYTEST_PLUGINS"))
    needed = [ini_file or root, *conftests(source, root), *(f"{each}/__init__.py" for each in packages_of(source))]
    if source == path or not all(os.path.exists(mirror + each) for each in needed):
        return Setup(source, root, ini_file, exists)
    return Setup(path, mirror + root, ini_file and mirror + ini_file, exists)


def conftests(path: str, root: str) -> list[str]:
    """In the order in which pytest loads them."""
    files = (os.path.join(folder, "conftest.py") for folder in reversed(folders_above(path)) if is_within(folder, root))
    return list(filter(os.path.isfile, files))


def _ini_file_in(folder: str) -> str:
    for name, section in _INI_FILES.items():
        path = os.path.join(folder, name)
        try:
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                text = file.read()
        except OSError:
            continue
        if not section or ("pytest" in text and re.search(section, text, re.MULTILINE)):
            return path
    return ""
