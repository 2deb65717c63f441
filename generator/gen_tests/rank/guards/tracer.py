"""Following chosen frames instruction by instruction, while coverage or a debugger still hears all that it would."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

_get_trace, _set_trace = sys.gettrace, sys.settrace  # a test may mock them


class Tracer:
    def __init__(self, hear: Callable[[FrameType, str], bool]) -> None:
        """`hear` gets each call, and says whether it wants that frame's other events."""
        self._hear = hear
        self._theirs: Any = None
        self._theirs_by_frame: dict[FrameType, Any] = {}
        self._is_on = False

    def start(self) -> None:
        self._theirs, self._is_on = _get_trace(), True
        _set_trace(self._on_call)

    def stop(self) -> bool:
        """Returns whether everything was heard until now."""
        was_on, self._is_on = self._is_on and _get_trace() == self._on_call, False
        if was_on:
            _set_trace(self._theirs)
        for frame, theirs in self._theirs_by_frame.items():
            if frame.f_trace == self._on_step:
                frame.f_trace = theirs
            frame.f_trace_opcodes = False
        self._theirs_by_frame.clear()
        return was_on

    def _on_call(self, frame: FrameType, event: str, argument: object) -> Any:
        theirs = self._theirs(frame, event, argument) if self._theirs else None
        if self._theirs and self._is_on:
            _set_trace(self._on_call)  # coverage's tracer has put itself back
        if not self._is_on or not self._hear(frame, event):
            return theirs
        self._theirs_by_frame[frame] = theirs
        frame.f_trace, frame.f_trace_opcodes = self._on_step, True
        _set_trace(self._on_call)  # only then does Python 3.12 report instructions
        return self._on_step

    def _on_step(self, frame: FrameType, event: str, argument: object) -> Any:
        theirs = self._theirs_by_frame.pop(frame, None)
        if theirs and event != "opcode":
            theirs = theirs(frame, event, argument) or theirs
        if self._is_on:
            if event != "return":
                self._theirs_by_frame[frame] = theirs
            self._hear(frame, event)
        return frame.f_trace
