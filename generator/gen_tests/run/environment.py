"""The environment of a job, and of each of its ranks."""

from __future__ import annotations

import os
import sys

from gen_tests.run.hook import sitecustomize
from gen_tests.run.job import Job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from gen_tests.run.devices import Placement

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
# Left by an enclosing job, these would send our ranks to its rendezvous.
_OUTER_RANK = (
    *("PADDLE_MASTER", "MASTER_ADDR", "MASTER_PORT", "PADDLE_DISTRI_BACKEND", "PADDLE_TRAINER_ID"),
    *("PADDLE_TRAINERS_NUM", "PADDLE_CURRENT_ENDPOINT", "PADDLE_TRAINER_ENDPOINTS", "PADDLE_RANK_IN_NODE"),
    *("PADDLE_LOCAL_RANK", "PADDLE_LOCAL_SIZE", "FLAGS_selected_gpus", "FLAGS_selected_xpus"),
)
_THREAD_POOLS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def for_job(own: Mapping[str, str], ranks: int, python_path: list[str]) -> dict[str, str]:
    """Ours, with the job's `own` variables on top and `python_path` in front."""
    dropped = _OUTER_RANK + (_PROXIES if ranks else ())
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    env = {name: value for name, value in env.items() if not name.startswith("_GEN_TESTS_")}
    # CTest counts a rank as one processor.
    env = dict.fromkeys(_THREAD_POOLS, env.get("OMP_NUM_THREADS", "1")) | {"PYTHONUNBUFFERED": "1"} | env
    # A launcher's `python` is then the one that has gen_tests and Paddle.
    env["PATH"] = _joined([os.path.dirname(sys.executable)], env.get("PATH", os.defpath))
    inherited_path = env.get("PYTHONPATH", "")
    env.update(own)
    env["PYTHONPATH"] = _joined([sitecustomize.FOLDER, *python_path], inherited_path)
    return env


def place(job: Job, placement: Placement) -> None:
    job.devices, job.selector, job.device = placement.devices, placement.selector, placement.description
    job.env = job.env | placement.env
    if job.ranks and not job.selector:
        job.env["PADDLE_DISTRI_BACKEND"] = "gloo"
    if sys.platform == "linux" and job.nodes == 1:
        job.env.setdefault("GLOO_SOCKET_IFNAME", "lo")


def for_rank(job: Job, rank: int, endpoints: list[str]) -> dict[str, str]:
    if not job.ranks:
        return {}
    per_host = job.ranks // job.nodes
    env = {
        "PADDLE_TRAINER_ID": str(rank),
        "PADDLE_TRAINERS_NUM": str(job.ranks),
        "PADDLE_CURRENT_ENDPOINT": endpoints[rank],
        "PADDLE_TRAINER_ENDPOINTS": ",".join(endpoints),
        "PADDLE_RANK_IN_NODE": str(rank % per_host),
        "PADDLE_LOCAL_RANK": str(rank % per_host),
        "PADDLE_LOCAL_SIZE": str(per_host),
    }
    if job.selector:
        env[job.selector] = str(rank % per_host % len(job.devices))
    return env


def python_command(module: str, call: str) -> list[str]:
    """Like `python -m`, but a file in the working directory cannot stand in for one of our imports."""
    path = f"sys.path[:] = filter(None, sys.path); sys.path.append({sitecustomize.IMPORT_ROOT!r})"
    return [sys.executable, "-c", f"import sys; {path}; import {module} as m; sys.exit(m.{call})"]


def _joined(first: list[str], rest: str) -> str:
    return os.pathsep.join(dict.fromkeys(filter(None, [*first, *rest.split(os.pathsep)])))
