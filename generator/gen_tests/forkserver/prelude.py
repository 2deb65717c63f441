"""A rank's prelude: all that would run before its import of the framework. It is read here, and none of it is run."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder

from gen_tests.base.frozen import dataclass
from gen_tests.base.installation import HOOK_FOLDER
from gen_tests.forkserver import pytest_start, sharing
from gen_tests.forkserver.cold import ColdStart
from gen_tests.forkserver.statements import Inherited, Reached, Reader, parsed
from gen_tests.frameworks.registry import adapter_for
from gen_tests.protocol import wire
from gen_tests.protocol.job import Job, JobKind
from gen_tests.rank.cases import importing, pytest_setup


@dataclass(frozen=True, kw_only=True)
class Prelude:
    """One whose statements are harmless. This is what a parent has yet to confirm."""

    first_folders: list[str]  # that it puts on the import path, before the last of the parent's
    last_folders: list[str]
    packages: dict[str, str]  # the installed ones that it imports, each with the place
    uses_pytest: bool
    blocked_plugins: list[str] | None  # None unless pytest loads its plugins before the module's import


wire.declare(Prelude)


def read(job: Job, env: Mapping[str, str]) -> Prelude:
    """Raises ColdStart. Call it in the rank's working directory."""
    package, python_path = adapter_for(job.framework).package, sharing.python_path(env)
    supervisors_path = sharing.python_path(os.environ)
    path = python_path + [each for each in sys.path if each and each not in supervisors_path]
    reader = Reader(package, [each if sharing.is_in_the_mirror(each, env) else Inherited(each) for each in path])
    options = None
    try:
        _read_sitecustomize(reader, python_path)
        if job.kind is JobKind.SCRIPT:
            file = job.words[0]
            reader.path.insert(0, os.path.dirname(file))
            reader.read(parsed(file), file, "__main__", {})
        else:
            setup = _setup_of(job.words[0], reader, env)
            file, options = setup.path, pytest_start.read_options(setup.ini_file, env) if setup.exists else None
            _read_module(reader, setup, options)
    except Reached:
        end = max(index for index, entry in enumerate(reader.path) if isinstance(entry, Inherited))
        return Prelude(
            first_folders=[os.path.abspath(each) for each in reader.path[:end] if not isinstance(each, Inherited)],
            last_folders=list(map(os.path.abspath, reader.path[end + 1 :])),
            packages=reader.packages,
            uses_pytest=reader.uses_pytest,
            blocked_plugins=options.blocked_plugins if options else None,
        )
    raise ColdStart(f"{os.path.basename(file)} does not import {package} at its top level")


def _read_sitecustomize(reader: Reader, python_path: list[str]) -> None:
    """A parent would run it once for all of its ranks."""
    spec = PathFinder.find_spec("sitecustomize", [each for each in python_path if each != HOOK_FOLDER])
    if spec and spec.origin:
        reader.read_once(spec.name, spec.origin, None)


def _setup_of(name: str, reader: Reader, env: Mapping[str, str]) -> pytest_setup.Setup:
    folder = importing.folder_of_modules(env)
    importing.offer_siblings(folder, reader.path)
    path = importing.find(name.removesuffix(".py"), folder, reader.path)
    if not path:
        raise ColdStart(f"{name} was not found")
    return pytest_setup.find(path, env)


def _read_module(reader: Reader, setup: pytest_setup.Setup, options: pytest_start.Options | None) -> None:
    """After its conftest files, and each after the packages that hold it."""
    body = parsed(setup.path)
    reader.uses_pytest = bool(options) or pytest_start.is_needed_by(body)
    if options:
        reader.path[:] = [*options.python_path, *reader.path, setup.root]
    for file in [*(pytest_setup.conftests(setup.path, setup.root) if options else ()), setup.path]:
        root, name = importing.root_and_name(file)
        if not options or options.adds_roots:
            reader.path.insert(0, root)
        for depth, folder in enumerate(importing.packages_of(file), 1):
            reader.read_once(".".join(name.split(".")[:depth]), os.path.join(folder, "__init__.py"), [folder])
        reader.read(body if file == setup.path else parsed(file), file, name, {})
