"""Giving each host's agent all that a Slurm job has on that host, however the job asked for it."""

from __future__ import annotations

import re
from collections.abc import Mapping

# srun reads these as options. They describe the job's tasks, and an agent stands for all of a host's.
_FOR_EACH_TASK = (
    *("SLURM_GPUS", "SLURM_GPUS_PER_NODE", "SLURM_GPUS_PER_SOCKET", "SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK"),
    *("SLURM_GPU_BIND", "SLURM_TRES_BIND", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES"),
    *("SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_EXACT"),
)
_SECONDS_TO_ANSWER = 10


def for_whole_hosts(env: Mapping[str, str], nodes: int) -> dict[str, str]:
    """The environment for srun, or for an mpiexec that will call it."""
    if "SLURM_JOB_ID" not in env:
        return dict(env)
    whole = {name: value for name, value in env.items() if name not in _FOR_EACH_TASK}
    # A step that asks for no GPUs is given the job's request, such as one for each task, by the controller.
    if count := gpus_to_ask_for(_description_of_job(env), nodes, env):
        whole["SLURM_GRES"] = f"gpu:{count}"
    return whole


def gpus_to_ask_for(description: str, nodes: int, env: Mapping[str, str]) -> int:
    """The most that `nodes` of the job's hosts all have; 0 if there is no need to ask."""
    if not description:
        return int(env.get("SLURM_GPUS_ON_NODE") or 0)
    if re.search(r"TresPerNode=\S*gpu", description) and not re.search(r"TresPer(Job|Task|Socket)=\S*gpu", description):
        return 0  # the job's own request is for whole hosts, and may name other resources too
    counts = []
    for hosts, resources in re.findall(r"^ +Nodes=(\S+) .*GRES=(\S*)", description, re.MULTILINE):
        lists = re.findall(r"(?:^|,)gpu[^,(]*(?:\(null\)[^,(]*)?\(IDX:([0-9,-]+)\)", resources)
        counts += [sum(map(_length_of, lists))] * _count_of_hosts(hosts)
    return min(sorted(counts, reverse=True)[:nodes], default=0)


def _description_of_job(env: Mapping[str, str]) -> str:
    import subprocess

    command = ["scontrol", "--details", "show", "job", env["SLURM_JOB_ID"]]
    try:
        done = subprocess.run(command, env=env, capture_output=True, timeout=_SECONDS_TO_ANSWER)
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


def _count_of_hosts(hosts: str) -> int:
    """In a list such as login,rack[1-2]-gpu[01-04,07]."""
    total = 0
    for name in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", hosts):
        count = 1
        for numbers in re.findall(r"\[([0-9,-]+)\]", name):
            count *= _length_of(numbers)
        total += count
    return total


def _length_of(numbers: str) -> int:
    """Of a list such as 0-2,5."""
    ranges = [part.split("-") for part in numbers.split(",")]
    return sum(int(ends[-1]) - int(ends[0]) + 1 for ends in ranges)
