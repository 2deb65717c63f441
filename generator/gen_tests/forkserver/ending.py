"""Ending a forked rank as a new interpreter would end, without unwinding into the frames that it was forked from."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import sys
import threading
from typing import NoReturn

from gen_tests.base import processes

_FAILED_TO_FLUSH = 120  # as the interpreter has it


def remove_openmp_registration(pid: int) -> None:
    """LLVM's and Intel's OpenMP leave this to an exit handler in C, which neither a parent nor its forks run."""
    with contextlib.suppress(OSError):
        os.unlink(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}")


def finalize_what_is_new(status: int, old_modules: set[str]) -> NoReturn:
    """The interpreter's own steps, for what the rank has made. To free a parent's objects, it would first copy them."""
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    _unload([name for name in sys.modules if name not in old_modules or name in ("__main__", "__mp_main__")])
    _close_files_that_are_still_held()
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream and not stream.closed:
                stream.flush()
        except OSError:
            status = _FAILED_TO_FLUSH
    # Not exit(): the destructors of the framework's libraries count on an interpreter that has ended in full.
    processes.libc().fflush(None)
    os._exit(status & 0xFF)


def _unload(names: list[str]) -> None:
    """Finalizers first get the chance to run with their module's globals intact."""
    for name in names:
        sys.modules.pop(name, None)
    gc.collect()
    # What is left is held from one of the parent's modules. The finalizers to come need the standard library.
    order = {name: index for index, name in enumerate(names) if name.partition(".")[0] not in sys.stdlib_module_names}
    held = [each for each in gc.get_objects() if type(each) is dict and _module_of(each) in order]
    for namespace in sorted(held, key=lambda each: order[_module_of(each)], reverse=True):
        while namespace:
            namespace.popitem()  # the newest first, so that the module's imports go last
    gc.collect()


def _module_of(namespace: dict[str, object]) -> str:
    """Blank for a dict that is not a module's globals."""
    name = namespace.get("__name__")
    return name if isinstance(name, str) and "__builtins__" in namespace else ""


def _close_files_that_are_still_held() -> None:
    """By one of the parent's modules, say. gc lists only what the rank has made."""
    files = [each for each in gc.get_objects() if issubclass(type(each), io.IOBase)]
    for file in sorted(files, key=_depth):
        with contextlib.suppress(Exception):  # as in a finalizer
            if file.fileno() > 2:
                file.close()


def _depth(file: io.IOBase) -> int:
    """A wrapper has to be closed before what it wraps: text, then such as gzip, then buffers, then raw files."""
    if isinstance(file, io.TextIOBase):
        return 0
    if isinstance(file, io.RawIOBase):
        return 3
    return 2 if type(file).__module__ == "_io" else 1
