"""What each MPI's mpiexec must be told in order to start ranks anywhere, and what it says when it ends them."""

from __future__ import annotations

import re

from gen_tests.base.errors import InputError
from gen_tests.frameworks.mpi.installation import Family, Release, release_of
from gen_tests.frameworks.starter import Blame, StartCommand
from gen_tests.protocol.job import Job

# Inside a batch job, mpiexec would spread the ranks over all of its hosts.
_SCHEDULERS = ("SLURM_", "PBS_", "LSB_", "LSF_", "PE_HOSTFILE", "SGE_ROOT", "HYDRA_HOST_FILE")
_FIRST_WITH_PRRTE = 5
_ABORTS = (
    r"MPI_ABORT was invoked on rank (?P<rank>\d+).*\n(.*Proc: .*\n)?.*[Ee]rrorcode:? -?\d+",
    r"An error occurred in \w+\n.*reported by process \[\d+,(?P<rank>\d+)\]\n.*\n.*",
    r"Abort\(-?\d+\) on node (?P<rank>\d+).*",
    r'process rank (?P<rank>\d+) with PID \d+ on\s+node \S+ calling\s+"abort"',
)


def command(mpiexec: str, job: Job, hosts: list[str], passed_on: str) -> StartCommand:
    release = release_of(mpiexec, job.env)
    if job.is_drop_in:
        return _as_the_project_has_it(mpiexec, release, job)
    words = [mpiexec, "-n", str(job.ranks)]
    env = dict(job.env)
    if job.nodes == 1:
        hosts = ["localhost"]
        env = {name: value for name, value in env.items() if not name.startswith(_SCHEDULERS)}
    if release.family is Family.OPEN_MPI:
        # Binding would put the ranks of all the tests that CTest runs at once on the same first cores.
        words += ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-x", passed_on]
        if hosts:
            words += ["--host", ",".join(f"{host}:{job.ranks_per_host}" for host in hosts)]
        if job.nodes > 1:
            words += ["--map-by", f"ppr:{job.ranks_per_host}:node"]
        if release.major < _FIRST_WITH_PRRTE:
            env = _for_containers(job) | env
    elif release.family is Family.MPICH:
        words += ["-ppn", str(job.ranks_per_host)]
        if hosts:
            words += ["-hosts", ",".join(hosts)]
    elif job.nodes > 1:
        raise InputError(f"{mpiexec} is not of Open MPI or MPICH, so it cannot be told which ranks go to which host")
    return StartCommand(words, env)


def _as_the_project_has_it(mpiexec: str, release: Release, job: Job) -> StartCommand:
    """Only what Open MPI would otherwise refuse is added, unless the project has spoken of it."""
    if release.family is not Family.OPEN_MPI:
        return StartCommand([mpiexec, *job.starter_options], job.env)
    policies = [value for name, value in job.env.items() if name.endswith("mapping_policy")]
    said = " ".join([*job.starter_options, *policies]).lower()
    added = [f"--{option}" for option in ("allow-run-as-root", "oversubscribe") if option not in said]
    env = _for_containers(job) | job.env if release.major < _FIRST_WITH_PRRTE else job.env
    return StartCommand([mpiexec, *added, *job.starter_options], env)


def blame(logs: list[str], left: list[int]) -> Blame | None:
    for pattern in _ABORTS:
        for log in logs:
            if found := re.search(pattern, log):
                words = re.sub(r"\[\S+:\d+\] \*\*\*|Proc: .*|, error stack:", "", found[0]).split()
                return Blame(int(found["rank"]), f"it aborted the job: {' '.join(words)}")
    if left:
        return Blame(left[0], "it exited with status 0 without calling MPI_Finalize, so mpiexec ended the job")
    return None


def _for_containers(job: Job) -> dict[str, str]:
    """Open MPI 4 wants to read other processes' memory, and wants ssh even for one host."""
    env = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none"}
    if job.nodes == 1:
        env["OMPI_MCA_plm"] = "isolated"
    return env
