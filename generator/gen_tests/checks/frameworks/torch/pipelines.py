"""A schedule for whatever `parallel()` has returned of a pipeline."""

from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.nn.parallel import DistributedDataParallel

from gen_tests.checks.degrees import Degrees
from gen_tests.checks.frameworks.interface import Recipe
from gen_tests.checks.frameworks.torch import networks
from gen_tests.checks.frameworks.torch.tensors import own_device


def schedule_for(network: Any, recipe: Recipe, degrees: Degrees) -> Any:
    if isinstance(network, DistributedDataParallel):
        # A stage's trial run would leave DDP waiting for gradients. The stage itself asks for them when they are due.
        network.require_backward_grad_sync = False
    if isinstance(network, torch.nn.Module):
        width = dist.get_world_size() // degrees.pp
        pipelines = [list(range(first, dist.get_world_size(), width)) for first in range(width)]
        group = dist.new_subgroups_by_enumeration(pipelines)[0] if width > 1 else None
        network = PipelineStage(network, dist.get_rank() // width, degrees.pp, own_device(), group=group)
    if networks.is_stage(network):
        return ScheduleGPipe(network, recipe.micro_batches, loss_fn=recipe.loss)
    if network._loss_fn is None:
        raise ValueError("the schedule has no loss_fn, so it would not train; give it one, or return its stage")
    if network._n_microbatches != recipe.micro_batches:
        raise ValueError(
            f"the schedule has {network._n_microbatches} micro-batches, and the check {recipe.micro_batches}; "
            "pass pp, and give ModelPair the same micro_batches"
        )
    return network
