"""Letting gloo's threads finish, before a rank ends or a group is freed.

A thread of gloo's releases a collective's tensors just after the caller has gone on, and needs the GIL for that. If it
is still waiting for the GIL when the interpreter ends, the process aborts. Our own steps at exit make that likelier.
If the group is freed meanwhile, by a thread that holds the GIL, the two wait for each other for good.
"""

from __future__ import annotations

import atexit
import glob
import time

from gen_tests.base.reading import text_or_blank
from gen_tests.protocol import recorder

_LONGEST_WAIT = 5.0


def install() -> None:
    atexit.register(wait_until_gloo_is_idle)


def wait_until_gloo_is_idle() -> None:
    busy = [thread for thread in glob.glob("/proc/self/task/*") if "gloo_runloop" in text_or_blank(f"{thread}/comm")]
    give_up = time.monotonic() + _LONGEST_WAIT
    while busy and time.monotonic() < give_up:
        time.sleep(0.001)  # also the first time, since a thread that waits for the GIL looks idle
        busy = [thread for thread in busy if "State:\tR" in text_or_blank(f"{thread}/status")]
    if busy:
        recorder.note("a rank or a group ended while gloo was still busy")
