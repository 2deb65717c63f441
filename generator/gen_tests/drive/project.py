"""From the folder that the user is in to a build tree and its sources."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.reading import text_or_blank
from gen_tests.buildtree import paths
from gen_tests.buildtree.cache import CACHE_NAME, cache_entries
from gen_tests.generate.tree import CMAKE_NAME

DEFAULT_BUILD = "build"
# In the cache of a tree that was made from lists alone. The macros take it for the top of the sources.
LISTS_FOLDER = "_gen_tests_source_root"


@dataclass(frozen=True)
class Project:
    source: Path
    build: Path
    has_only_lists: bool  # and so a CMake project of our making, inside the build tree


def locate(folder: Path, build: Path | None) -> Project:
    """A tree that is already configured says where its sources are. Otherwise they are in or above `folder`."""
    if build is None:
        return configured_around(folder) or _new(folder, None)
    build = build.resolve()
    if build.exists() and not build.is_dir():
        raise InputError(Diagnostic(build, None, "this is a file; --build takes a folder"))
    return _configured(build) or _new(folder, build)


def configured_around(folder: Path) -> Project | None:
    """The tree that `folder` is in, or the nearest `build` whose sources it is in."""
    for above in (folder, *folder.parents):
        if (project := _found_in(above, folder)) and os.path.isdir(paths.state_folder(above)):
            return project
        project = _found_in(above / DEFAULT_BUILD, folder)
        if project and folder.is_relative_to(project.source) and os.path.isdir(paths.state_folder(project.build)):
            return project
    return None


def cache_entry(build: Path, name: str) -> str:
    return cache_entries(build).get(name, "")


def _found_in(build: Path, start: Path) -> Project | None:
    return None if _is_a_strangers(build / CACHE_NAME, start) else _configured(build)


def _is_a_strangers(file: Path, start: Path) -> bool:
    """Anyone can put a tree into /tmp, and we would run its commands. The owner of `start` has a say in it anyway."""
    if os.name != "posix":
        return False
    owners = {os.lstat(each).st_uid for each in (file, file.parent) if os.path.lexists(each)}
    return not owners <= {os.geteuid(), start.stat().st_uid}


def _configured(build: Path) -> Project | None:
    home = cache_entry(build, "CMAKE_HOME_DIRECTORY")
    if not home:
        return None
    made_as = cache_entry(build, "CMAKE_CACHEFILE_DIR")
    if made_as and Path(made_as).resolve() != build.resolve():
        cause = f"this build tree was made as {made_as}, and would run the tests from there; remove it"
        raise InputError(Diagnostic(build, None, cause))
    if lists := cache_entry(build, LISTS_FOLDER):
        return Project(Path(lists), build.resolve(), has_only_lists=not _is_project(Path(lists)))
    return Project(Path(home).resolve(), build.resolve(), has_only_lists=False)


def _new(folder: Path, build: Path | None) -> Project:
    source = _sources_around(folder)
    if build is None and _is_a_strangers(source / DEFAULT_BUILD / CACHE_NAME, folder):
        cause = "this folder is another user's; name a build tree of your own with --build"
        raise InputError(Diagnostic(source / DEFAULT_BUILD, None, cause))
    build = (build or source / DEFAULT_BUILD).resolve()
    if build == source:
        raise InputError(Diagnostic(build, None, "these are the sources; give --build a folder of its own"))
    project = Project(source, build, has_only_lists=not _is_project(source))
    if (other := _configured(build)) and other.source != source:
        raise InputError(Diagnostic(build, None, f"this is the build tree of {other.source}; give --build another"))
    return other or project


def _sources_around(folder: Path) -> Path:
    """An enclosing project that does not load our package may be as large as Paddle, and is not what was asked for."""
    loads_our_package = False
    for above in (folder, *folder.parents):
        loads_our_package = loads_our_package or _loads_our_package(above)
        if _is_project(above) and (loads_our_package or above == folder):
            return folder if _is_a_strangers(above / CMAKE_NAME, folder) else above
    return folder


def _is_project(folder: Path) -> bool:
    return _calls(folder, r"project\s*\(")


def _loads_our_package(folder: Path) -> bool:
    return _calls(folder, r"find_package\s*\(\s*GenTests\b")


def _calls(folder: Path, call: str) -> bool:
    return re.search(rf"(?im)^\s*{call}", text_or_blank(str(folder / CMAKE_NAME))) is not None
