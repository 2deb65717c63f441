"""After a launcher that has shown no case and was not seen to run its module: were there any? A process of its own."""

from __future__ import annotations

import contextlib
import os
import sys
from types import ModuleType

from gen_tests.rank.cases import importing, progress, selection
from gen_tests.rank.cases.main_module import MainModule, compile_file


def probe(path: str) -> None:
    """Any exit status but 0 means that the question is still open."""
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
