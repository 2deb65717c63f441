"""The store through which Paddle's ranks find one another. Rank 0 serves it."""

from __future__ import annotations

import os
import time

from gen_tests.protocol import recorder

_LONGEST_STAY = 10.0
_SECONDS_BETWEEN_LOOKS = 0.05


def store_port() -> str:
    """Its host is rank 0's, by whichever name each rank knows that."""
    address = os.environ.get("PADDLE_MASTER") or os.environ.get("PADDLE_TRAINER_ENDPOINTS", "")
    return address.split(",")[0].rpartition(":")[2]


def serve_until_the_others_leave() -> None:
    """For rank 0's exit. That takes seconds on a GPU, in which the others can still form groups."""
    import psutil

    def clients() -> int:
        own = (each for each in psutil.net_connections("tcp") if each.pid == os.getpid())
        addresses = (each.laddr for each in own if each.status == psutil.CONN_ESTABLISHED)
        return sum(str(address.port) == store_port() for address in addresses if address)

    give_up = time.monotonic() + _LONGEST_STAY
    while clients() > 1:  # rank 0 is its own client
        if time.monotonic() > give_up:
            recorder.note(f"rank 0 ended its store after waiting {_LONGEST_STAY:g} s for the other ranks")
            return
        time.sleep(_SECONDS_BETWEEN_LOOKS)
