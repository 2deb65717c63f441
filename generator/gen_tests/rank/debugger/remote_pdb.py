"""pdb, with its prompt on the terminal of whoever started the test."""

from __future__ import annotations

import bdb
import contextlib
import os
import pdb
import sys
import time
import traceback
from types import FrameType, TracebackType
from typing import Any

from gen_tests.frameworks.registry import adapters_with
from gen_tests.protocol import current, variables
from gen_tests.protocol.debugging import Resumed
from gen_tests.rank.debugger.line import Line, own_rank

# unittest and pytest leave this file's frames out of tracebacks.
__unittest = __tracebackhide__ = True

_NO_TERMINAL = (
    "breakpoint() needs a terminal, and this test has none; "
    "run this one test in a terminal with `gen-tests run NAME`, or remove the breakpoint"
)
_OUT_OF_REACH = "breakpoint() cannot reach the terminal ({}); it works only on the machine where you ran the test"
# Long enough for the supervisor to stop this rank, if the peer that it has lost has died.
_SECONDS_FOR_A_LOST_PEER = 2
_OUR_MODULES = (
    "gen_tests.rank.*",
    "gen_tests.forkserver.*",
    "gen_tests.protocol.*",
    "gen_tests.calls.*",
    "gen_tests.frameworks.*",
)


def stop_at(frame: FrameType) -> None:
    if not current.env_at_start.get(variables.DEBUGGER):
        raise RuntimeError(_NO_TERMINAL)
    line = Line()
    try:
        line.open()
    except OSError as error:
        raise RuntimeError(_OUT_OF_REACH.format(error.strerror)) from None
    # The last call: any that came after it would be where the debugger stops.
    bdb.Bdb.set_trace(_RemotePdb(line), frame)


def claim_failure(error: BaseException) -> Line | None:
    """An open line, if this is the test's first failure."""
    if isinstance(error, bdb.BdbQuit | KeyboardInterrupt):
        return None
    if own_rank() is not None and any(
        adapter.is_lost_peer(str(error)) for adapter in adapters_with(current.env_at_start.get(variables.FRAMEWORK, ""))
    ):
        time.sleep(_SECONDS_FOR_A_LOST_PEER)
    line = Line()
    with contextlib.suppress(OSError):  # on another host, the failure is only reported
        line.open(has_failed=True)
    return line if line.is_open else None


def post_mortem(line: Line, error: BaseException) -> None:
    rank = own_rank()
    line.write(f"gen_tests: {'the test' if rank is None else f'rank {rank}'} has failed here:\n")
    line.write("".join(traceback.format_exception_only(error)))
    debugger = _RemotePdb(line)
    debugger.reset()
    debugger.interaction(None, error.__traceback__)


class _RemotePdb(pdb.Pdb):
    def __init__(self, line: Line) -> None:
        streams: Any = line
        super().__init__(stdin=streams, stdout=streams, skip=_OUR_MODULES, nosigint=True)
        rank = own_rank()
        self.prompt = "(Pdb) " if rank is None else f"(Pdb rank {rank}) "
        self._line = line
        self._is_stepping = False

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        """The line is open only at a prompt, so that a step which hangs meets the timeout and the deadlock check."""
        if not self._line.is_open:
            with contextlib.suppress(OSError):  # then the prompt reads the end of its input, and quits
                self._line.open()
        self._is_stepping = frame is not None
        try:
            super().interaction(frame, traceback)
        finally:
            self._line.close(Resumed(is_stepping=self._is_stepping and not self.quitting, has_quit=self.quitting))
        if self.quitting and frame is not None:
            raise bdb.BdbQuit("the debugger was quit")

    def canonic(self, filename: str) -> str:
        """A file goes by its place among the sources, and not by that of its copy in the working directory."""
        path, mirror = super().canonic(filename), current.env_at_start.get(variables.MIRROR)
        if mirror and path.startswith(mirror + os.sep):
            source = path.removeprefix(mirror)
            return source if os.path.exists(source) else path
        return path

    def set_continue(self) -> None:
        self._is_stepping = False
        super().set_continue()

    def get_stack(self, f: FrameType | None, t: TracebackType | None) -> tuple[list[tuple[FrameType, int]], int]:
        """After a failure, begin at the assertion and not inside the helper that raised it."""
        stack, index = super().get_stack(f, t)
        if f is None:
            shown = [place for place, (frame, _) in enumerate(stack) if not _is_hidden(frame)]
            index = shown[-1] if shown else index
        return stack, index

    def do_interact(self, arg: str) -> None:
        streams: Any = self._line
        earlier = sys.stdin, sys.stdout, sys.stderr
        sys.stdin = sys.stdout = sys.stderr = streams
        try:
            super().do_interact(arg)
        finally:
            sys.stdin, sys.stdout, sys.stderr = earlier

    do_interact.__doc__ = pdb.Pdb.do_interact.__doc__


def _is_hidden(frame: FrameType) -> bool:
    if str(frame.f_globals.get("__name__")).startswith("gen_tests."):
        return True
    marks = (frame.f_locals.get("__tracebackhide__"), frame.f_globals.get("__tracebackhide__"))
    return "__unittest" in frame.f_globals or any(marks)
