"""The part of any Python below a test, whose children may turn out to be ranks. Every start imports this."""

from __future__ import annotations

import os
import sys

from gen_tests.base.after_import import once_imported
from gen_tests.own_ranks import marks
from gen_tests.protocol import current, variables

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TO_BE_HEARD = (variables.PACKAGES, variables.RANK_VARIABLES, variables.FOLDER, variables.LIVE_FOLDER, variables.CALLS)


def watch_children() -> None:
    if os.name == "posix":
        _hear_of_exits()
        once_imported("subprocess", _reach_ranks_with_an_environment_of_their_own)


def _hear_of_exits() -> None:
    """subprocess, multiprocessing and asyncio all end in this one call."""
    wait = os.waitpid

    def waitpid(pid: int, options: int, /) -> tuple[int, int]:
        child, status = wait(pid, options)
        live_folder = current.env_at_start.get(variables.LIVE_FOLDER)
        if child and live_folder and (os.WIFEXITED(status) or os.WIFSIGNALED(status)):
            _tell_if_a_rank(live_folder, child, os.waitstatus_to_exitcode(status))
        return child, status

    os.waitpid = waitpid


def _tell_if_a_rank(live_folder: str, pid: int, status: int) -> None:
    if not (seat := marks.seat_of(live_folder, pid)):
        return
    rank, folder = seat
    try:
        from gen_tests.protocol import events, recorder

        marks.remove(live_folder, pid)
        recorder.record_in(folder, rank, events.OwnRankExited(folder, rank, status), pid)
    except (OSError, ImportError):  # the test has ended, or this interpreter is ending
        return


def _reach_ranks_with_an_environment_of_their_own() -> None:
    import functools
    from collections.abc import Mapping

    popen: Any = sys.modules["subprocess"].Popen
    start = popen.__init__

    @functools.wraps(start)
    def start_reached(*arguments: Any, **options: Any) -> None:
        ours, given = current.env_at_start, options.get("env")
        if isinstance(given, Mapping) and variables.FOLDER not in given and variables.FOLDER in ours:
            names_a_rank = any(name in given for name in ours.get(variables.RANK_VARIABLES, "").split())
            if names_a_rank and not sys._getframe(1).f_globals.get("__name__", "").startswith("gen_tests."):
                options["env"] = {name: ours[name] for name in _TO_BE_HEARD if name in ours} | dict(given)
        start(*arguments, **options)

    popen.__init__ = start_reached
