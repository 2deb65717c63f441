"""Running a script as the main module, with its cases observed."""

from __future__ import annotations

import os
import sys
import types

from gen_tests.base.errors import EXIT_FAILED, EXIT_OK
from gen_tests.rank.cases import modules, observe, progress, pytest_setup
from gen_tests.rank.cases.main_module import MainModule, compile_file


def run(words: list[str]) -> int:
    """Returns the exit status, unless the script raises."""
    sys.argv = words
    sys.path.insert(0, os.path.dirname(words[0]))
    observe.runners(in_a_rank=True)
    progress.prepare_selection()
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = words[0]
    code = compile_file(words[0])
    main = MainModule(code, module)
    main.report_early_exit()
    main.listen_for_calls()
    try:
        exec(code, vars(module))
    except SystemExit:
        _conclude(main)
        raise
    # Such a file has no main, because pytest needs none.
    if main.has_run_nothing() and main.has_pytest_cases():
        name = main.name.removesuffix(".py")
        modules.run_with_pytest(name, pytest_setup.find(main.path, os.environ), module, modules.stops_early())
    _conclude(main)
    return EXIT_FAILED if progress.has_failed() else EXIT_OK


def _conclude(main: MainModule) -> None:
    main.report()
    progress.check_selection(main.name)
