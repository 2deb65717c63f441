"""Who makes a call: the user's line, the part of the framework that acts for it, and the threads that could."""

from __future__ import annotations

import _thread
import os
import sys
import threading
from collections.abc import Mapping
from types import CodeType, FrameType

from gen_tests.base.installation import PACKAGE_FOLDER
from gen_tests.calls.entries import Place

_OUR_FOLDER = PACKAGE_FOLDER + os.sep
_STANDARD_FOLDER = os.path.dirname(os.__file__) + os.sep
# Threads that never make a call of the user's: ours, tqdm's, pytest-timeout's, and the one behind a Queue.
_HARMLESS_THREADS = ("gen_tests", "TMonitor", "pytest_timeout", "QueueFeederThread")
_DECORATORS = ("wrapper", "decorate_context", "inner")  # Their names say nothing.


class Callers:
    def __init__(self, framework_file: str, makers: Mapping[str, str]) -> None:
        """`makers` names the parts of the framework, by how the names of their modules or generated files begin."""
        self._framework_folder = os.path.dirname(framework_file) + os.sep
        self._makers = makers
        # By id, since hashing code is slow. Keeping the code keeps its id its own.
        self._is_users: dict[int, bool] = {}
        self._codes: list[CodeType] = []
        self._places: dict[tuple[int, ...], Place] = {}

    def find(self, caller: FrameType) -> Place:
        frame: FrameType | None = caller
        way, is_users = [], self._is_users
        while frame is not None:
            code = id(frame.f_code)
            way.append(code)
            if code not in is_users:
                self._codes.append(frame.f_code)
                is_users[code] = self._belongs_to_user(frame)
            if is_users[code]:
                key = *way, frame.f_lasti
                return self._places.get(key) or self._places.setdefault(key, self._place(caller, frame))
            frame = frame.f_back
        return self._place(caller, None)

    def _belongs_to_user(self, frame: FrameType) -> bool:
        file = _file_of(frame)
        if file.startswith((self._framework_folder, _OUR_FOLDER, "<frozen", "<decorator")) or self._maker(frame):
            return False
        if frame.f_globals.get("__name__") == "typing_extensions":  # It wraps a framework's deprecated functions.
            return False
        return not file.startswith(_STANDARD_FOLDER) or "site-packages" in file

    def _maker(self, frame: FrameType) -> str:
        names = str(frame.f_globals.get("__name__")), frame.f_code.co_filename
        return next((maker for start, maker in self._makers.items() if any(n.startswith(start) for n in names)), "")

    def _place(self, innermost: FrameType, user: FrameType | None) -> Place:
        frame: FrameType | None = innermost
        function = maker = ""
        while frame is not None and frame is not user:
            name = frame.f_code.co_name
            is_telling = not name.startswith(("_", "<")) and name not in _DECORATORS
            if is_telling and _file_of(frame).startswith(self._framework_folder):
                function = name
            maker = maker or self._maker(frame)
            frame = frame.f_back
        if user is None:
            return Place(innermost.f_code.co_filename, innermost.f_lineno, maker=maker)
        return Place(user.f_code.co_filename, user.f_lineno, user.f_code.co_name, function, maker)


def _file_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__file__") or frame.f_code.co_filename)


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
