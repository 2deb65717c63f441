"""Finding lists in a source tree."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from gen_tests.model import LIST_NAME

CMAKE_NAME = "CMakeLists.txt"
# Beside a list, for CMake that no row can express. The fragment includes it.
HANDWRITTEN_NAME = "testslist.cmake"


def read_cmake(path: Path) -> str | None:
    try:
        return path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    except FileNotFoundError:
        return None


def source_folders(root: Path, but_with: Collection[str] = ()) -> Iterator[tuple[Path, list[str]]]:
    """Each folder from `root` down with its file names, in a fixed order. It stops at one with a file of `but_with`."""
    for folder, subfolders, files in os.walk(root):
        if any(name in files for name in but_with) and Path(folder) != root:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if _is_source_folder(os.path.join(folder, name)))
        yield Path(folder), files


def find_lists(root: Path) -> list[Path]:
    return [folder / LIST_NAME for folder, files in source_folders(root) if LIST_NAME in files]


def subdirectories(folder: Path, left_out: Sequence[str] = (), planned: Collection[Path] = ()) -> list[str]:
    """The subfolders that a fragment adds. `left_out` are patterns, and `planned` lists may not be written yet."""
    with os.scandir(folder) as entries:
        paths = [entry.path for entry in entries if entry.is_dir() and _is_source_folder(entry.path)]
    paths = [path for path in paths if not any(fnmatchcase(os.path.basename(path), each) for each in left_out)]
    # The walk follows no symlink, so the list behind one gets no CMakeLists.txt from this run.
    return sorted(
        os.path.basename(path)
        for path in paths
        if _has(path, CMAKE_NAME)
        or (_has(path, LIST_NAME) and not os.path.islink(path))
        or Path(path, LIST_NAME) in planned
    )


def tree_root(folder: Path) -> Path:
    """The top of the tree in which fixed ports must not overlap."""
    for ancestor in (folder, *folder.parents):
        if (ancestor / ".git").exists():
            return ancestor
    if Path.cwd() in folder.parents and Path.cwd() not in (Path.home(), Path(folder.anchor)):
        folder = Path.cwd()
    while folder.parent != folder and (_has(folder.parent, CMAKE_NAME) or _has(folder.parent, LIST_NAME)):
        folder = folder.parent
    return folder


def adds_list(cmake: str | None, relative_path: str = LIST_NAME) -> bool:
    """Whether the text hands that list to gen_tests_add()."""
    call = rf'(?im)^\s*gen_tests_add\s*\(\s*"?(\./|\$\{{CMAKE_CURRENT_\w+_DIR\}}/)?{re.escape(relative_path)}'
    return cmake is not None and "gen_tests_add" in cmake and re.search(call, cmake) is not None


def is_added_from_above(folder: Path) -> bool:
    """Whether the folder's list is generated into the build tree, so that it needs no CMakeLists.txt."""
    root = tree_root(folder)
    return any(
        adds_list(read_cmake(above / CMAKE_NAME), (folder / LIST_NAME).relative_to(above).as_posix())
        for above in folder.parents
        if above.is_relative_to(root)
    )


def _has(folder: str | Path, name: str) -> bool:
    return os.path.isfile(os.path.join(folder, name))


def _is_source_folder(path: str) -> bool:
    name = os.path.basename(path)
    if name.startswith(".") or name in ("build", "CMakeFiles", "__pycache__", "node_modules"):
        return False
    return not (_has(path, "CMakeCache.txt") or _has(path, "pyvenv.cfg"))
