"""Which of mpirun and srun starts the agents, and whether it has hosts enough."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from gen_tests.base import temporary
from gen_tests.base.errors import InputError
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal
from gen_tests.resources.vendors import is_visibility_variable
from gen_tests.supervisor.groups.hosts import slurm

_HOSTFILE_VARIABLE = "GEN_TESTS_HOSTFILE"


def shortage(nodes: int, env: Mapping[str, str]) -> Refusal | None:
    if sys.platform != "linux":
        have = "and several hosts work on Linux only"
    elif hostfile := _hostfile(env):
        count = len(_hosts_in(hostfile))
        have = f"{hostfile} has {count}" if count < nodes else ""
    elif "SLURM_JOB_ID" in env:
        count = int(env.get("SLURM_JOB_NUM_NODES") or 1)
        have = f"this Slurm allocation has {count}" if count < nodes else ""
    else:
        have = f"has 1; set {_HOSTFILE_VARIABLE}, or run inside a Slurm allocation"
    return Refusal(Outcome.SKIPPED, f"needs {nodes} hosts, {have}") if have else None


def named_hosts(job: Job) -> list[str]:
    """Empty where a scheduler names them."""
    hostfile = _hostfile(job.env)
    return _hosts_in(hostfile)[: job.nodes] if hostfile else []


def command(job: Job) -> list[str]:
    """The words before the agent's own: one agent on each of `job.nodes` hosts, free to use all of its cores."""
    import shutil

    if hostfile := _hostfile(job.env):
        name = "mpirun"
        options = ["--hostfile", hostfile, "-n", str(job.nodes), "--map-by", "node", "--bind-to", "none"]
        options += ["--allow-run-as-root", "-x", variables.KEY]
    else:
        name = "srun"
        options = [f"--nodes={job.nodes}", f"--ntasks={job.nodes}", "--ntasks-per-node=1", "--overlap"]
        options += ["--cpu-bind=none", "--mpi=none", "--export=ALL", "--kill-on-bad-exit=0", "--wait=0"]
    program = shutil.which(name, path=job.env.get("PATH"))
    if not program:
        raise InputError(f"{name} is not on PATH, and this test needs it to reach {job.nodes} hosts; install it")
    return [program, *options]


def environment(job: Job, key: str) -> dict[str, str]:
    """The test's temporary folder and devices are on this host only, so the agents get the user's settings."""
    env = {name: value for name, value in job.env.items() if not _is_of_one_host(name)}
    env |= {name: value for name, value in os.environ.items() if _is_of_one_host(name)}
    return slurm.for_whole_hosts(env, job.nodes) | {variables.KEY: key}


def _is_of_one_host(variable: str) -> bool:
    return variable in temporary.VARIABLES or is_visibility_variable(variable)


def index_of_this_agent(env: Mapping[str, str]) -> int:
    names = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID")
    index = next((env[name] for name in names if name in env), None)
    if index is None:
        raise InputError(f"what started this process has set none of {', '.join(names)}; use Open MPI or MPICH")
    return int(index)


def _hostfile(env: Mapping[str, str]) -> str:
    """ctest has changed its folder by now. The shell's is still in PWD."""
    name = env.get(_HOSTFILE_VARIABLE, "")
    return name and os.path.abspath(os.path.join(env.get("PWD", ""), name))


def _hosts_in(hostfile: str) -> list[str]:
    try:
        with open(hostfile, errors="replace") as file:
            lines = [line.partition("#")[0].split() for line in file]
    except OSError as error:
        raise InputError(f"{_HOSTFILE_VARIABLE} is {hostfile}: {error.strerror}; name an Open MPI hostfile") from None
    return list(dict.fromkeys(words[0].rpartition("@")[2] for words in lines if words))
