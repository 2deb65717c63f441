"""MPI's tests under mpiexec."""

from __future__ import annotations

from gen_tests.frameworks.habits import Habits, Launch, count_of_ranks, split_options
from gen_tests.frameworks.mpi.command_line import ARITIES, COUNTS, FOLDERS, HOSTS, is_this_host
from gen_tests.frameworks.mpi.variables import DROP_IN, MPIEXEC_VARIABLE

# The supervisor has its own way with these.
_REPLACED = (
    *("oversubscribe", "allow-run-as-root", "use-hwthread-cpus", "bind-to", "map-by"),
    *("q", "quiet", "l", "prepend-rank", "tag-output", "genvall", "envall"),
)
_ARITIES = {name: ARITIES[name] for name in (*_REPLACED, *COUNTS, *HOSTS, *FOLDERS, "x", "mca", "env", "genv")}


def _read_launch(launcher: str, arguments: list[str]) -> Launch:
    options, words = split_options(launcher, arguments, _ARITIES)
    if ":" in words:
        raise ValueError("its ranks run different commands, and a row has one")
    count, folder, variables = "", "", {}
    for name, values in options:
        if name in COUNTS:
            count = values[0]
        elif name in HOSTS and not is_this_host(values[0]):
            raise ValueError("it names its hosts; write a row with a nodes cell")
        elif name in FOLDERS:
            folder = values[0]
        elif name == "mca":
            variables[f"OMPI_MCA_{values[0]}"] = values[1]
        elif name in ("env", "genv"):
            variables[values[0]] = values[1]
        elif name == "x" and "=" in values[0]:  # a name alone is passed on anyway
            variable, _, value = values[0].partition("=")
            variables[variable] = value
    return Launch(count_of_ranks(launcher, count), words, variables, folder)


HABITS = Habits(
    launchers=rf"({DROP_IN}|mpiexec|mpirun|orterun)([.-]\w+)?",
    read_launch=_read_launch,
    joins=r"COMM_WORLD",
    size_in_text=r"\bmpi(?:exec|run)\b.* -np? (\d+)",
    launcher_variable=MPIEXEC_VARIABLE,
)
