"""This machine's paths in the words of CMake's variables, so that a list is right on every machine."""

from __future__ import annotations

import os
import re
import shutil
import sys
from pathlib import Path

from gen_tests.base.files import is_within
from gen_tests.generate.tree import tree_root

# What stands before a whole path: nothing, a mark that no relative path has, or an option such as -I.
_BEFORE = r"(?P<before>^|[^\w./})*+~-]|://|(?<![\w/])-[A-Za-z]+)"
_PATH = re.compile(rf"{_BEFORE}(?P<path>(?P<top>/[\w.+-]+)[\w./+-]*)")
_ON_EVERY_MACHINE = re.compile(r"/(dev|proc|sys)/.*|/tmp/?|/bin/(ba)?sh")
_CMAKES_OWN = re.compile(r"_|CMAKE_(?!(CTEST_)?COMMAND$|\w+_COMPILER$)|GenTests_|\w+_(SOURCE|BINARY)_DIR$")


class Paths:
    def __init__(self, cache: dict[str, str]) -> None:
        self.source, self.build = cache["CMAKE_HOME_DIRECTORY"], cache["CMAKE_CACHEFILE_DIR"]
        self._own = {self.source: "${CMAKE_SOURCE_DIR}", self.build: "${CMAKE_BINARY_DIR}"}
        self._spellings = {os.path.realpath(path): path for path in self._own}
        self._own = {real: self._own[path] for real, path in self._spellings.items()} | self._own
        self._cached = {
            value.rstrip("/"): f"${{{name}}}"
            for name, value in sorted(cache.items(), reverse=True)
            if os.path.isabs(value) and value.rstrip("/").count("/") > 1 and not _CMAKES_OWN.match(name)
        }
        top = str(tree_root(Path(self.source)))
        is_a_repository = os.path.exists(os.path.join(top, ".git"))
        self._above = {top: f"${{CMAKE_SOURCE_DIR}}/{os.path.relpath(top, self.source)}"} if is_a_repository else {}

    def portable(self, text: str) -> str:
        """Raises ValueError if a path of this machine is left."""
        if "${" in text:
            raise ValueError(f"a cell would expand the ${{...}} of {text}")
        for variables in (self._own, self._cached, self._above):
            for path in sorted(variables, key=len, reverse=True):
                text = re.sub(rf"{_BEFORE}{re.escape(path)}(?![\w.+-])", rf"\g<before>{variables[path]}", text)
        for found in _PATH.finditer(text):
            if os.path.lexists(found["top"]) and not _ON_EVERY_MACHINE.fullmatch(found["path"]):
                raise ValueError(f"{found['path']} is a path of this machine; put it into a cache variable")
        return text

    def as_cmake_spells(self, path: str) -> str:
        """CTest gives a test's folder without the links through which the tree was configured."""
        real = max((each for each in self._spellings if is_within(path, each)), key=len, default="")
        return self._spellings[real] + path.removeprefix(real) if real else path

    def folder(self, path: str, beside: Path) -> str:
        """From the list's folder `beside`, if it is among the sources."""
        whole = os.path.normpath(path)
        is_a_source = is_within(whole, self.source) or is_within(whole, str(beside))
        is_built = is_within(whole, self.build) and not is_within(str(beside), self.build)
        return os.path.relpath(path, beside) if is_a_source and not is_built else self.portable(path)

    def import_folder(self, path: str, beside: Path) -> str:
        """The same. A project may be one folder of a tree, and import from the others."""
        try:
            return self.folder(path, beside)
        except ValueError:
            shared = os.path.commonpath([path, beside])
            if shared.count("/") < 2 or is_within(os.path.expanduser("~"), shared) or "site-packages" in path:
                raise
            return os.path.relpath(path, beside)

    def variable_for(self, path: str) -> str:
        """Blank unless a cache variable has just this value."""
        return self._cached.get(path, "")

    def program(self, path: str) -> str:
        name = os.path.basename(path)
        try:
            return self.variable_for(path) or self.portable(path)
        except ValueError:
            if os.path.realpath(shutil.which(name) or "") != os.path.realpath(path):
                raise
            return name

    def is_the_projects(self, path: str) -> bool:
        """A virtual environment may lie among the sources."""
        is_inside = is_within(path, self.source) or is_within(path, self.build)
        return is_inside and not is_within(path, sys.prefix)

    def without_them(self, name: str) -> str:
        """A test's name may be made of a path."""
        for path in sorted(self._own, key=len, reverse=True):
            name = name.replace(f"{path}/", "")
        return name
