"""The rendezvous of Paddle's ranks: without its sleeps, and heard by the supervisor."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import socket
import sys
from collections.abc import Callable
from typing import Any

from gen_tests.frameworks import listening
from gen_tests.frameworks.paddle import cpu
from gen_tests.frameworks.paddle.store import store_port
from gen_tests.own_ranks import member
from gen_tests.protocol import variables


def install() -> None:
    core: Any = sys.modules.get("paddle.base.core")
    if hasattr(core, "create_or_get_global_tcp_store"):
        open_store = core.create_or_get_global_tcp_store
        core.create_or_get_global_tcp_store = functools.cache(functools.partial(_meet, open_store))


def report_the_world(is_lost_peer: Callable[[str], bool]) -> None:
    """Paddle's ranks all begin by opening the store."""
    core: Any = sys.modules.get("paddle.base.core")
    if not (open_store := getattr(core, "create_or_get_global_tcp_store", None)):
        return

    @functools.wraps(open_store)
    def join_and_open() -> Any:
        rank, size = os.environ.get("PADDLE_TRAINER_ID", ""), os.environ.get("PADDLE_TRAINERS_NUM", "")
        if rank.isdecimal() and size.isdecimal():
            member.join(member.World("paddle", store_port(), int(size), is_lost_peer), int(rank))
        return open_store()

    core.create_or_get_global_tcp_store = join_and_open


def _meet(open_store: Callable[[], Any]) -> Any:
    """Paddle's ranks sleep 3 s if rank 0's store is not listening yet, and rank 0 polls for them."""
    rank = int(os.environ.get("PADDLE_TRAINER_ID", "0"))
    gate = int(os.environ.pop(variables.GATE, "-1"))
    endpoints = os.environ.get("PADDLE_MASTER") or os.environ["PADDLE_TRAINER_ENDPOINTS"]
    host, _, port = endpoints.split(",")[0].rpartition(":")
    address = (host, int(port))
    if rank and gate >= 0:
        with contextlib.suppress(OSError):
            select.select([gate], [], [], listening.LONGEST_WAIT)
    elif rank:
        listening.wait_until_listening(address)  # on another host than rank 0, which no pipe reaches
    store = _without_roll_call(open_store)
    _send_without_delay(address)
    if rank == 0:
        with contextlib.suppress(OSError):
            os.write(gate, b"!")
        for other in range(1, int(os.environ["PADDLE_TRAINERS_NUM"])):
            store.wait(f"gen_tests/arrived/{other}")
    else:
        store.set(f"gen_tests/arrived/{rank}", "1")
    return store


def _without_roll_call(open_store: Callable[[], Any]) -> Any:
    """A store for no ranks returns as soon as it is connected. Counting them would cost 40 ms a request."""
    world = os.environ.get("PADDLE_TRAINERS_NUM", "1")
    os.environ["PADDLE_TRAINERS_NUM"] = "0"
    try:
        return open_store()
    finally:
        os.environ["PADDLE_TRAINERS_NUM"] = world


def _send_without_delay(store: tuple[str, int]) -> None:
    """The store sends each request in pieces, and Nagle's algorithm holds the second for 40 ms.

    Stock gloo groups race for the same keys, which only that delay hides; the CPU patches end the race.
    """
    if sys.platform != "linux" or not cpu.is_wanted():
        return
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with contextlib.suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as each:
            # Accepted connections inherit the option from rank 0's listener.
            if each.getsockname()[1:2] == store[1:] or each.getpeername()[1:2] == store[1:]:
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
