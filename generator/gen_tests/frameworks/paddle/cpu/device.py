"""Answers to the questions that fleet asks about its accelerator."""

import contextlib
import importlib
import os
from types import SimpleNamespace
from typing import Any

import paddle
from paddle.distributed.fleet.layers.mpu import mp_layers
from paddle.distributed.fleet.meta_parallel.sharding.group_sharded_storage import ParamStorage
from paddle.distributed.fleet.utils import hybrid_parallel_util, sequence_parallel_utils, tensor_fusion_helper

# The first NCCL with all that gloo and these patches offer: send and recv, ReduceOp.AVG, bfloat16.
NCCL_2_10 = 21000


class CpuAsAccelerator:
    """`paddle` for a module that refuses the CPU by name, but only wants a place to put tensors."""

    def __getattr__(self, name: str) -> Any:
        return getattr(paddle, name)

    def get_device(self) -> str:
        return "gpu:0"

    def CUDAPlace(self, index: int) -> Any:
        return paddle.CPUPlace()


def mkl_settings(cpuinfo: str) -> dict[str, str]:
    """Paddle's MKL asks for the CPU's maker, and gives AMD's other kernels, whose rounding changes with the shape.

    A split layer then differs from the whole one in the last bit, where tests expect none. 5 stands for AVX2.
    """
    return {"MKL_DEBUG_CPU_TYPE": "5"} if {"AuthenticAMD", "avx2", "fma"} <= set(cpuinfo.split()) else {}


def install() -> None:
    with contextlib.suppress(OSError), open("/proc/cpuinfo") as file:
        for name, value in mkl_settings(file.read(4096)).items():
            os.environ.setdefault(name, value)
    # Pipelines and ReduceOp.AVG ask for it.
    if not hasattr(paddle.base.core, "nccl_version"):
        paddle.base.core.nccl_version = lambda: NCCL_2_10
    # Only accelerator builds set it; recompute reads it.
    paddle.distributed.ParallelEnv._device_id = 0
    # Tests ask this to decide whether to run. No compute capability is the true answer, and they skip.
    paddle.device.cuda.get_device_properties = lambda device=None: SimpleNamespace(name="CPU", major=0, minor=0)
    # broadcast_input_data, which every tensor-parallel forward pass calls, and a pipeline's recompute assert a GPU.
    recompute_hybrid: Any = importlib.import_module("paddle.distributed.fleet.recompute.recompute_hybrid")
    hybrid_parallel_util.paddle = recompute_hybrid.paddle = CpuAsAccelerator()
    # Tensor fusion knows no alignment for the CPU, and moves its buffer to a GPU unless it is told that there is none.
    fusers: list[Any] = [tensor_fusion_helper]
    with contextlib.suppress(ModuleNotFoundError):  # That of an optimizer's states is not in every release.
        fusers.append(importlib.import_module("paddle.optimizer.fusion_utils"))
    for fuser in fusers:
        fuser.__current_device_type__, fuser.alignment["cpu"] = "cpu", fuser.alignment["gpu"]
    add_params = ParamStorage.add_rank_params
    ParamStorage.add_rank_params = lambda self, params, padding, convert_gpu=True: add_params(
        self, params, padding, convert_gpu=False
    )
    # These answer by the kind of build; kernels.py supplies the kernel.
    for module in (mp_layers, sequence_parallel_utils):
        module.is_fused_linear_param_grad_add_supported = lambda: True
