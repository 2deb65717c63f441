"""MPI's tests under mpiexec."""

from __future__ import annotations

import re

from gen_tests.frameworks.habits import Habits, Launch, count_of_ranks, split_options
from gen_tests.frameworks.mpi.variables import MPIEXEC_VARIABLE

_COUNTS = ("n", "np", "c")
_HOSTS = ("H", "host", "hosts")
# The supervisor has its own way with these.
_REPLACED = {"oversubscribe": 0, "allow-run-as-root": 0, "use-hwthread-cpus": 0, "bind-to": 1, "map-by": 1}
_REPLACED |= dict.fromkeys(("q", "quiet", "l", "prepend-rank", "tag-output", "genvall", "envall"), 0)
_ARITIES = _REPLACED | dict.fromkeys((*_COUNTS, *_HOSTS, "x", "wdir", "wd"), 1)
_ARITIES |= dict.fromkeys(("mca", "env", "genv"), 2)


def _read_launch(launcher: str, arguments: list[str]) -> Launch:
    options, words = split_options(launcher, arguments, _ARITIES)
    if ":" in words:
        raise ValueError("its ranks run different commands, and a row has one")
    count, folder, variables = "", "", {}
    for name, values in options:
        if name in _COUNTS:
            count = values[0]
        elif name in _HOSTS and not re.fullmatch(r"(?:(?:localhost|127\.0\.0\.1)(?::\d+)?,?)+", values[0]):
            raise ValueError("it names its hosts; write a row with a nodes cell")
        elif name in ("wdir", "wd"):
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
    launchers=r"(mpiexec|mpirun|orterun)([.-]\w+)?",
    read_launch=_read_launch,
    joins=r"COMM_WORLD",
    size_in_text=r"\bmpi(?:exec|run)\b.* -np? (\d+)",
    launcher_variable=MPIEXEC_VARIABLE,
)
