"""What the runner needs to know of PaddlePaddle."""

from __future__ import annotations

import atexit
import os
import re
import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING

from gen_tests.frameworks.adapter import Adapter, Seat
from gen_tests.frameworks.paddle import build, conventions, sources
from gen_tests.frameworks.paddle.simulator import PaddleSimulator
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.outcome import Outcome
from gen_tests.protocol import recorder, variables
from gen_tests.protocol.job import Job
from gen_tests.protocol.placement import Refusal

if TYPE_CHECKING:
    from gen_tests.frameworks.habits import Habits

_BACKEND = "PADDLE_DISTRI_BACKEND"
_PATCHED = "Paddle patched"
_LOST_PEER = (
    r"Connection closed by peer|gloo/transport/|TCP (receive|send) error"
    r"|Socket (unexpectedly )?closed|remote process exited|ncclRemoteError"
)


class PaddleAdapter(Adapter):
    name = "paddle"
    title = "Paddle"
    nicknames = ("paddlepaddle",)
    package = "paddle"
    rank_variable = "PADDLE_TRAINER_ID"
    launcher_marks = ("PADDLE_TRAINER_ID PADDLE_RANK_IN_NODE",)
    read_natively = ("FLAGS_", "GLOG_")
    switches = (sources.SWITCH,)
    device_queries = (
        r"is_compiled_with_\w+|\w*device_count|get_device(_capability|_name|_properties)?|get_(all|available)_\w*device\w*"
        r"|is_b?float16_supported|(get_)?(cuda|cudnn|nccl|xpu_device)_version|version\.(cuda|cudnn|nccl)|supports_bfloat16"
        r"|op_support_gpu"
    )
    without_launcher = r"KeyError: 'PADDLE_(TRAINER_ID|TRAINERS_NUM|TRAINER_ENDPOINTS|CURRENT_ENDPOINT)'"
    launcher_margin = 10  # in dist_test.sh
    simulator = PaddleSimulator()
    stale_variables = (
        *("PADDLE_MASTER", "MASTER_ADDR", "MASTER_PORT", "PADDLE_DISTRI_BACKEND", "PADDLE_TRAINER_ID"),
        *("PADDLE_TRAINERS_NUM", "PADDLE_CURRENT_ENDPOINT", "PADDLE_TRAINER_ENDPOINTS", "PADDLE_RANK_IN_NODE"),
        *("PADDLE_LOCAL_RANK", "PADDLE_LOCAL_SIZE", "FLAGS_selected_gpus", "FLAGS_selected_xpus"),
        *("PADDLE_NNODES", "PADDLE_GLOBAL_RANK", "PADDLE_GLOBAL_SIZE", "PADDLE_XCCL_BACKEND"),
    )

    def habits(self) -> Habits:
        from gen_tests.frameworks.paddle.habits import HABITS

        return HABITS

    def vendors(self, env: Mapping[str, str]) -> list[str] | None:
        return build.vendors(env)

    def why_ranks_stay_on_cpu(self, env: Mapping[str, str]) -> str:
        return f"{_BACKEND} is gloo" if env.get(_BACKEND) == "gloo" else ""

    def prepare(self, job: Job, program: str) -> Job | Refusal:
        if job.env.get(sources.SWITCH, "") in ("", "0") or variables.CHECKOUT in job.env:
            return job
        cause = f"{sources.SWITCH} is set, but only a row's test can take Paddle's Python from a checkout"
        return Refusal(Outcome.FAILED, f"{cause}; set it for `gen-tests run` or in the row's envs, or unset it")

    def module_variables(self, names: list[str]) -> dict[str, str]:
        return conventions.module_variables(names)

    def job_variables(self, job: Job) -> dict[str, str]:
        kind = job.placement.kind
        if not job.ranks or job.placement.is_simulated or kind in ("gpu", "xpu"):
            return {}
        if job.placement.is_on_cpu:
            return {_BACKEND: "gloo"}
        # Paddle finds the backend of its own devices by itself, but not that of a plug-in's.
        return {_BACKEND: job.env.get(_BACKEND, "xccl"), "PADDLE_XCCL_BACKEND": kind}

    def rank_variables(self, job: Job, seat: Seat) -> dict[str, str]:
        env = {
            "PADDLE_TRAINER_ID": str(seat.rank),
            "PADDLE_TRAINERS_NUM": str(job.ranks),
            "PADDLE_CURRENT_ENDPOINT": seat.endpoints[seat.rank],
            "PADDLE_TRAINER_ENDPOINTS": ",".join(seat.endpoints),
            "PADDLE_RANK_IN_NODE": str(seat.local_rank),
            "PADDLE_LOCAL_RANK": str(seat.local_rank),
            "PADDLE_LOCAL_SIZE": str(job.ranks_per_host),
            "PADDLE_GLOBAL_RANK": str(seat.rank),
            "PADDLE_GLOBAL_SIZE": str(job.ranks),
            "PADDLE_NNODES": str(job.nodes),
        }
        if job.nodes > 1:
            # On one host it would only lead ranks that a test starts itself to our store.
            env["PADDLE_MASTER"] = seat.endpoints[0]
        if job.placement.visible:
            kind = "gpu" if job.placement.is_simulated else job.placement.kind
            env[f"FLAGS_selected_{kind}s"] = str(job.placement.index_for(seat.local_rank))
        return env

    def may_preload(self, job: Job) -> bool:
        # Importing a GPU build initialises the driver, which does not survive a fork.
        return job.placement.is_on_cpu

    def shared_helpers(self, source: str) -> list[str]:
        return conventions.shared_helpers(source)

    def choose_sources(self, job: Job, source: str, cache: str) -> Job:
        if not source and sources.SWITCH not in job.env:
            return job
        from gen_tests.frameworks.paddle.sources import choice

        return choice.choose(job, source, cache)

    def import_from(self, checkout: str) -> None:
        from gen_tests.frameworks.paddle.sources import finder

        finder.install(checkout)

    def around_module(self, name: str) -> AbstractContextManager[None]:
        return conventions.as_under_its_runner(name)

    def adapt(self, is_rank: bool) -> None:
        if "paddle.base.core" not in sys.modules:
            return  # a test's stub, or something else of that name
        from gen_tests.frameworks.paddle import cpu, launchers, recording, rendezvous, shortage, simulated

        is_simulated = variables.SIMULATED_GPUS in os.environ
        with or_stand_down("showing Paddle's launchers the test's own devices"):
            launchers.install()
        with or_stand_down("skipping a test that asks Paddle for a device which it lacks"):
            shortage.install()
        if is_simulated or is_rank:
            rendezvous.install()
        if is_simulated:
            recorder.note(_PATCHED)
            simulated.install(recorder.note)
        elif is_rank and cpu.is_wanted():
            recorder.note(_PATCHED)
            cpu.apply(recorder.note)
        with or_stand_down("the check of Paddle's calls"):
            recording.install()  # last, so that it sees the user's call and not how a patch carries it out
        rendezvous.report_the_world(self.is_lost_peer)

    def after_fork(self) -> None:
        # The one thing that Paddle's import does by rank: only rank 0 logs for hapi.
        if os.environ.get(self.rank_variable, "0") != "0":
            import logging

            logging.getLogger("hapi").handlers.clear()
        # At exit these only free memory, which in a fork means copying it first.
        for name in ("clear_kernel_factory", "clear_executor_cache"):
            if function := getattr(sys.modules.get("paddle.base.core"), name, None):
                atexit.unregister(function)

    def is_lost_peer(self, error: str) -> bool:
        return re.search(_LOST_PEER, error) is not None
