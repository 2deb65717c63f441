"""Runs at the start of every Python process below a test, whichever interpreter that is."""

from __future__ import annotations

import os
import sys

STACKS_VARIABLE = "_GEN_TESTS_STACKS"
OBSERVED_VARIABLE = "_GEN_TESTS_OBSERVED"
FOLDER = os.path.dirname(os.path.abspath(__file__))
IMPORT_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(FOLDER)))


def offer_stack() -> None:
    """Write all threads' stacks to a file on SIGURG, which does no harm to a process that never got here."""
    import faulthandler
    import signal

    folder = os.environ.get(STACKS_VARIABLE)
    if not folder or not hasattr(signal, "SIGURG"):
        return

    def register() -> None:
        try:
            file = os.open(os.path.join(folder, str(os.getpid())), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
            os.write(file, os.environ.get("PADDLE_TRAINER_ID", "").encode() + b"\n")
        except OSError:
            return
        # The handler is C, so it also works while the interpreter is blocked in native code.
        faulthandler.register(signal.SIGURG, file, all_threads=True)

    register()
    os.register_at_fork(after_in_child=register)


def _observe_if_named() -> None:
    """Report the cases of the module that a .sh launcher is there to run."""
    name = os.environ.get(OBSERVED_VARIABLE)
    if not name or not any(name in os.path.basename(word).split(".") for word in getattr(sys, "orig_argv", [])[1:]):
        return
    # What this process starts in turn is the test's own business, unless it only launches ranks.
    if os.environ.get(OBSERVED_VARIABLE + "_BUSY"):
        return
    sys.path.append(IMPORT_ROOT)
    from gen_tests.run import observe

    sys.path.pop()
    observe.script(busy_variable=OBSERVED_VARIABLE + "_BUSY")


def _run_the_sitecustomize_that_this_hides() -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if os.path.abspath(entry) != FOLDER])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules["sitecustomize"])


if __name__ == "sitecustomize":
    offer_stack()
    _observe_if_named()
    _run_the_sitecustomize_that_this_hides()
