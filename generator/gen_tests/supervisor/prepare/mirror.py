"""A private copy of the sources, at the same paths below a folder of the build tree.

It is kept for a later test, but nothing in it is taken on trust: before each test, every entry is compared with what
a fresh copy would hold.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import stat
import time
from collections.abc import Callable

from gen_tests.base.files import is_within, write_atomically
from gen_tests.base.removing import remove_folder
from gen_tests.supervisor.prepare.sources import Extent, Stamp, Survey, stamp_of

# A file system's clock can be this coarse, so a second change within this time might not show in a stamp.
_NANOSECONDS_TO_TRUST = 2 * 10**9


class Mirror:
    def __init__(self, extent: Extent, top: str) -> None:
        self.extent, self.top, self._index = extent, top, f"{top}.index"
        self._trusted_until = time.time_ns() - _NANOSECONDS_TO_TRUST
        self.survey = Survey(extent, top)
        self._copies: dict[str, tuple[Stamp, Stamp]] = {}  # that of the source, and that of the copy

    def update(self) -> None:
        with contextlib.suppress(OSError, ValueError, EOFError, TypeError), open(self._index, "rb") as file:
            self._copies = dict(marshal.loads(file.read()))
        os.makedirs(self.top, exist_ok=True)
        right = self._sweep(lambda path: _remove(self.top + path))
        missing = [path for path in self.survey.forms if path not in right and path != "/"]
        for path in missing:
            self._make(path)
        if any(isinstance(self.survey.forms[path], tuple) for path in missing):
            self._copies = {path: stamps for path, stamps in self._copies.items() if path in self.survey.forms}
            trusted = {path: stamps for path, stamps in self._copies.items() if stamps[0][0] < self._trusted_until}
            write_atomically({self._index: marshal.dumps(trusted)}, durable=False)

    def tidy(self, keep_in: str) -> None:
        """Move what the test has written to the same paths below `keep_in`, which stands for the project's top."""

        def keep(path: str) -> None:
            inside = (
                os.path.relpath(path, self.extent.root) if is_within(path, self.extent.root) else os.path.basename(path)
            )
            if not path.endswith("/__pycache__"):
                with contextlib.suppress(OSError):  # as for a folder that the test has made read-only
                    os.makedirs(os.path.dirname(kept := os.path.join(keep_in, inside)), exist_ok=True)
                    os.rename(self.top + path, kept)
            _remove(self.top + path)

        for path in self._sweep(keep):
            # Left in place, a link to the build tree would be a loop for any tool that follows links.
            if isinstance(self.survey.forms[path], str) and os.path.isdir(self.top + path):
                os.unlink(self.top + path)

    def _sweep(self, dispose_of: Callable[[str], None]) -> set[str]:
        """Returns the paths that are as they should be, and disposes of the others."""
        right, folders = set(), [""]
        while folders:
            folder = folders.pop()
            with contextlib.suppress(FileNotFoundError):
                os.chmod(self.top + folder, 0o755)
                for entry in list(os.scandir(self.top + folder)):
                    if not self._is_right(path := f"{folder}/{entry.name}", entry):
                        dispose_of(path)
                        continue
                    right.add(path)
                    if self.survey.forms[path] is None:
                        folders.append(path)
        return right

    def _is_right(self, path: str, entry: os.DirEntry[str]) -> bool:
        form = self.survey.forms.get(path, "")
        if form is None:
            return entry.is_dir(follow_symlinks=False)
        if isinstance(form, str):
            return entry.is_symlink() and os.readlink(entry.path) == form
        return self._copies.get(path) == (form, stamp_of(entry.stat(follow_symlinks=False)))

    def _make(self, path: str) -> None:
        form, target = self.survey.forms[path], self.top + path
        if form is None:
            os.mkdir(target)
        elif isinstance(form, str):
            os.symlink(form, target)
        else:
            try:
                self._copies[path] = form, _copy(path, target)
            except (PermissionError, FileNotFoundError):  # the test will find it as we have
                self.survey.forms[path] = path
                os.symlink(path, target)


def _copy(source: str, target: str) -> Stamp:
    with open(source, "rb", buffering=0) as original, open(target, "xb") as copy:
        status = os.fstat(original.fileno())
        while chunk := original.read(2**16):
            copy.write(chunk)
    os.chmod(target, stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
    os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
    return stamp_of(os.stat(target))


def _remove(path: str) -> None:
    remove_folder(path)
    if os.path.lexists(path):
        os.unlink(path)
