"""The GPUs' random generators. What is drawn on a simulated GPU comes from the CPU's, so that one stands for all."""

from collections.abc import Sequence
from typing import Any

import paddle

from gen_tests.frameworks.paddle.simulated.audience import answer
from gen_tests.frameworks.paddle.simulated.placement import current_gpu
from gen_tests.frameworks.paddle.simulated.queries import visible_count

core = paddle.base.core


def get_states() -> list[Any]:
    return [core.default_cpu_generator().get_state() for _ in range(visible_count())]


def set_states(state_list: Sequence[Any]) -> None:
    if len(state_list) != visible_count():
        raise ValueError(f"there are {visible_count()} GPUs, but {len(state_list)} random states")
    core.default_cpu_generator().set_state(state_list[current_gpu()])


def install() -> None:
    owners = [paddle, paddle.framework.random]
    answer(owners, "get_cuda_rng_state", get_states)
    answer(owners, "set_cuda_rng_state", set_states)
    answer([core], "default_cuda_generator", lambda index: core.default_cpu_generator())
