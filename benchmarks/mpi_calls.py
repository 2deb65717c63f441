"""The check of MPI's calls: what a call costs, and how soon a mistake is named."""

import argparse
import json
import os
import re
import statistics
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import measure
import project

ROOT = Path(__file__).resolve().parents[1]
MISTAKES = ("other_reduction", "other_root", "too_long", "root_leaves", "other_communicator", "all_receive")
SECONDS_OF_A_HANG = 8
IN_C = r"""
#include <mpi.h>
#include <stdio.h>
#define TIME(title, calls, body) { \
  MPI_Barrier(world); \
  double started = MPI_Wtime(); \
  for (int i = 0; i < 300000; i++) { body; } \
  if (rank == 0) printf("%s: %g\n", title, (MPI_Wtime() - started) / 300000 / calls); \
}
int main(void) {
  int rank, in = 1, out;
  MPI_Request both[2];
  MPI_Init(NULL, NULL);
  MPI_Comm world = MPI_COMM_WORLD;
  MPI_Comm_rank(world, &rank);
  TIME("MPI_Allreduce", 1, MPI_Allreduce(&in, &out, 1, MPI_INT, MPI_SUM, world))
  TIME("MPI_Sendrecv", 1, MPI_Sendrecv(&in, 1, MPI_INT, !rank, 0, &out, 1, MPI_INT, !rank, 0, world, MPI_STATUS_IGNORE))
  TIME("MPI_Irecv from any rank, MPI_Isend, MPI_Waitall", 3,
       MPI_Irecv(&out, 1, MPI_INT, MPI_ANY_SOURCE, 0, world, both);
       MPI_Isend(&in, 1, MPI_INT, !rank, 0, world, both + 1);
       MPI_Waitall(2, both, MPI_STATUSES_IGNORE))
  return MPI_Finalize();
}
"""
IN_PYTHON = """
import array
from mpi4py import MPI
def main(world=MPI.COMM_WORLD, given=array.array("i", [1]), result=array.array("i", [0])):
    world.Barrier()
    started = MPI.Wtime()
    for _ in range(300000):
        world.Allreduce(given, result)
    if world.rank == 0:
        print("mpi4py's Allreduce:", (MPI.Wtime() - started) / 300000)
main()
"""
SIDES = {"without": {"GEN_TESTS_CHECK_CALLS": "0"}, "with": {}}


def compiled(mpiexec: Path, source: Path, folder: str) -> Path:
    program, wrapper = Path(folder, source.stem), mpiexec.with_name("mpicc")
    options = ["-O1", "-g", "-pthread", f"-Wl,-rpath,{mpiexec.parents[1] / 'lib'}"]
    measure.run(wrapper, *options, source, "-o", program, env={"OMPI_CC": "cc", "MPICH_CC": "cc"})
    return program


def configured(folder: str, commands: dict[str, object], files: dict[str, str], timeout: int = 120) -> Path:
    rows = "".join(f"{name},mpi,2,0,{timeout},{command}\n" for name, command in commands.items())
    return project.configured(Path(folder), f"name,framework,ranks,gpus,timeout,command\n{rows}", files)


def print_cost_of_a_call(mpiexec: Path, rounds: int) -> None:
    samples: dict[str, dict[str, list[float]]] = {}
    with TemporaryDirectory() as folder:
        Path(folder, "loops.c").write_text(IN_C)
        commands = {"c": compiled(mpiexec, Path(folder, "loops.c"), folder), "py": "python loop.py"}
        build = configured(folder, commands, {"loop.py": IN_PYTHON})
        for _ in range(rounds):
            for side, settings in SIDES.items():
                output = measure.run("ctest", "--test-dir", build, "-V", env=settings)
                for title, seconds in re.findall(r"\[rank 0\] (.*): (\S+)", output):
                    samples.setdefault(title, {}).setdefault(side, []).append(float(seconds) * 1e6)
    rows = []
    for title, sides in samples.items():
        bare, checked = map(statistics.median, sides.values())
        rows.append((title, f"{bare:.2f}", f"{checked:.2f}", f"{checked - bare:+.2f}", f"{checked / bare:.1f}"))
    measure.print_table(("each call of", "without the check µs", "with it µs", "added µs", "ratio"), rows)


def print_seconds_to_name(mpiexec: Path, rounds: int) -> None:
    with TemporaryDirectory() as folder:
        program = compiled(mpiexec, ROOT / "tests/frameworks/mpi/inputs/calls.c", folder)
        build = configured(folder, {name: f"{program} {name}" for name in MISTAKES}, {}, SECONDS_OF_A_HANG)

        def seconds_of(name: str) -> float:
            started = time.perf_counter()
            command = ["ctest", "--test-dir", str(build), "-R", f"^{name}$", "--output-on-failure"]
            output = subprocess.run(command, capture_output=True, text=True).stdout
            if not re.search(r"  (rank|ranks) \d.*calls\.c:\d+", output):
                raise SystemExit(f"{name} was not named:\n{output}")
            return time.perf_counter() - started

        seconds_of(MISTAKES[0])  # which compiles the recorder
        rows = [(name, f"{statistics.median(seconds_of(name) for _ in range(rounds)):.1f}") for name in MISTAKES]
        subprocess.run(["ctest", "--test-dir", build], env=os.environ | SIDES["without"], capture_output=True)
        results = (json.loads(path.read_text()) for path in build.glob("GenTests/tests/*/*/result.json"))
        unchecked = {result["name"]: result["status"] for result in results}
    header = ("the mistake", "all of ctest s", "without the check")
    measure.print_table(header, [(name, seconds, unchecked[name]) for name, seconds in rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["call", "mistakes"])
    parser.add_argument("mpiexec", type=Path, help="with its mpicc beside it")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    mpiexec = arguments.mpiexec.absolute()
    os.environ["GEN_TESTS_MPIEXEC"] = str(mpiexec)
    (print_cost_of_a_call if arguments.part == "call" else print_seconds_to_name)(mpiexec, arguments.rounds)


if __name__ == "__main__":
    main()
