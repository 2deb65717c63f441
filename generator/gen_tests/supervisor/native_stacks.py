"""The stacks of compiled programs, read from outside by eu-stack or gdb."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

_MOST_FRAMES = 40
_FRAME_OR_THREAD = re.compile(r"#\d+ |Thread \d|TID \d|    \S.*:\d+")
# GoogleTest's frames below a case say nothing of it.
_RUNNER = re.compile(r"#\d+ .*testing::internal::Handle\w*ExceptionsInMethodIfSupported")


def of(pids: list[int], seconds: float) -> dict[int, str]:
    with ThreadPoolExecutor(max(len(pids), 1)) as pool:
        return dict(zip(pids, pool.map(lambda pid: _of_one(pid, seconds), pids), strict=True))


def _of_one(pid: int, seconds: float) -> str:
    commands = [command for command in _commands(pid) if shutil.which(command[0])]
    if not commands:
        return "no stack: install elfutils or gdb to see that of a compiled program"
    tool = commands[0][0]
    env = os.environ | {"DEBUGINFOD_URLS": ""}  # or it would wait for downloads
    try:
        done = subprocess.run(commands[0], env=env, input=b"", capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired:
        return f"no stack: {tool} took more than {seconds:.1f} s"
    except OSError as error:
        return f"no stack: {tool}: {error.strerror}"
    frames = _frames(done.stdout.decode(errors="replace"))
    if "#0" in frames:
        return frames
    complaint = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    return f"no stack: {tool} could not read it: {complaint}"


def _commands(pid: int) -> list[list[str]]:
    """eu-stack first, since it is many times faster."""
    backtrace = f"thread apply all -ascending backtrace {_MOST_FRAMES}"
    return [
        ["eu-stack", "--source", "-n", str(_MOST_FRAMES), "-p", str(pid)],
        ["gdb", "-nx", "-batch", "-iex", "set auto-load off", "-p", str(pid), "-ex", backtrace],
    ]


def _frames(dump: str) -> str:
    kept = []
    is_in_runner = False
    for line in filter(_FRAME_OR_THREAD.match, dump.splitlines()):
        is_in_runner = bool(_RUNNER.match(line)) or (is_in_runner and not line.startswith("T"))
        if not is_in_runner:
            kept.append(line[:300])
    return "\n".join(kept)
