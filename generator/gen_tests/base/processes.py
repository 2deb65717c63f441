"""Keeping every descendant in sight, and ending them. Nothing else is ever signalled."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, NoReturn

from gen_tests.base.errors import InputError

if TYPE_CHECKING:
    import ctypes
    import resource

    import psutil

_PR_SET_PDEATHSIG = 1
_PR_SET_NAME = 15
_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_PTRACER = 0x59616D61
_OUR_NAME = "gen_tests"
_SECONDS_FROM_TERM_TO_KILL = 0.5
# A process in an uninterruptible driver call outlasts SIGKILL. It dies when the call returns.
_SECONDS_TO_GIVE_UP = 3.0


@functools.cache
def libc() -> ctypes.CDLL:
    import ctypes

    return ctypes.CDLL(None)


def adopt_orphans() -> None:
    """Have orphans, daemons among them, become our children instead of init's."""
    if sys.platform == "linux":
        libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_when_parent_dies(number: int) -> None:
    if sys.platform == "linux":
        libc().prctl(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)


def allow_parent_to_trace() -> None:
    """Let the parent, and a debugger that it starts, read this stack. Many systems allow only ancestors."""
    if sys.platform == "linux":
        libc().prctl(_PR_SET_PTRACER, os.getppid(), 0, 0, 0)


def name_as_ours(role: str = "") -> None:
    """Mark this process as part of the runner, so that it is neither a test's leak nor worth a stack."""
    _set_name(f"{_OUR_NAME}:{role}" if role else _OUR_NAME)


def name_as_python() -> None:
    """Undo that in a fork, which inherits the name."""
    _set_name(os.path.basename(sys.executable))


def is_ours(process: psutil.Process) -> bool:
    import psutil

    try:
        return process.name().partition(":")[0] == _OUR_NAME
    except psutil.Error:
        return False


def in_background(function: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    try:
        thread.start()
    except RuntimeError:
        raise _no_more("thread") from None
    return thread


def fork() -> int:
    try:
        return os.fork()
    except BlockingIOError:
        raise _no_more("process") from None


def _no_more(what: str) -> InputError:
    return InputError(
        f"cannot start another {what}: the limit of processes is reached; "
        "raise `ulimit -u` or the container's limit of pids, or run fewer tests at once"
    )


def execute(words: list[str], env: Mapping[str, str]) -> NoReturn:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec would pass that on
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(words[0], words, env)
    except OSError as error:
        raise OSError(error.errno, error.strerror, words[0]) from None


def end_as(status: int) -> NoReturn:
    """As another process has, which is by a signal if the status is negative."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would take the place of its own
        with contextlib.suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)


def environment_at_start(pid: int) -> dict[str, str]:
    """Without what has been set since, as Python sets LC_CTYPE in the C locale. For Linux only."""
    with open(f"/proc/{pid}/environ", "rb") as file:
        pairs = [entry.partition("=") for entry in os.fsdecode(file.read()).split("\0")]
    return {name: value for name, _, value in pairs if name}


def descendants(also_of: Collection[psutil.Process] = ()) -> list[psutil.Process]:
    import psutil

    found = []
    for ancestor in (psutil.Process(), *also_of):
        with contextlib.suppress(psutil.NoSuchProcess):
            found += ancestor.children(recursive=True)
    # A launch() may have a pool of its own, whose ranks can then be reached both ways.
    return [process for process in dict.fromkeys(found) if is_alive(process)]


def command_line(process: psutil.Process) -> str:
    import psutil

    try:
        return " ".join(" ".join(process.cmdline() or [process.name()]).split())
    except psutil.Error:
        return "?"


def runs_our_module(command: str) -> bool:
    """Whether a command line is one of ours, which says nothing of what a rank or its fork is doing."""
    return "import gen_tests." in command


def end_descendants(also_of: Collection[psutil.Process] = ()) -> list[psutil.Process]:
    """TERM, wait, KILL, until none is left. Returns those that would not end."""
    import psutil

    started = time.monotonic()
    asked: set[psutil.Process] = set()
    pause = 0.002
    # Without a subreaper, a process drops out of the tree when its parent ends, so each is remembered.
    while alive := {*descendants(also_of), *filter(is_alive, asked)}:
        elapsed = time.monotonic() - started
        if elapsed > _SECONDS_TO_GIVE_UP:
            return list(alive)
        for process in alive:
            with contextlib.suppress(psutil.Error):
                if elapsed > _SECONDS_FROM_TERM_TO_KILL:
                    process.kill()
                elif process not in asked:
                    process.terminate()
        asked |= alive
        time.sleep(pause)
        pause = min(pause * 2, 0.03)
    return []


def reap(on_change: Callable[[int, int, resource.struct_rusage], object] = lambda *_: None, options: int = 0) -> bool:
    """Reaps the children that have ended, and returns whether any is left. `on_change` gets what wait4 says."""
    try:
        while (child := os.wait4(-1, os.WNOHANG | options))[0]:
            on_change(*child)
    except ChildProcessError:
        return False
    return True


def peak_bytes(usage: resource.struct_rusage) -> int:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _set_name(name: str) -> None:
    if sys.platform == "linux":
        libc().prctl(_PR_SET_NAME, os.fsencode(name), 0, 0, 0)


def is_alive(process: psutil.Process) -> bool:
    import psutil

    try:
        # A process whose main thread has ended is shown as a zombie while its other threads run on.
        return process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1)
    except psutil.Error:
        return False


def exists(pid: int) -> bool:
    """Spares the import of psutil, but counts a zombie too."""
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def is_running(pid: int) -> bool:
    import psutil

    try:
        return is_alive(psutil.Process(pid))
    except psutil.Error:
        return False
