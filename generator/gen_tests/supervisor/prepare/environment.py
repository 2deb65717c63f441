"""The environment of a job, and of each of its ranks."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping

from gen_tests.base.installation import HOOK_FOLDER
from gen_tests.frameworks.adapter import Adapter, Seat
from gen_tests.frameworks.registry import adapter_for, adapters_with
from gen_tests.native import preloading
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def for_job(own: Mapping[str, str], ranks: int, python_path: list[str], heir: str) -> dict[str, str]:
    """What the heir inherits of ours, with the job's `own` variables on top and `python_path` in front."""
    adapters = adapters_with(own.get(variables.FRAMEWORK, ""))
    env = _inherited(heir, ranks > 0, adapters)
    # CTest counts a rank as one processor.
    threads = env.get("OMP_NUM_THREADS", "1")
    for name in _THREAD_POOLS:
        env.setdefault(name, threads)
    env.setdefault("PYTHONUNBUFFERED", "1")
    # A launcher's `python` is then the one that has gen_tests and the framework.
    env["PATH"] = _joined([os.path.dirname(sys.executable)], env.get("PATH", os.defpath))
    inherited_path = env.get("PYTHONPATH", "")
    env.update(own)
    env["PYTHONPATH"] = _joined([HOOK_FOLDER, *python_path], inherited_path)
    env[variables.PACKAGES] = " ".join(f"{each.package}={each.name}" for each in adapters if each.package)
    env[variables.RANK_VARIABLES] = " ".join(adapter.rank_variable for adapter in adapters)
    return env


def for_all_ranks(job: Job) -> dict[str, str]:
    """The job's environment once it has its placement."""
    env = job.env | job.placement.env | adapter_for(job.framework).job_variables(job)
    env["PWD"] = job.cwd  # the job's own is the user's shell's, by which a relative hostfile is found
    env |= preloading.variables_for(job.preloads, env)
    if sys.platform == "linux" and job.nodes == 1:
        env.setdefault("GLOO_SOCKET_IFNAME", "lo")
    if job.placement.is_simulated:
        env.setdefault(variables.ROW_NAMES, " ".join(job.env))
    return env


def for_rank(job: Job, rank: int, endpoints: list[str]) -> dict[str, str]:
    """What one rank has on top of that."""
    if not job.ranks:
        return {}
    seat = Seat(rank, rank % job.ranks_per_host, endpoints)
    ours = {variables.RANK: str(rank), variables.WORLD_SIZE: str(job.ranks)}
    ours[variables.RANKS_ON_HOST] = str(job.ranks_per_host)
    return ours | job.placement.env_for(seat.local_rank) | adapter_for(job.framework).rank_variables(job, seat)


def _inherited(heir: str, has_ranks: bool, adapters: list[Adapter]) -> dict[str, str]:
    dropped = {variables.RANK, variables.WORLD_SIZE, *(_PROXIES if has_ranks else ())}
    for adapter in adapters:
        dropped.update(adapter.stale_variables)
        dropped.update(name for name in os.environ if name.startswith(adapter.stale_prefixes))
    return {name: value for name, value in variables.inherited(os.environ, heir).items() if name not in dropped}


def _joined(first: list[str], rest: str) -> str:
    return os.pathsep.join(dict.fromkeys(filter(None, [*first, *rest.split(os.pathsep)])))
