"""After a launcher that has shown no case and was not seen to run its module: were there any? A process of its own."""

from __future__ import annotations

import contextlib
import os
import sys
from types import ModuleType
from typing import NoReturn

from gen_tests.protocol.events import PROBE_IS_DONE
from gen_tests.rank.cases import importing, progress, selection
from gen_tests.rank.cases.main_module import MainModule, compile_file


def probe(path: str) -> None:
    """Unless it prints that it is done, the question is still open."""
    output, leave, pid = os.dup(1), os._exit, os.getpid()

    def leave_when_done(status: int) -> NoReturn:
        if not status and os.getpid() == pid:
            os.write(output, PROBE_IS_DONE)
        leave(status)

    os._exit = leave_when_done
    _look_for_cases(path)
    os.write(output, PROBE_IS_DONE)


def _look_for_cases(path: str) -> None:
    selection.read()
    progress.prepare_selection()
    progress.check_selection(os.path.basename(path))
    if selection.wanted:
        return
    main = MainModule(compile_file(path), ModuleType(""))
    main.report_early_exit()
    importing.offer_siblings(os.path.dirname(path), sys.path)
    sys.argv = [path]
    with contextlib.suppress(SystemExit):  # what its text has shown then stands
        main.module = importing.import_file(path)
        main.report()
