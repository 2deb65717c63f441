"""Which devices a job needs, and which it has."""

from __future__ import annotations

from dataclasses import field

from gen_tests.base.frozen import dataclass
from gen_tests.outcome import Outcome
from gen_tests.protocol import variables, wire


@dataclass(frozen=True)
class Need:
    count: int = 0  # the fewest that will do
    share: float = 1.0  # of each device
    takes_all: bool = False
    required: bool = False  # if not, the CPU will do
    needs_gpu_build: bool = False  # if not, a framework's CPU build will do


@dataclass(frozen=True)
class Placement:
    devices: list[str] = field(default_factory=list)  # that the test holds, even if it cannot use them
    kind: str = "cpu"  # of what it computes on: cpu, gpu, xpu or a plug-in's type
    why_cpu: str = ""  # if the test would rather have had devices
    env: dict[str, str] = field(default_factory=dict)
    visible: list[str] = field(default_factory=list)  # those that it computes on, as its processes count them
    # If it is set, each rank sees only its own device, through this variable.
    narrowing_variable: str = ""
    remark: str = ""  # on those that it has, or has passed over

    @property
    def description(self) -> str:
        """For the closing line."""
        if not self.is_on_cpu:
            return f"{self.kind} {','.join(self.visible)}".strip() + (f" ({self.remark})" if self.remark else "")
        return f"cpu ({self.why_cpu})" if self.why_cpu else "cpu"

    @property
    def is_on_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def is_simulated(self) -> bool:
        """It computes on the CPU, and is told that it has GPUs."""
        return variables.SIMULATED_GPUS in self.env

    def index_for(self, local_rank: int) -> int:
        """Of a rank's device, among those that it sees."""
        return 0 if self.narrowing_variable else local_rank % len(self.visible)

    def env_for(self, local_rank: int) -> dict[str, str]:
        if not self.narrowing_variable:
            return {}
        return {self.narrowing_variable: self.visible[local_rank % len(self.visible)]}


@dataclass(frozen=True)
class Refusal:
    """Why a test cannot run here."""

    outcome: Outcome
    reason: str


wire.declare(Need, Placement, Refusal)
