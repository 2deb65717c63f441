"""The store at which PyTorch's ranks meet.

Under torchrun it is the launcher's: it is there before the ranks, and outlasts them and their groups.
Ours is in rank 0, and is made to behave in the same way.
"""

from __future__ import annotations

import atexit
import contextlib
import datetime
import functools
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from gen_tests.frameworks.listening import wait_until_listening
from gen_tests.frameworks.torch.variables import STORE

# Until rank 0 ends, a peer that waits for it in a collective does not learn that it waits in vain.
_LONGEST_STAY = datetime.timedelta(seconds=10)


@dataclass
class _Meeting:
    store: Any
    rank: int
    size: int
    worlds: int = 0
    pid: int = field(default_factory=os.getpid)


_meeting: _Meeting | None = None


def install() -> None:
    module: Any = sys.modules.get("torch.distributed.rendezvous")
    module._create_c10d_store = functools.partial(_meet, module._create_c10d_store)
    atexit.register(_leave)


def _meet(create: Callable[..., Any], host: str, port: int, rank: int, size: int, *more: Any, **named: Any) -> Any:
    global _meeting
    is_ours = f"{host}:{port}" == os.environ.get(STORE) and str(size) == os.environ.get("WORLD_SIZE")
    if not is_ours or (_meeting and _meeting.pid != os.getpid()):
        return create(host, port, rank, size, *more, **named)
    if not _meeting:
        if rank:
            wait_until_listening((host, port))  # PyTorch's own second try would come half a second later
        _meeting = _Meeting(create(host, port, rank, size, *more, **named), rank, size)
    # A world that follows a destroyed one uses the same keys, and would read the old one's addresses.
    _meeting.worlds += 1
    return sys.modules["torch.distributed"].PrefixStore(f"gen_tests/{_meeting.worlds}", _meeting.store)


def _leave() -> None:
    """Rank 0 stays for the others, who may still be forming groups of their own."""
    if not _meeting or _meeting.pid != os.getpid():
        return
    with contextlib.suppress(RuntimeError):  # rank 0 is gone, or has waited long enough
        if _meeting.rank:
            _meeting.store.set(f"gen_tests/left/{_meeting.rank}", "1")
        elif _meeting.size > 1:
            _meeting.store.wait([f"gen_tests/left/{rank}" for rank in range(1, _meeting.size)], _LONGEST_STAY)
