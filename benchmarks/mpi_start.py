"""What the supervisor adds to a trivial MPI program on three ranks."""

import argparse
import os
import shutil
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

RANKS = 3
PROGRAM = """#include <mpi.h>
int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  MPI_Barrier(MPI_COMM_WORLD);
  return MPI_Finalize();
}
"""
PLAIN = "`add_test` with `mpiexec`"


def compiled(folder: Path, mpiexec: Path) -> Path:
    source, program = folder / "trivial.c", folder / "trivial"
    source.write_text(PROGRAM)
    mpicc = mpiexec.with_name(mpiexec.name.replace("mpiexec", "mpicc"))
    rpath = f"-Wl,-rpath,{mpiexec.parents[1] / 'lib'}"
    measure.run(mpicc, source, "-o", program, rpath, env={"OMPI_CC": "cc", "MPICH_CC": "cc"})
    return program


def with_add_test(folder: Path, mpiexec: Path | str, program: Path, tests: int) -> Path:
    is_open_mpi = "Open" in measure.run(mpiexec, "--version")
    options = "--allow-run-as-root --oversubscribe --bind-to none" if is_open_mpi else ""
    lines = [f'add_test(test{each} "{mpiexec}" -n {RANKS} {options} "{program}" {each})' for each in range(tests)]
    folder.mkdir()
    (folder / "CTestTestfile.cmake").write_text("\n".join(lines))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mpiexec", help="its mpicc must lie beside it")
    parser.add_argument("--tests", type=int, default=10, help="in each run of ctest")
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    if not (found := shutil.which(arguments.mpiexec)):
        parser.error(f"{arguments.mpiexec} is no program")
    mpiexec, tests = Path(found).absolute(), arguments.tests
    os.environ["GEN_TESTS_MPIEXEC"] = str(mpiexec)

    with TemporaryDirectory() as name:
        folder = Path(name)
        program = compiled(folder, mpiexec)
        rows = "".join(f"test{each},{RANKS},0,mpi,{program}\n" for each in range(tests))
        builds = {
            PLAIN: with_add_test(folder / "plain", mpiexec, program, tests),
            "`add_test` with `gen-tests-mpiexec`": with_add_test(
                folder / "drop-in", "gen-tests-mpiexec", program, tests
            ),
            "a row": project.configured(folder, f"name,ranks,gpus,framework,command\n{rows}", {}),
        }
        runs = {name: partial(measure.run, "ctest", "--no-tests=error", cwd=build) for name, build in builds.items()}
        for run in runs.values():
            run()  # which fills the build tree's caches
        seconds = measure.median_seconds(runs, arguments.rounds)

    table = []
    for name, each in seconds.items():
        more = (each - seconds[PLAIN]) / tests
        figures = [each / tests, each / seconds[PLAIN], more]
        table.append([name, *(f"{figure:.2f}" for figure in figures)])
    measure.print_table(("a test", "s", "ratio", "s more"), table)


if __name__ == "__main__":
    main()
