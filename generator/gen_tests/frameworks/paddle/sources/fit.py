"""Importing a checkout once, before any rank starts, so that one message says why it cannot be imported."""

from __future__ import annotations

import importlib
import os
import signal
import subprocess
import sys
import time
import traceback

from gen_tests.base import processes
from gen_tests.base.errors import InputError
from gen_tests.base.files import is_within, write_atomically
from gen_tests.base.installation import python_command
from gen_tests.base.locking import alone_in
from gen_tests.base.reading import text_or_blank
from gen_tests.frameworks.paddle.build import Installed
from gen_tests.frameworks.paddle.sources.finder import Folders
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

_EXIT_OWN_MISTAKE, _EXIT_MISFIT = 3, 4


def check(job: Job, folders: Folders, wheel: Installed) -> None:
    """Raises InputError. The import is tried again only after a change, and leaves its bytecode for the ranks."""
    os.makedirs(folders.cache, exist_ok=True)
    record = os.path.join(folders.cache, "last-fit")
    with alone_in(folders.cache):
        state = _state_of(folders)
        if text_or_blank(record) != state:
            _try_the_import(job, folders, wheel)
            write_atomically({record: state.encode()}, durable=False)


def _state_of(folders: Folders) -> str:
    import hashlib

    files = [os.path.join(folders.wheel, "paddle", "version", "__init__.py")]
    for folder, _, names in os.walk(os.path.join(folders.checkout, "paddle")):
        files += [os.path.join(folder, name) for name in names if name.endswith(".py")]
    stamps = [(path, os.lstat(path).st_ctime_ns) for path in sorted(files)]
    return hashlib.sha256(ascii([sys.executable, stamps]).encode()).hexdigest()


def _try_the_import(job: Job, folders: Folders, wheel: Installed) -> None:
    package = os.path.join(folders.checkout, "paddle")
    try:
        done = subprocess.run(
            [*python_command(__name__, "main(sys.argv[1])"), package],
            env=variables.inherited(job.env | job.placement.env, variables.FOR_ANY_PYTHON),
            cwd=job.cwd,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=max(job.deadline - time.monotonic(), 0) if job.deadline else None,
            preexec_fn=lambda: processes.signal_when_parent_dies(signal.SIGKILL),
        )
    except subprocess.TimeoutExpired:
        cause = f"the first import of {package} took all of the test's time"
        raise InputError(f"{cause}; run it again, or raise GEN_TESTS_TIMEOUT_SCALE") from None
    if not done.returncode:
        return
    error = done.stdout.rstrip().rpartition("\n")[2]
    if done.returncode == _EXIT_OWN_MISTAKE:
        raise InputError(f"the checkout's Python has an error: {error}")
    if done.returncode != _EXIT_MISFIT:
        error = f"the import ended with status {done.returncode}"
    raise InputError(
        f"the checkout's Python ({_version_of(os.path.dirname(folders.checkout))}) does not fit the compiled part of "
        f"{wheel.title} (commit {wheel.commit[:10] or 'unknown'}): {error}. Unless your own change causes this, "
        "rebase it on that commit, or install a wheel that was built from your base, with its requirements"
    )


def _version_of(top: str) -> str:
    # Without its own .git, git would describe a repository above it.
    if os.path.exists(os.path.join(top, ".git")):
        try:
            command = ["git", "-C", top, "describe", "--tags", "--always", "--abbrev=10"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
        except (OSError, subprocess.CalledProcessError):
            pass
    return f"of a version that git cannot tell, in {top}"


def main(package: str) -> int:
    """In a process of its own, whose start-up hook has installed the finder. Its last line says what went wrong."""
    try:
        importlib.import_module("paddle")
    except Exception as error:
        frames = [each for each in traceback.extract_tb(error.__traceback__) if is_within(each.filename, package)]
        place, text = f"{frames[-1].filename}:{frames[-1].lineno}" if frames else package, str(error)
        if isinstance(error, SyntaxError):
            place, text = f"{error.filename}:{error.lineno}", error.msg
        print(f"\n{place}: {type(error).__name__}: {' '.join(text.split())}", flush=True)
        # A wheel of another version lacks names too, but those are attributes and imports.
        return _EXIT_OWN_MISTAKE if isinstance(error, SyntaxError | NameError) else _EXIT_MISFIT
    return 0
