"""Bringing the recorder of calls into a job's ranks. Its source is in recorder/."""

from __future__ import annotations

import contextlib
import dataclasses
import glob
import os
import shlex
import shutil
import subprocess
import sys
from types import TracebackType

from gen_tests.calls import SWITCH_VARIABLE
from gen_tests.frameworks.mpi.installation import Family, release_of
from gen_tests.native import compiling
from gen_tests.protocol import current, recorder
from gen_tests.protocol.events import CaseEnded, CaseStarted, Crashed, Event, Unjudged
from gen_tests.protocol.job import Job

_SOURCES = os.path.join(os.path.dirname(__file__), "recorder")
# Debian gives each MPI's a name of its own, and lets the plain name lead to one of them.
_COMPILERS = {Family.OPEN_MPI: "mpicc.openmpi", Family.MPICH: "mpicc.mpich"}
_SECONDS_TO_ANSWER = 20
_LONGEST_CASE = 250  # in characters, of which each may take four bytes
_WHY_NO_RECORD = "no rank kept a record; MPI may be linked statically, called from Fortran, or never initialised"


def preloaded(job: Job, mpiexec: str) -> Job:
    if job.ranks < 2 or job.env.get(SWITCH_VARIABLE) == "0":
        return job
    headers = sorted(glob.glob(os.path.join(glob.escape(_SOURCES), "*.h")))
    source = os.path.join(_SOURCES, "recorder.c")
    try:
        library = compiling.library_from(
            source, job, also_reads=[*headers, mpiexec], find_flags=lambda: _flags_for(mpiexec, job)
        )
    except compiling.CannotCompile as error:
        recorder.record_in(job.folder, 0, Unjudged(f"MPI's calls ({error})"))
        return job
    return dataclasses.replace(job, preloads=[*job.preloads, library], if_unrecorded=f"MPI's calls ({_WHY_NO_RECORD})")


def _flags_for(mpiexec: str, job: Job) -> list[str]:
    """The MPI's own mpicc is only asked, since the compiler that it would run may not be installed."""
    names = filter(None, [_COMPILERS.get(release_of(mpiexec, job.env).family), "mpicc"])
    folders = os.pathsep.join(map(os.path.dirname, (os.path.realpath(mpiexec), mpiexec)))
    mpicc = next(filter(None, (shutil.which(name, path=folders) for name in names)), None)
    if not mpicc:
        raise compiling.CannotCompile(f"there is no mpicc beside {mpiexec}; install that MPI's development files")
    try:
        shown = subprocess.check_output([mpicc, "-show"], env=job.env, text=True, timeout=_SECONDS_TO_ANSWER)
        return ["-fexceptions", *(word for word in shlex.split(shown) if word.startswith("-I"))]
    except (OSError, ValueError, subprocess.SubprocessError):
        raise compiling.CannotCompile(f"{mpicc} -show does not say where mpi.h is") from None


def join_in_python() -> None:
    """In a rank that has the recorder: keep that told which case is running."""
    import ctypes

    with contextlib.suppress(AttributeError):  # it is not loaded
        set_case = ctypes.CDLL(None).gen_tests_set_case

        def tell(case: str) -> None:
            set_case(case[:_LONGEST_CASE].encode(errors="replace"))

        def on_event(event: Event) -> None:
            if isinstance(event, CaseStarted | CaseEnded):
                tell(event.case if isinstance(event, CaseStarted) else "")

        tell(recorder.current_case())
        recorder.listeners.append(on_event)
        if not current.is_rank:
            _record_an_uncaught_error()


def _record_an_uncaught_error() -> None:
    """Of a row's command. It then waits in MPI_Finalize, and would be said to have finished."""
    earlier, pid = sys.excepthook, os.getpid()

    def recording_hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        import traceback

        earlier(kind, error, trace)
        if os.getpid() == pid:
            recorder.record(Crashed("", recorder.shortened("".join(traceback.format_exception(kind, error, trace)))))

    sys.excepthook = recording_hook
