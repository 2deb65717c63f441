"""The cases of a row whose .sh launcher starts Python as it likes."""

from __future__ import annotations

import atexit
import os
import sys

from gen_tests.rank.cases import observe
from gen_tests.rank.cases.main_module import MainModule, compiled_if_possible


def observe_this_process(target: str) -> None:
    """At the start of every Python below the launcher that is not below a case. `target` names the row's module."""
    observe.runners(in_a_rank=False)
    if os.path.basename(sys.argv[0]) == f"{target}.py" and (code := compiled_if_possible(sys.argv[0])):
        main = MainModule(code, sys.modules["__main__"])
        main.report_early_exit()
        atexit.register(main.report)
        main.listen_for_calls()
