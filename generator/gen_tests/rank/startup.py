"""What happens at the start of every Python below a test. Each part is imported only when there is work for it."""

from __future__ import annotations

import os
import sys

from gen_tests.base.after_import import once_imported
from gen_tests.own_ranks import parent
from gen_tests.protocol import current, variables

# A test may start an older Python, which can offer its stack but cannot import the rest.
IS_SUPPORTED = sys.version_info >= (3, 10)
# From the commands with which multiprocessing starts a child or a fork server.
_MULTIPROCESSING = ("from multiprocessing.spawn import", "from multiprocessing.forkserver import")


def begin() -> None:
    take_environment()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=offer_stack)
    if not IS_SUPPORTED:
        return
    if checkout := os.environ.get(variables.CHECKOUT):
        from gen_tests.frameworks.registry import BUILT_IN

        for adapter in BUILT_IN:
            adapter.import_from(checkout)
    for pair in os.environ.get(variables.PACKAGES, "").split():
        _adapt_once_imported(*pair.split("="))
    if os.environ.get(variables.STRICT) == "1" and os.name == "posix":
        _hold_ranks_back()
    parent.watch_children()
    once_imported("pdb", _redirect_pdb)
    _observe_cases()


def take_environment() -> None:
    """Called again in a process that has been given another environment, as a warm fork has."""
    current.env_at_start = dict(os.environ)
    offer_stack()
    if IS_SUPPORTED and (variables.DEVICES in os.environ or variables.CHECKOUT in os.environ):
        from gen_tests.rank import confinement

        confinement.confine()


def offer_stack() -> None:
    """Write all threads' stacks to a file on SIGURG, which does no harm to a process that never got here."""
    import faulthandler
    import signal

    folder, rank = current.env_at_start.get(variables.LIVE_FOLDER), variables.rank_in(current.env_at_start)
    if not folder or not hasattr(signal, "SIGURG"):
        return
    try:
        file = os.open(os.path.join(folder, str(os.getpid())), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
        os.write(file, b"\n" if rank is None else b"%d\n" % rank)
    except OSError:
        return
    # The handler is C, so it also works while the interpreter is blocked in native code.
    faulthandler.register(signal.SIGURG, file, all_threads=True)


def _adapt_once_imported(package: str, framework: str) -> None:
    def adapt() -> None:
        from gen_tests.rank import adapting

        adapting.adapt(framework)

    once_imported(package, adapt)


def _hold_ranks_back() -> None:
    from gen_tests.protocol import recorder
    from gen_tests.strict.delays import delays

    recorder.listeners.append(delays.on_event)


def _redirect_pdb() -> None:
    from gen_tests.rank.debugger import stops

    stops.redirect_pdb()


def _observe_cases() -> None:
    target = os.environ.get(variables.OBSERVED)
    if target:
        from gen_tests.rank.cases import launcher

        launcher.observe_this_process(target)
    starter, _, owner = os.environ.get(variables.CASES_PROCESS, "").partition(" ")
    if owner and starter == str(os.getppid()) and any(part in " ".join(sys.orig_argv) for part in _MULTIPROCESSING):
        from gen_tests.rank.cases import background

        background.watch_spawned_child(int(owner))
