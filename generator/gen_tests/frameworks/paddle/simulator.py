"""What the runner needs to know of Paddle on simulated GPUs. Only a simulated test pays for the imports."""

from __future__ import annotations

from collections.abc import Mapping

from gen_tests.frameworks.simulator import LauncherRequest, OwnRank, Simulator


class PaddleSimulator(Simulator):
    def begin(self) -> None:
        from gen_tests.frameworks.paddle.simulated import empty_cases

        empty_cases.skip_them()

    def own_rank_in(self, env: Mapping[str, str]) -> OwnRank | None:
        rank, world_size = env.get("PADDLE_TRAINER_ID", ""), env.get("PADDLE_TRAINERS_NUM", "")
        if not (rank.isdigit() and world_size.isdigit() and int(rank) < int(world_size)):
            return None
        return OwnRank(int(rank), int(world_size), env.get("PADDLE_TRAINER_ENDPOINTS", ""))

    def request_in(self, command_line: list[str]) -> LauncherRequest | None:
        from gen_tests.frameworks.paddle.simulated import starters

        return starters.request_in(command_line)

    def lack_in(self, error: str) -> str:
        from gen_tests.frameworks.paddle.simulated import missing

        return missing.named_in(error)
