"""How much of the sources a working directory shows, and in what form. It is worked out afresh for each test."""

from __future__ import annotations

import os
import re
import stat

from gen_tests.base.files import folders_above, is_within
from gen_tests.base.frozen import dataclass
from gen_tests.buildtree.manifest import Spec

_PROJECT_MARKS = (".git", "pyproject.toml", "setup.py", "CMakeLists.txt")
_LARGEST_COPY = 64 * 2**20
MOST_BYTES_COPIED_ELSEWHERE = 512 * 2**20  # than in the list's folder
_BYTES_OF_A_BLOCK = 4096
# These hold no sources, and can be huge.
_FOREIGN_NAMES = {".git", ".hg", ".svn", "node_modules"}
_LEFT_OUT = {"__pycache__", ".pytest_cache"}
_FOREIGN_MARKS = {"CMakeCache.txt", "pyvenv.cfg", "conda-meta", "CACHEDIR.TAG"}

# A copy is known by its source's stamp, a link by its text, and a folder by None.
Stamp = tuple[int, int, int, int, int]
Form = Stamp | str | None


@dataclass(frozen=True)
class Extent:
    folder: str  # the list's
    root: str  # the project's top, below which every folder is a real one
    highest: str  # what lies between it and the root is there as links
    links_python_files: bool = False


def stamp_of(status: os.stat_result) -> Stamp:
    """No write, chmod or replacement leaves the first as it was."""
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_mode, status.st_ino


def extent_of(spec: Spec, links_python_files: bool = False) -> Extent:
    above = [folder for folder in folders_above(spec.source) if not _is_shared(folder)]
    root = spec.source_root
    if not is_within(spec.source, root) or not os.path.exists(os.path.join(root, "CMakeLists.txt")):
        root = _project_around(spec.source, above)
    while os.path.exists(os.path.join(root, "__init__.py")) and not _is_shared(os.path.dirname(root)):
        root = os.path.dirname(root)
    climbs = [each.count("..") for each in re.findall(r"(?:\.\./?)+", " ".join([spec.launcher, *spec.envs]))]
    climbed_to = os.path.normpath(os.path.join(spec.source, *[".."] * max(climbs, default=0)))
    return Extent(spec.source, root, min(climbed_to, root, *above, key=len), links_python_files)


def _project_around(folder: str, above: list[str]) -> str:
    """For a list in no CMake project: the nearest folder that looks like a top, or has all of its conftest files."""
    if os.path.exists(os.path.join(folder, ".git")) or not above:
        return folder
    tops = [each for each in above if any(os.path.exists(os.path.join(each, mark)) for mark in _PROJECT_MARKS)]
    with_conftest = [each for each in reversed(above) if os.path.isfile(os.path.join(each, "conftest.py"))]
    return (tops or with_conftest or above)[0]


def _is_shared(folder: str) -> bool:
    """Whether it holds much that has nothing to do with the test, as / and /tmp and a home folder do."""
    is_near_the_top = folder.count(os.sep) < 2
    return is_near_the_top or is_within(os.path.expanduser("~"), folder)


class Survey:
    """`forms` has each path that the mirror `top` is to show, every folder before what it holds."""

    def __init__(self, extent: Extent, top: str) -> None:
        self._extent, self._top = extent, top
        self._on_the_way = {extent.folder, *folders_above(extent.folder)}
        self._real_root = os.path.realpath(extent.root)
        self.forms: dict[str, Form] = dict.fromkeys(reversed(folders_above(extent.highest)[:-1]))
        self.bytes_copied = self._bytes_copied_elsewhere = 0
        self.is_too_large = False  # to copy it all
        self._add_folder(extent.highest)

    def _add_folder(self, folder: str) -> None:
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing if entry.name not in _LEFT_OUT}
        except OSError:
            entries = {}
        if folder not in self._on_the_way and not _FOREIGN_MARKS.isdisjoint(entries):
            self.forms[folder] = folder
            return
        self.forms[folder] = None
        # First, so that the files nearest to the list are the ones that are copied.
        for step in [each for each in self._on_the_way if os.path.dirname(each) == folder != each]:
            entries.pop(os.path.basename(step), None)
            self._add_folder(step)
        is_in_the_project, is_own = is_within(folder, self._extent.root), is_within(folder, self._extent.folder)
        for name, entry in entries.items():
            path = entry.path
            if not is_in_the_project or name in _FOREIGN_NAMES:
                self.forms[path] = path
            elif entry.is_symlink():
                self.forms[path] = self._target_for(path)
            elif entry.is_dir() and not is_within(self._top, path):
                self._add_folder(path)
            else:
                self.forms[path] = self._stamp_if_copied(entry, is_own) or path

    def _target_for(self, link: str) -> str:
        """A link within the project leads to the mirror's version of what it leads to now."""
        real = os.path.realpath(link)
        if not is_within(real, self._real_root):
            return link
        text = os.readlink(link)
        stays_inside = is_within(os.path.normpath(os.path.join(os.path.dirname(link), text)), self._extent.root)
        if stays_inside and not os.path.isabs(text):
            return text
        return self._top + self._extent.root + real.removeprefix(self._real_root)

    def _stamp_if_copied(self, entry: os.DirEntry[str], is_own: bool) -> Stamp | None:
        try:
            status = entry.stat()
        except OSError:
            return None
        if not stat.S_ISREG(status.st_mode) or status.st_size > _LARGEST_COPY:
            return None
        if self._extent.links_python_files and entry.name.endswith(".py"):
            return None
        if not is_own:
            self._bytes_copied_elsewhere += status.st_size + _BYTES_OF_A_BLOCK
            if self._bytes_copied_elsewhere > MOST_BYTES_COPIED_ELSEWHERE:
                self.is_too_large = True
                return None
        self.bytes_copied += status.st_size
        return stamp_of(status)
