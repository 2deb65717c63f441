"""Where a run's pool listens."""

from __future__ import annotations

import socket


def of(secret: str) -> str:
    """An abstract socket, which leaves no file. Anyone can list its name, so that gives away only a part."""
    return f"\0gen_tests/pool/{secret[:12]}"


def is_served(secret: str) -> bool:
    with socket.socket(socket.AF_UNIX) as probe:
        return probe.connect_ex(of(secret)) == 0
