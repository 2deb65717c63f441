"""A test's working directory: its list's folder as the test expects it, but in a mirror in the build tree."""

from __future__ import annotations

import itertools
import os
import time
import zlib

from gen_tests.base.files import is_within
from gen_tests.buildtree import paths
from gen_tests.buildtree.manifest import Spec
from gen_tests.supervisor.prepare import sources
from gen_tests.supervisor.prepare.mirror import Mirror

_SECONDS_WORTH_A_WORD = 1.0
# Generous, since an estimate that is too high only delays CTest's word on a test that has already timed out.
_SECONDS_FOR_A_FILE = 0.0005
_BYTES_IN_A_SECOND = 50 * 2**20


def is_mirrored(spec: Spec) -> bool:
    return not spec.working_directory and os.name == "posix"  # Windows lets only some users make links


def seconds_to_allow(build: str, specs: list[Spec]) -> float:
    """What CTest's timeout has to leave for making a mirror and tidying it. 0 if that is next to nothing."""
    by_folder = {spec.source: spec for spec in specs if is_mirrored(spec)}
    extents = {extent.root: extent for extent in map(sources.extent_of, by_folder.values())}
    surveys = [sources.Survey(extent, paths.mirrors_folder(build)) for extent in extents.values()]
    needs = [len(each.forms) * _SECONDS_FOR_A_FILE + each.bytes_copied / _BYTES_IN_A_SECOND for each in surveys]
    return max((round(seconds) for seconds in needs if seconds >= _SECONDS_WORTH_A_WORD), default=0)


class WorkingDirectory:
    """Each test that is running has a mirror to itself."""

    def __init__(self, build: str, extent: sources.Extent) -> None:
        started = time.monotonic()
        key = zlib.crc32(os.fsencode(f"{extent.root}\0{extent.links_python_files}"))
        slot = _free_slot(os.path.join(paths.mirrors_folder(build), f"{key:08x}"))
        self.mirror = Mirror(extent, os.path.join(slot, "in"))
        self.mirror.update()
        self._root = extent.root
        self.path = self.mirror.top + extent.folder
        self.seconds = time.monotonic() - started

    def counterpart_of(self, folder: str) -> str:
        """The mirror's version of a folder of the project. Any other is itself."""
        is_copied = self.mirror.survey.forms.get(folder, "") is None and is_within(folder, self._root)
        return self.mirror.top + folder if is_copied else folder

    def notes(self) -> list[str]:
        """For the closing line."""
        survey, notes = self.mirror.survey, []
        if self.seconds >= _SECONDS_WORTH_A_WORD:
            notes.append(f"its working directory took {self.seconds:.0f} s to prepare, for {len(survey.forms):,} files")
        if survey.is_too_large:
            most = sources.MOST_BYTES_COPIED_ELSEWHERE // 2**20
            notes.append(f"beyond {most} MiB, the files of other folders are links to the sources")
        return notes


def _free_slot(parent: str) -> str:
    """It is ours until this process and its forks have ended."""
    import fcntl

    for number in itertools.count(1):
        slot = os.path.join(parent, str(number))
        os.makedirs(slot, exist_ok=True)
        lock = os.open(os.path.join(slot, "lock"), os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(lock)
        except OSError:  # some network file systems have no locks
            return paths.new_numbered_folder(parent, "once-")
        else:
            break
    return slot
