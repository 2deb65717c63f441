"""A test's own temporary folder."""

from __future__ import annotations

import os
from collections.abc import Mapping

VARIABLES = ("TMPDIR", "TEMP", "TMP")
# A Unix socket's path has 107 bytes at most, of which multiprocessing and pytest want about 60.
_LONGEST_PARENT = 24


def create(run_id: str) -> str:
    folder = f"{prefix_for(run_id)}{os.urandom(4).hex()}"
    os.mkdir(folder, 0o700)
    return folder


def prefix_for(run_id: str) -> str:
    """How the paths of all of one run's folders begin."""
    return os.path.join(_parent(os.environ), f"gt-{run_id[-6:]}-")


def _parent(env: Mapping[str, str]) -> str:
    """The user's choice, unless it is too long and the system has a shorter one."""
    candidates = [os.path.abspath(env[name]) for name in VARIABLES if env.get(name)] + ["/tmp", "/var/tmp"]
    usable = [folder for folder in candidates if os.path.isdir(folder) and os.access(folder, os.W_OK | os.X_OK)]
    short = [folder for folder in usable if len(os.fsencode(folder)) <= _LONGEST_PARENT]
    return (short or usable or [os.getcwd()])[0]
