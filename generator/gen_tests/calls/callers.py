"""Who makes a call: the user's line, and the threads that could make another."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from types import FrameType

from gen_tests.base.installation import PACKAGE_FOLDER
from gen_tests.calls.entries import Place

_OUR_FOLDER = PACKAGE_FOLDER + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
# Threads that never make a call of the user's: ours, tqdm's, pytest-timeout's, and the one behind a Queue.
_HARMLESS_THREADS = ("gen_tests", "TMonitor", "pytest_timeout", "QueueFeederThread")


class Callers:
    def __init__(self, framework_file: str) -> None:
        self._framework_folder = os.path.dirname(framework_file) + os.sep
        self._is_users: dict[str, bool] = {}
        self._places: dict[tuple[str, int, int, int, int], Place] = {}

    def find(self, caller: FrameType) -> Place:
        """The nearest code of the user's."""
        frame: FrameType | None = caller
        depth, callee_position, known = 0, 0, self._is_users
        while frame is not None:
            file = frame.f_globals.get("__file__") or frame.f_code.co_filename
            if file not in known:
                known[file] = self._belongs_to_user(file)
            if known[file]:
                key = file, frame.f_lineno, frame.f_lasti, depth, callee_position
                if key not in self._places:
                    self._places[key] = _function_called(caller, frame), frame.f_code.co_filename, frame.f_lineno
                return self._places[key]
            depth, callee_position, frame = depth + 1, frame.f_lasti, frame.f_back
        return "", caller.f_code.co_filename, caller.f_lineno

    def _belongs_to_user(self, file: str) -> bool:
        if file.startswith((self._framework_folder, _OUR_FOLDER, "<frozen", "<decorator")):
            return False
        return not file.startswith(_STANDARD_FOLDER) or "site-packages" in file


def _function_called(innermost: FrameType, user: FrameType) -> str:
    frame: FrameType | None = innermost
    name = ""
    while frame is not None and frame is not user:
        if frame.f_code.co_name != "wrapper":  # A decorator's name says nothing.
            name = frame.f_code.co_name
        frame = frame.f_back
    return "" if name.startswith(("_", "<")) else name


def threads_that_could_call(is_main_thread: bool) -> int:
    if is_main_thread and not _thread._count():
        return 1
    running = set(sys._current_frames())  # not the frames, or this one would keep itself and its callers alive
    harmless = {
        thread.ident
        for thread in threading.enumerate()
        if thread.name.startswith(_HARMLESS_THREADS) or type(thread).__name__ in _HARMLESS_THREADS
    }
    return len(running - harmless)
