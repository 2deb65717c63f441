"""The files that sanitizers write where the user's log_path says. Tests that run at once may share that path."""

from __future__ import annotations

import contextlib
import os
import re
import struct
import time
from collections.abc import Iterator

from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

_LOG_PATH = re.compile(r"""(?:^|[\s,:])log_path=(?:"([^"]*)"|'([^']*)'|([^\s,:]*))""")
_TIME = struct.Struct("d")
_SECONDS_OF_A_COARSE_CLOCK = 2


def written_since(began: float, options: list[str], cwd: str) -> Iterator[tuple[str, int]]:
    """Each file, and the pid in its name. log_exe_name and log_suffix add to that name."""
    prefixes = {os.path.join(cwd, "".join(forms)) for text in options for forms in _LOG_PATH.findall(text)}
    for folder, name in map(os.path.split, sorted(prefixes)):
        pattern = re.compile(rf"{re.escape(name)}\.(?:.+\.)?(\d+)\D*")
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
            for entry in entries:
                if found := pattern.fullmatch(entry.name):
                    with contextlib.suppress(FileNotFoundError):
                        if entry.stat().st_mtime >= began - _SECONDS_OF_A_COARSE_CLOCK:
                            yield entry.path, int(found[1])


def claim(job: Job, pid: int) -> None:
    """Tell the build tree's other tests and ranks that the file of this pid is not theirs."""
    if path := _claims_file(job):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o666), "wb") as file:
            file.seek(pid * _TIME.size)  # a sparse table, which never needs tidying
            file.write(_TIME.pack(time.time()))


def is_claimed(job: Job, pid: int, since: float) -> bool:
    with contextlib.suppress(FileNotFoundError, struct.error), open(_claims_file(job), "rb") as file:
        file.seek(pid * _TIME.size)
        return bool(_TIME.unpack(file.read(_TIME.size))[0] >= since)
    return False


def _claims_file(job: Job) -> str:
    folder = job.env.get(variables.CACHE, "").partition(os.pathsep)[2] if os.name == "posix" else ""
    return folder and os.path.join(folder, f"pids-on-{os.uname().nodename}")
