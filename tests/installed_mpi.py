"""The MPIs that `./dev --frameworks` installs: conda-forge's in .venv, or else Debian's."""

import importlib.util
import shutil
import sys
from pathlib import Path

import pytest

from support import TOOLS, Project, run

NAMES = ("openmpi", "mpich")
# They would otherwise also listen on the machine's own addresses.
ON_LOOPBACK = {"OMPI_MCA_btl": "^tcp", "UCX_NET_DEVICES": "lo", "FI_TCP_IFACE": "lo"}
ON_LOOPBACK["HWLOC_COMPONENTS"] = "-linuxio,-pci,-gl,-opencl"  # or the search for devices is most of a start


def tool(mpi, name):
    beside_python = Path(sys.prefix, mpi, "bin", name)
    found = beside_python if beside_python.exists() else shutil.which(f"{name}.{mpi}")
    if not found:
        pytest.skip(f"needs {mpi}; ./dev --frameworks installs it")
    return Path(found)


def library(mpi):
    prefix = Path(sys.prefix, mpi)
    if prefix.exists():
        return prefix / "lib" / "libmpi.so"
    return {"openmpi": "libmpi.so.40", "mpich": "libmpich.so.12"}[mpi]  # Debian's are on the loader's path


def variables_for(mpi):
    return ON_LOOPBACK | {"GEN_TESTS_MPIEXEC": tool(mpi, "mpiexec"), "MPI4PY_LIBMPI": library(mpi)}


def compile_with(mpi, wrapper, *arguments):
    """conda-forge's wrappers would look for conda's own compilers."""
    compiler = tool(mpi, wrapper)
    env = {"OMPI_CC": "cc", "MPICH_CC": "cc", "OMPI_CXX": "c++", "MPICH_CXX": "c++"}
    run(compiler, *arguments, f"-Wl,-rpath,{compiler.parents[1] / 'lib'}", env=env)


def needs_mpi4py():
    if not importlib.util.find_spec("mpi4py"):
        pytest.skip("needs mpi4py; ./dev --frameworks installs it")


def under_the_drop_in(folder, mpiexec, tests):
    """A build tree without a list. `tests` has each one's words after the count of ranks, and its properties."""
    project = Project(folder)
    project.build.mkdir()
    lines = [
        f'add_test({name} "{TOOLS / "gen-tests-mpiexec"}" -n 2 {words})\n'
        f"set_tests_properties({name} PROPERTIES TIMEOUT 120 {properties})\n"
        for name, (words, properties) in tests.items()
    ]
    (project.build / "CTestTestfile.cmake").write_text("".join(lines))
    project.mark |= ON_LOOPBACK | {"GEN_TESTS_MPIEXEC": mpiexec}
    return project
