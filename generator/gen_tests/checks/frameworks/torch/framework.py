"""PyTorch, as the comparison sees it. `parallel()` does its own wrapping: DDP, FSDP2, DTensor or a pipeline's stage."""

import atexit
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor
from torch.utils import _pytree as pytree

from gen_tests.checks.degrees import Degrees, Position
from gen_tests.checks.frameworks.interface import (
    Framework,
    Layer,
    Precision,
    Recipe,
    Shard,
    Tensor,
    Trainer,
    Undo,
    is_numeric,
)
from gen_tests.checks.frameworks.torch import networks, tensors
from gen_tests.checks.frameworks.torch.trainer import ParallelTrainer, PipelineTrainer, TwinTrainer
from gen_tests.checks.numbers.errors import Array

_NAMES_OF_MP = ("tp", "mp")


class Torch(Framework):
    title = "PyTorch"
    options_of_checks = ("clip",)

    def world_size(self) -> int:
        if dist.is_initialized():
            return int(dist.get_world_size())
        if "WORLD_SIZE" not in os.environ and "PADDLE_TRAINER_ID" in os.environ:
            raise ValueError("these ranks were started for Paddle; set the row's framework cell to torch")
        return int(os.environ.get("WORLD_SIZE", 1))

    def rank(self) -> int:
        return int(dist.get_rank())

    def start(self, degrees: Degrees, micro_batches: int, rows: int, configure: Any) -> Position:
        if not self.is_on_cpu():
            torch.cuda.set_device(tensors.own_device())
        if not dist.is_initialized():
            dist.init_process_group("gloo" if self.is_on_cpu() else "nccl")
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        return Position(*map(int, np.unravel_index(self.rank(), (degrees.pp, degrees.replicas, degrees.mp))))

    def gather(self, value: Any) -> list[Any]:
        values = [None] * dist.get_world_size()
        dist.all_gather_object(values, value)
        return values

    def is_on_cpu(self) -> bool:
        return bool(tensors.own_device().type == "cpu")

    def why_unsupported(self, precision: Precision) -> str | None:
        if precision.dtype == "bfloat16" and not self.is_on_cpu() and not torch.cuda.is_bf16_supported(False):
            return "this GPU has no bfloat16"
        return None

    def seed_twin(self, number: int) -> None:
        torch.manual_seed(number)

    def seed_parallel(self, number: int) -> None:
        torch.manual_seed(number)

    def random_state(self) -> Any:
        return torch.get_rng_state(), None if self.is_on_cpu() else torch.cuda.get_rng_state()

    def set_random_state(self, state: Any) -> None:
        torch.set_rng_state(state[0])
        if state[1] is not None:
            torch.cuda.set_rng_state(state[1])

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, torch.Tensor)

    def as_input(self, leaf: Any) -> Any:
        leaf = torch.from_numpy(leaf.copy()) if is_numeric(leaf) else leaf
        return leaf.to(tensors.own_device()) if self.is_tensor(leaf) else leaf

    def as_array(self, tensor: Tensor) -> Array:
        return tensors.as_array(tensor)

    def assign(self, tensor: Tensor, part: Array) -> None:
        tensors.local(tensor).copy_(torch.from_numpy(np.array(part)))

    def copy(self, tensor: Tensor) -> Tensor:
        return tensors.local(tensor).clone()

    def version(self, tensor: Tensor) -> int:
        return 0 if tensor.is_inference() else int(tensor._version)

    def on_gradient(self, tensor: Tensor, listen: Callable[[Tensor], None]) -> Undo | None:
        return tensor.register_hook(listen).remove if tensor.requires_grad else None

    def map_leaves(self, change: Callable[[Any], Any], nest: Any) -> Any:
        return pytree.tree_map(change, nest)

    def leaves(self, nest: Any) -> list[Any]:
        return list(pytree.tree_leaves(nest))

    def shard(self, tensor: Tensor) -> Shard | None:
        return tensors.shard(tensor)

    def is_network(self, network: object) -> bool:
        return bool(networks.modules_of(network))

    def layers(self, network: Any) -> dict[str, Layer]:
        # Of a wrapper and what it wraps, the inner one stays: it is what a recomputation calls.
        layers = dict(networks.named_modules(network, into_compiled=False))
        if len(networks.modules_of(network)) > 1:
            layers.pop("", None)
        return layers

    def parameters(self, network: Any) -> dict[str, Tensor]:
        return networks.named_parameters(network)

    def buffers(self, network: Any) -> dict[str, Tensor]:
        return networks.named_buffers(network)

    def on_call(
        self, layer: Layer, before: Callable[[dict[Any, Any]], None], after: Callable[[Any], None]
    ) -> list[Undo]:
        def on_entry(_: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
            before(dict(enumerate(args)) | kwargs)

        # Outside the hooks in which DTensor and FSDP communicate, so that these count as the layer's own work.
        return [
            layer.register_forward_pre_hook(on_entry, prepend=True, with_kwargs=True).remove,
            layer.register_forward_hook(lambda _, args, result: after(result)).remove,
        ]

    def default_optimizer(self, parameters: Any, grad_clip: Any) -> Any:
        # A GPU's default, foreach, refuses a mix of DTensors and plain tensors.
        return torch.optim.SGD(parameters, 0.01, momentum=0.9, foreach=False)

    def twin_trainer(self, network: Any, recipe: Recipe) -> Trainer:
        return TwinTrainer(network.to(tensors.own_device()), recipe)

    def parallel_trainer(self, network: Any, recipe: Recipe, degrees: Degrees, holders: Mapping[str, int]) -> Trainer:
        _require_mp_ranks_side_by_side(network, degrees)
        if degrees.pp == 1 and isinstance(network, torch.nn.Module):
            return ParallelTrainer(network, recipe, holders)
        from gen_tests.checks.frameworks.torch.pipelines import schedule_for  # PyTorch's pipelining is slow to import.

        return PipelineTrainer(schedule_for(network, recipe, degrees), recipe, holders)

    def save(self, model: Any, optimizer: Any, folder: Path) -> None:
        torch.save([model.state_dict(), optimizer.state_dict()], folder / f"{self.rank()}.pt")

    def load(self, model: Any, optimizer: Any, folder: Path) -> None:
        # This process has just written the file, and a DTensor's layout is more than weights.
        of_model, of_optimizer = torch.load(folder / f"{self.rank()}.pt", weights_only=False)
        model.load_state_dict(of_model)
        optimizer.load_state_dict(of_optimizer)


def _require_mp_ranks_side_by_side(network: Any, degrees: Degrees) -> None:
    """Otherwise the ranks that split a layer would get different rows of the batch."""
    parameters = networks.named_parameters(network).values()
    for mesh in {each.device_mesh for each in parameters if isinstance(each, DTensor)}:
        for name in set(_NAMES_OF_MP).intersection(mesh.mesh_dim_names or ()):
            ranks = dist.get_process_group_ranks(mesh.get_group(name))
            if len({rank // degrees.mp for rank in ranks}) > 1:
                raise ValueError(
                    f"the mesh's {name!r} joins other ranks than mp={degrees.mp} does; "
                    f"pass mp={len(ranks)}, and order the mesh as (pp, dp, sharding, mp)"
                )
