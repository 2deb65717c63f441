"""This rank's device, and its part of a tensor."""

import os
from typing import Any

import numpy as np
import torch
from torch.distributed.tensor import DTensor, distribute_tensor

from gen_tests.checks.frameworks.interface import Shard
from gen_tests.checks.numbers.errors import Array


def own_device() -> torch.device:
    """A GPU, unless there is none or the test has formed its world for the CPU."""
    is_for_cpu = torch.distributed.is_initialized() and torch.distributed.get_backend() == "gloo"
    if is_for_cpu or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))


def local(tensor: torch.Tensor) -> torch.Tensor:
    """It shares its memory with the tensor, and is outside the graph."""
    detached = tensor.detach()
    return detached.to_local() if isinstance(detached, DTensor) else detached


def as_array(tensor: torch.Tensor) -> Array:
    part = local(tensor).to_dense()
    dtype = torch.promote_types(part.dtype, torch.float32) if part.is_floating_point() else torch.float64
    return np.array(part.to("cpu", dtype).numpy())


def shard(tensor: Any) -> Shard | None:
    if not isinstance(tensor, DTensor):
        return None
    numbered = torch.arange(tensor.numel()).reshape(tensor.shape)
    own = distribute_tensor(numbered, tensor.device_mesh, tensor.placements, src_data_rank=None)
    return Shard(tuple(tensor.shape), own.to_local().cpu().numpy())


def reduced_gradient(parameter: Any) -> torch.Tensor:
    """A DTensor's gradient may be a sum still to be taken. The optimizer would take it, and so does this."""
    gradient: torch.Tensor = parameter.grad
    if isinstance(gradient, DTensor) and gradient.placements != parameter.placements:
        return gradient.redistribute(placements=parameter.placements)
    return gradient
