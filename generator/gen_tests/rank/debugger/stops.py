"""Where a process stops: at a breakpoint, or with --pdb at its failure. Nothing is opened before it does."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

from gen_tests.protocol import current, variables


def redirect_pdb() -> None:
    """Once pdb is imported. breakpoint(), pdb.set_trace() and pytest's stand-in for it all end in this one method."""
    debugger: Any = sys.modules["pdb"].Pdb
    original = debugger.set_trace
    if original.__module__ == __name__:
        return

    def set_trace(self: Any, frame: FrameType | None = None, **options: object) -> None:
        __tracebackhide__ = True
        frame = frame or sys._getframe(1)
        if self.use_rawinput and _has_no_input():
            from gen_tests.rank.debugger import remote_pdb

            remote_pdb.stop_at(frame)
        else:
            original(self, frame, **options)

    debugger.set_trace = set_trace


@contextlib.contextmanager
def at_failure(error: BaseException | None) -> Iterator[None]:
    """Around the recording of a failure: supervisors must be waiting before they hear of it."""
    if error is None or error.__traceback__ is None or not current.env_at_start.get(variables.STOP_AT_FAILURE):
        yield
        return
    from gen_tests.rank.debugger import remote_pdb

    line = remote_pdb.claim_failure(error)
    yield
    if line:
        remote_pdb.post_mortem(line, error)


def _has_no_input() -> bool:
    """A test that gives a debugger its own input, in order to test it, is left alone."""
    if sys.stdin is None or type(sys.stdin).__name__ == "DontReadFromInput":  # pytest's, while it captures
        return True
    try:
        status = os.fstat(sys.stdin.fileno())
    except (AttributeError, OSError, TypeError, ValueError):
        return False
    if os.path.samestat(status, os.stat(os.devnull)):
        return True
    # mpiexec gives its ranks a pipe that nobody writes to.
    return current.is_rank and sys.stdin is sys.__stdin__
