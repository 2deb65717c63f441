"""Finding an MPI library and the mpiexec that belongs to it. Under any other, each rank is a world of one."""

from __future__ import annotations

import enum
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence

from gen_tests.base.errors import InputError
from gen_tests.base.frozen import dataclass
from gen_tests.frameworks.mpi.variables import DROP_IN

# Debian gives each MPI's a name of its own, and lets the plain name lead to one of them.
_NAMES = ("mpiexec", "mpirun", "mpiexec.openmpi", "mpiexec.mpich")
_SECONDS_TO_ANSWER = 20
_answers: dict[tuple[str, ...], str] = {}


class Family(enum.Enum):
    OPEN_MPI = "Open MPI"
    MPICH = "MPICH"  # and those made from it, such as Intel MPI and MVAPICH
    UNKNOWN = "an unknown MPI"


_LIBRARIES = {"libmpi.so.40": Family.OPEN_MPI, "libmpi.so.12": Family.MPICH, "libmpich.so.12": Family.MPICH}


@dataclass(frozen=True)
class Release:
    family: Family
    major: int = 0  # of Open MPI


def release_of(mpiexec: str, env: Mapping[str, str]) -> Release:
    text = _output_of([mpiexec, "--version"], env)
    if found := re.search(r"\((?:Open MPI|OpenRTE)\) (\d+)", text):
        return Release(Family.OPEN_MPI, int(found[1]))
    return Release(Family.MPICH if re.search(r"HYDRA|Intel\(R\) MPI", text) else Family.UNKNOWN)


def library_of(program: str, env: Mapping[str, str]) -> str:
    """The MPI library that the loader would give the program. Blank for a script, or a static link."""
    found = re.search(r"^\s*libmpi(?:ch)?\.so\.\d+ => (/.+) \(", _output_of(["ldd", program], env), re.MULTILINE)
    return found[1] if found else ""


def library_beside(mpiexec: str) -> str:
    prefix = os.path.dirname(os.path.dirname(os.path.realpath(mpiexec)))
    paths = (os.path.join(prefix, folder, name) for folder in ("lib", "lib64") for name in _LIBRARIES)
    return next(filter(os.path.isfile, paths), "")


def find_mpiexec(env: Mapping[str, str], chosen: str, library: str) -> str:
    """The user's choice, or else the one installed with the library, or else one on PATH. Blank if there is none."""
    path = env.get("PATH", os.defpath)
    if chosen and not shutil.which(chosen, path=path):
        raise InputError(f'GEN_TESTS_MPIEXEC is "{chosen}", which is no program; name an mpiexec, or unset it')
    folders = [os.path.join(os.path.dirname(os.path.dirname(library)), "bin"), path] if library else [path]
    found = _real_ones([chosen], path)[:1] or [each for folder in folders for each in _real_ones(_NAMES, folder)]
    family = _LIBRARIES.get(os.path.basename(library))
    if not found or not family:
        return next(iter(found), "")
    for mpiexec in found:
        if release_of(mpiexec, env).family in (family, Family.UNKNOWN):
            return mpiexec
    raise InputError(
        f"the program is linked to {family.value} ({library}), and under {found[0]}, which is another MPI's, "
        f"each rank would be a world of one; set GEN_TESTS_MPIEXEC to the mpiexec of {family.value}"
    )


def _real_ones(names: Sequence[str], path: str) -> list[str]:
    """The first of each name. Our stand-in may have been named in place of one, or linked to."""
    real = []
    for name in names:
        found = filter(None, (shutil.which(name, path=folder) for folder in path.split(os.pathsep)))
        real += [os.path.abspath(each) for each in found if os.path.basename(os.path.realpath(each)) != DROP_IN][:1]
    return real


def _output_of(command: list[str], env: Mapping[str, str]) -> str:
    """Each is run once, though a job's preparation and its start both ask."""
    question = (*command, env.get("LD_LIBRARY_PATH", ""))
    if question not in _answers:
        _answers[question] = _run(command, env)
    return _answers[question]


def _run(command: list[str], env: Mapping[str, str]) -> str:
    try:
        done = subprocess.run(command, env=env, input=b"", capture_output=True, timeout=_SECONDS_TO_ANSWER)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return os.fsdecode(done.stdout + done.stderr)
