"""The runs of ctest in which gen-tests-mpiexec has watched tests. Nothing of ours runs when such a ctest starts.

Each has a hard link to CTest's open log, by which a report tells the run that it shows from an earlier one.
"""

from __future__ import annotations

import contextlib
import os

from gen_tests.base import processes
from gen_tests.base.files import PathLike
from gen_tests.buildtree import paths


def join(build: str, ctest: int, open_log: str) -> str:
    """The run's id. The files of runs that are over go."""
    run = f"{ctest}-{os.stat(open_log).st_ino}"
    log = paths.drop_in_file(build, run, "log")
    if not os.path.exists(log):
        folder = os.path.dirname(log)
        os.makedirs(folder, exist_ok=True)
        for name in os.listdir(folder):
            pid = name.partition("-")[0]
            if pid.isdecimal() and not processes.exists(int(pid)):
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(os.path.join(folder, name))
        with contextlib.suppress(OSError):  # another test was first, or the file system has no links
            os.link(open_log, log)
    return run


def with_log(build: PathLike, log: PathLike) -> set[str]:
    """The ids of the runs that have written this log, or the one of which it is a copy."""
    import filecmp
    import glob

    kept = glob.glob(paths.drop_in_file(glob.escape(os.fspath(build)), "*", "log"))
    same = [each for each in kept if os.path.samefile(each, log)]
    same = same or [each for each in kept if filecmp.cmp(each, log, shallow=False)]
    return {os.path.basename(each).removesuffix(".log") for each in same}
