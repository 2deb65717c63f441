"""Importing a test module under the name that its packages give it."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Mapping
from types import ModuleType

from gen_tests.protocol import variables


def folder_of_modules(env: Mapping[str, str]) -> str:
    return env.get(variables.MODULES_FOLDER) or os.getcwd()


def find(name: str, first_folder: str, import_path: list[str]) -> str | None:
    """The file of a row's module. Imports nothing."""
    parts = name.split(".")
    for folder in [first_folder, *import_path]:
        for path in (os.path.join(folder, f"{name}.py"), os.path.join(folder, *parts) + ".py"):
            if os.path.isfile(path):
                return os.path.abspath(path)
    return None


def packages_of(path: str) -> list[str]:
    """The folders with an __init__.py that hold the file, outermost first. Unlike pytest, it allows a dash."""
    packages: list[str] = []
    folder = os.path.dirname(path)
    while os.path.isfile(os.path.join(folder, "__init__.py")):
        name = os.path.basename(folder)
        if not name or "." in name:
            break
        packages.insert(0, folder)
        folder = os.path.dirname(folder)
    return packages


def root_and_name(path: str) -> tuple[str, str]:
    """The folder from which the file is imported, and under which name."""
    packages = packages_of(path)
    if packages and _is_taken(packages[0]):
        packages = []
    stem = os.path.basename(path).removesuffix(".py")
    return os.path.dirname(packages[0] if packages else path), ".".join([*map(os.path.basename, packages), stem])


def import_file(path: str) -> ModuleType:
    root, name = root_and_name(path)
    if sys.path[:1] != [root]:
        sys.path.insert(0, root)
    return importlib.import_module(name)


def offer_siblings(folder: str, import_path: list[str]) -> None:
    """A package's modules go last, since names such as `types` are fair there."""
    if os.path.isfile(os.path.join(folder, "__init__.py")):
        import_path.append(folder)
    else:
        import_path.insert(0, folder)


def _is_taken(package: str) -> bool:
    """Whether another module of that name has been imported, as for a folder of tests called `collections`."""
    imported = sys.modules.get(os.path.basename(package))
    return imported is not None and package not in getattr(imported, "__path__", ())
