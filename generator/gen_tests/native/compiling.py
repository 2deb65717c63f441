"""Making a shared library of one of our C files, once for each build tree."""

from __future__ import annotations

import os
import shutil
import zlib
from collections.abc import Callable, Sequence

from gen_tests.base.locking import alone_in
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

# Not $CC, which may be a cross compiler, an MPI's wrapper or a whole command line.
_COMPILERS = ("cc", "gcc", "clang")


class CannotCompile(Exception):
    """Its text says why, in a phrase."""


def library_from(
    source: str, job: Job, also_reads: Sequence[str] = (), find_flags: Callable[[], list[str]] = list
) -> str:
    """The library's path. It is made anew when the source or a file in `also_reads` has changed."""
    folder = job.env.get(variables.CACHE, "").partition(os.pathsep)[2] or job.folder
    inputs = [(path, os.stat(path).st_mtime_ns) for path in (source, *also_reads)]
    name = os.path.basename(source).removesuffix(".c")
    library = os.path.join(folder, f"{name}-{zlib.crc32(ascii(inputs).encode()):08x}.so")
    if not os.path.exists(library):
        try:
            os.makedirs(folder, exist_ok=True)
            with alone_in(folder):
                if not os.path.exists(library):
                    _compile(source, find_flags(), library, job.env.get("PATH", os.defpath))
        except OSError as error:
            raise CannotCompile(f"{name}.c cannot be compiled in {folder}: {error.strerror}") from None
    return library


def _compile(source: str, flags: Sequence[str], library: str, path: str) -> None:
    import subprocess

    compiler = next(filter(None, (shutil.which(name, path=path) for name in _COMPILERS)), None)
    if not compiler:
        raise CannotCompile("there is no C compiler on PATH")
    unfinished = f"{library}.{os.getpid()}"
    command = [compiler, "-shared", "-fPIC", "-O1", *flags, source, "-o", unfinished, "-ldl", "-pthread"]
    done = subprocess.run(command, input="", capture_output=True, text=True, errors="replace")
    if done.returncode:
        complaint = next((line for line in done.stderr.splitlines() if "error" in line), f"status {done.returncode}")
        raise CannotCompile(f"{compiler} cannot compile {os.path.basename(source)}: {complaint}")
    os.replace(unfinished, library)
