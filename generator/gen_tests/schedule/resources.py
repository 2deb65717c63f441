"""Devices as CTest resources. A whole device is all its slots, so two groups are two devices."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from gen_tests.base.errors import Diagnostic, InputError
from gen_tests.base.files import write_atomically
from gen_tests.protocol.placement import Need
from gen_tests.resources import devices

# Halves, thirds, eighths, tenths and hundredths are all whole numbers of these.
_SLOTS_WITH_SHARING = 3600


class Pool(NamedTuple):
    devices: list[str]
    slots: int


def own_pool(found: list[str], needs: Iterable[Need]) -> Pool:
    return Pool(found, _SLOTS_WITH_SHARING if found and any(need.share < 1 for need in needs) else 1)


def users_pool(path: Path) -> Pool:
    try:
        gpus = json.loads(path.read_bytes())["local"][0].get("gpus", [])
        return Pool([gpu["id"] for gpu in gpus], min((gpu.get("slots", 1) for gpu in gpus), default=1))
    except (ValueError, LookupError, TypeError, AttributeError):
        text = 'this is not a CTest resource file; list the devices in "local": [{"gpus": [{"id": "0"}]}]'
        raise InputError(Diagnostic(path, None, text)) from None


def write_spec(folder: Path, pool: Pool) -> Path:
    """Named by its content, since runs with different devices may share a build tree."""
    gpus = [{"id": devices.resource_id(device), "slots": pool.slots} for device in pool.devices]
    content = json.dumps({"version": {"major": 1, "minor": 0}, "local": [{"gpus": gpus}]}).encode()
    path = folder / f"resources-{hashlib.sha256(content).hexdigest()[:8]}.json"
    if not path.exists():
        write_atomically({path: content})
    return path


def groups(need: Need, pool: Pool | None, may_share: bool) -> str:
    """A test's RESOURCE_GROUPS; blank if the pool cannot meet its need, which CTest would count as a failure.

    With no pool, CTest ignores the groups, unless it has a resource file that we could not see.
    """
    if need.count == 0 or (pool and need.count > len(pool.devices)):
        return ""
    count = len(pool.devices) if pool and need.takes_all else need.count
    share = need.share if may_share else 1
    # The allowance is for fractions written to four places, such as 0.1667.
    return f"{count},gpus:{max(math.ceil(share * (pool.slots if pool else 1) - 0.2), 1)}"
