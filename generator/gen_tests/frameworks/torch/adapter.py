"""What the runner needs to know of PyTorch. Its ranks find what torchrun would have given them."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING

from gen_tests.base.reading import text_or_blank
from gen_tests.frameworks.adapter import Adapter, Seat
from gen_tests.frameworks.patching import or_stand_down
from gen_tests.frameworks.torch.variables import ON_CPU, STORE
from gen_tests.protocol.job import Job
from gen_tests.resources.vendors import AMD, NVIDIA

if TYPE_CHECKING:
    from gen_tests.frameworks.habits import Habits

_LOST_PEER = (
    r"Connection closed by peer|gloo/transport/|DistNetworkError|Failed to recv, got 0 bytes"
    r"|remote process exited|ncclRemoteError"
)


class TorchAdapter(Adapter):
    name = "torch"
    title = "PyTorch"
    nicknames = ("pytorch",)
    package = "torch"
    rank_variable = "RANK"
    launcher_marks = ("RANK TORCHELASTIC_RUN_ID", "RANK CROSS_RANK")  # torchrun, and DeepSpeed's
    read_natively = ("TORCH_", "PYTORCH_", "ATEN_")
    device_queries = (
        r"is_(\w+_)?available|is_built|is_\w+_supported|device_count|get_device_(capability|name|properties)"
        r"|current_accelerator|(nccl|cudnn)\.version|version\.(cuda|hip)|get_arch_list"
    )
    stale_variables = (
        *("RANK", "LOCAL_RANK", "GROUP_RANK", "ROLE_RANK", "ROLE_NAME", "MASTER_ADDR", "MASTER_PORT"),
        *("WORLD_SIZE", "LOCAL_WORLD_SIZE", "GROUP_WORLD_SIZE", "ROLE_WORLD_SIZE"),
        *("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "TORCHELASTIC_MAX_RESTARTS"),
        *("TORCHELASTIC_USE_AGENT_STORE", "TORCHELASTIC_ERROR_FILE"),
    )
    without_launcher = r"environment variable (RANK|WORLD_SIZE) expected|KeyError: '(RANK|LOCAL_RANK|WORLD_SIZE)'"
    why_alone = "the test gives init_process_group a world_size of 1; leave that out, or clear the ranks cell"

    def habits(self) -> Habits:
        from gen_tests.frameworks.torch.habits import HABITS

        return HABITS

    def vendors(self, env: Mapping[str, str]) -> list[str] | None:
        """From the build's version file. None without PyTorch: a compiled test brings its own."""
        for folder in filter(None, (*env.get("PYTHONPATH", "").split(os.pathsep), *sys.path)):
            text = text_or_blank(os.path.join(folder, "torch", "version.py"))
            if text:
                runtimes = re.findall(r"^(cuda|hip)\b[^=\n]*= *['\"]", text, re.MULTILINE)
                return [NVIDIA if runtime == "cuda" else AMD for runtime in runtimes]
        return None

    def job_variables(self, job: Job) -> dict[str, str]:
        if not job.ranks:
            return {}
        env = {"TORCH_NCCL_ASYNC_ERROR_HANDLING": job.env.get("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1")}
        if job.placement.is_on_cpu:
            env[ON_CPU] = "1"
        return env

    def rank_variables(self, job: Job, seat: Seat) -> dict[str, str]:
        address, _, port = seat.endpoints[0].rpartition(":")
        return {
            "RANK": str(seat.rank),
            # Modules take this for the index of their device.
            "LOCAL_RANK": "0" if job.placement.narrowing_variable else str(seat.local_rank),
            "GROUP_RANK": str(seat.rank // job.ranks_per_host),
            "ROLE_RANK": str(seat.rank),
            "WORLD_SIZE": str(job.ranks),
            "LOCAL_WORLD_SIZE": str(job.ranks_per_host),
            "GROUP_WORLD_SIZE": str(job.nodes),
            "ROLE_NAME": "default",
            "ROLE_WORLD_SIZE": str(job.ranks),
            "TORCHELASTIC_RUN_ID": job.name,
            "TORCHELASTIC_RESTART_COUNT": "0",
            "TORCHELASTIC_MAX_RESTARTS": "0",
            "MASTER_ADDR": address,
            "MASTER_PORT": port,
            STORE: seat.endpoints[0],
        }

    def may_preload(self, job: Job) -> bool:
        # A GPU's driver does not survive a fork, and any library that the import loads may have touched it.
        return job.placement.is_on_cpu

    def adapt(self, is_rank: bool) -> None:
        # All of this also serves a Python that is a row's command, and so no rank of ours. The variables decide.
        from gen_tests.frameworks.torch import compile_cache, counting

        compile_cache.install()
        with or_stand_down("keeping PyTorch's count of GPUs to the test's own"):
            counting.install()
        if not sys.modules["torch"].distributed.is_available():
            return
        from gen_tests.frameworks.torch import ending, groups, recording, rendezvous

        ending.install()  # first, so that it comes after our other steps at exit
        with or_stand_down("its own rendezvous for PyTorch"):
            rendezvous.install()
        with or_stand_down("gloo in place of nccl, and the size of PyTorch's world"):
            groups.install(self.is_lost_peer)
        with or_stand_down("the check of PyTorch's calls"):
            recording.install()  # last, so that its records end before rank 0 stays on for the others

    def after_fork(self) -> None:
        # Ranks with one seed would start from equal weights, and hide a missing broadcast.
        sys.modules["torch"].default_generator.seed()

    def is_lost_peer(self, error: str) -> bool:
        return re.search(_LOST_PEER, error) is not None
