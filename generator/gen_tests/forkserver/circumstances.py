"""What a process passes on to its children, besides its environment and its descriptors."""

from __future__ import annotations

import os
import sys

from gen_tests.base.reading import text_or_blank

_STATUS_FIELDS = ("Umask", "Uid", "Gid", "Groups", "Cap", "NoNewPrivs", "Seccomp", "Cpus_allowed:", "Mems_allowed:")
_NAMESPACES = ("mnt", "net", "pid", "user", "ipc", "uts")


def of_this_process() -> str:
    """Equal for two processes whose children would have the same limits, rights and view of the system."""
    if sys.platform != "linux":
        return ""
    status = [line for line in text_or_blank("/proc/self/status").splitlines() if line.startswith(_STATUS_FIELDS)]
    links = [f"/proc/self/ns/{name}" for name in _NAMESPACES]
    namespaces = [os.readlink(link) for link in links if os.path.islink(link)]
    files = [text_or_blank(f"/proc/self/{name}") for name in ("limits", "cgroup")]
    return "\n".join([sys.executable, str(os.nice(0)), *status, *namespaces, *files])
