"""Turning a fork of a warm parent into what a new interpreter would be after its import of the framework."""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from collections.abc import Mapping
from typing import NoReturn

from gen_tests.base import processes
from gen_tests.base.installation import IMPORT_ROOT
from gen_tests.forkserver import ending, sharing
from gen_tests.forkserver.channel import StartRank
from gen_tests.forkserver.preloaded import Preloaded
from gen_tests.protocol import recorder, variables
from gen_tests.rank import main as rank
from gen_tests.rank import startup


def run(order: StartRank, streams: list[int], gate: list[int], preloaded: Preloaded) -> NoReturn:
    try:
        os.setpgid(0, 0)
        processes.signal_when_parent_dies(signal.SIGKILL)
        processes.name_as_python()
        for standard, descriptor in enumerate(streams):
            os.dup2(descriptor, standard)
            os.close(descriptor)
        os.chdir(order.cwd)
        _take_environment(order.env | ({variables.GATE: str(gate[0])} if gate else {}), preloaded.env_at_start)
        _complete_the_import_path(order.env)
        if order.known_pid:
            _answer_with(order.known_pid, preloaded.adapter.package)
        # `random` reseeds itself. NumPy 1 has drawn its seed at its import, and ranks must not share that.
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()
        preloaded.adapter.after_fork()
        sys.stderr.buffer.write(preloaded.output)
        sys.stderr.flush()
        ending.finalize_what_is_new(rank.main(order.arguments), preloaded.module_names)
    except BaseException:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _take_environment(env: Mapping[str, str], parents: Mapping[str, str]) -> None:
    """Only the differences are applied, so that what the framework's import has set stays."""
    for name in parents.keys() - env.keys():
        os.environ.pop(name, None)
    os.environ.update({name: value for name, value in env.items() if parents.get(name) != value})
    tempfile.tempdir = None
    recorder.connect()
    recorder.repeat_notes()
    startup.take_environment()


def _complete_the_import_path(env: Mapping[str, str]) -> None:
    entries = sharing.python_path(env)
    for before, entry in zip(["", *entries], entries, strict=False):
        if sharing.is_in_the_mirror(entry, env):
            sys.path.insert(sys.path.index(before) + 1 if before in sys.path else 0, entry)


def _answer_with(known_pid: int, package: str) -> None:
    """This is not the process that the test started. But tests seed a rank by its pid, and compare by Popen.pid."""
    import sysconfig

    getpid, own_pid = os.getpid, os.getpid()
    framework = getattr(sys.modules[package], "__path__", ())  # which may be a checkout
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), *framework, IMPORT_ROOT, "<frozen")

    def pid_by_caller() -> int:
        is_test_code = not sys._getframe(1).f_code.co_filename.startswith(libraries)
        return known_pid if is_test_code and getpid() == own_pid else getpid()

    os.getpid = pid_by_caller
