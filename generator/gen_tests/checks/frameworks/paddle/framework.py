"""Paddle and its fleet, as the comparison sees them."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import paddle
from paddle.distributed import fleet
from paddle.distributed.fleet.base import topology
from paddle.jit.dy2static.program_translator import StaticFunction

from gen_tests.checks.degrees import Degrees, Position
from gen_tests.checks.frameworks.interface import Framework, Layer, Precision, Recipe, Tensor, Trainer, Undo, is_numeric
from gen_tests.checks.frameworks.paddle import precision as amp
from gen_tests.checks.frameworks.paddle import tensors
from gen_tests.checks.frameworks.paddle.trainer import FleetTrainer, PipelineTrainer, TwinTrainer
from gen_tests.checks.numbers.errors import Array

_groups: dict[Degrees, Any] = {}


class Paddle(Framework):
    title = "Paddle"
    options_of_checks = ("configure", "O2", "check_random", "check_broadcast")

    def world_size(self) -> int:
        return int(paddle.distributed.get_world_size())

    def rank(self) -> int:
        return int(paddle.distributed.get_rank())

    def start(self, degrees: Degrees, micro_batches: int, rows: int, configure: Any) -> Position:
        strategy = fleet.DistributedStrategy()
        strategy.hybrid_configs = {f"{name}_degree": degree for name, degree in asdict(degrees).items()}
        if rows:
            strategy.pipeline_configs = {"accumulate_steps": micro_batches, "micro_batch_size": rows}
        if configure:
            configure(strategy)
        # `fleet.init` alone would keep the first degrees that this process gave it.
        topology._HYBRID_PARALLEL_GROUP = fleet.fleet._hcg = _groups.get(degrees)
        fleet.init(is_collective=True, strategy=strategy, log_level="ERROR")
        groups = _groups[degrees] = fleet.get_hybrid_communicate_group()
        replica = groups.get_data_parallel_rank() * degrees.sharding + groups.get_sharding_parallel_rank()
        return Position(groups.get_stage_id(), replica, groups.get_model_parallel_rank())

    def gather(self, value: Any) -> list[Any]:
        return tensors.from_all_ranks(value)

    def is_on_cpu(self) -> bool:
        return bool(paddle.get_device() == "cpu")

    def why_unsupported(self, precision: Precision) -> str | None:
        return amp.why_unsupported(precision.dtype, paddle.get_device())

    def seed_twin(self, number: int) -> None:
        paddle.seed(number)

    def seed_parallel(self, number: int) -> None:
        fleet.meta_parallel.model_parallel_random_seed(number)

    def random_state(self) -> Any:
        return paddle.get_rng_state()

    def set_random_state(self, state: Any) -> None:
        paddle.set_rng_state(state)

    def is_tensor(self, value: object) -> bool:
        return isinstance(value, paddle.Tensor)

    def as_input(self, leaf: Any) -> Any:
        return paddle.to_tensor(leaf) if is_numeric(leaf) else leaf

    def as_array(self, tensor: Tensor) -> Array:
        return tensors.as_array(tensor)

    def assign(self, tensor: Tensor, part: Array) -> None:
        tensor.set_value(paddle.to_tensor(part, tensor.dtype))

    def copy(self, tensor: Tensor) -> Tensor:
        return tensor.detach().clone() if tensor._is_initialized() else None

    def version(self, tensor: Tensor) -> int:
        return int(tensor.inplace_version)

    def on_gradient(self, tensor: Tensor, listen: Callable[[Tensor], None]) -> Undo | None:
        return None if tensor.stop_gradient else tensor.register_hook(listen).remove

    def map_leaves(self, change: Callable[[Any], Any], nest: Any) -> Any:
        return paddle.utils.map_structure(change, nest)

    def leaves(self, nest: Any) -> list[Any]:
        return list(paddle.utils.flatten(nest))

    def is_network(self, network: object) -> bool:
        return isinstance(network, paddle.nn.Layer)

    def layers(self, network: Any) -> dict[str, Layer]:
        layers = dict(network.named_sublayers(include_self=True))
        compiled = [each for each in layers.values() if isinstance(each.forward, StaticFunction)]
        inside = {id(part) for each in compiled for part in each.sublayers()}
        return {name: layer for name, layer in layers.items() if id(layer) not in inside}

    def parameters(self, network: Any) -> dict[str, Tensor]:
        return dict(network.named_parameters(remove_duplicate=False))

    def buffers(self, network: Any) -> dict[str, Tensor]:
        buffers = dict(network.named_buffers())
        return {name: buffers[name] for name in network.state_dict() if name in buffers} if buffers else {}

    def on_call(
        self, layer: Layer, before: Callable[[dict[Any, Any]], None], after: Callable[[Any], None]
    ) -> list[Undo]:
        return [
            layer.register_forward_pre_hook(lambda _, args: before(dict(enumerate(args)))).remove,
            layer.register_forward_post_hook(lambda _, args, result: after(result)).remove,
        ]

    def default_optimizer(self, parameters: Any, grad_clip: Any) -> Any:
        return paddle.optimizer.Momentum(0.01, parameters=parameters, grad_clip=grad_clip)

    def twin_trainer(self, network: Any, recipe: Recipe) -> Trainer:
        return TwinTrainer(network, recipe)

    def parallel_trainer(self, network: Any, recipe: Recipe, degrees: Degrees, holders: Mapping[str, int]) -> Trainer:
        is_pipeline = isinstance(network, fleet.meta_parallel.PipelineLayer)
        return (PipelineTrainer if is_pipeline else FleetTrainer)(network, recipe)

    def save(self, model: Any, optimizer: Any, folder: Path) -> None:
        paddle.save(model.state_dict(), str(folder / f"{self.rank()}.pdparams"))
        paddle.save(optimizer.state_dict(), str(folder / f"{self.rank()}.pdopt"))

    def load(self, model: Any, optimizer: Any, folder: Path) -> None:
        model.set_state_dict(paddle.load(str(folder / f"{self.rank()}.pdparams")))
        optimizer.set_state_dict(paddle.load(str(folder / f"{self.rank()}.pdopt")))

    @contextlib.contextmanager
    def as_in_a_new_process(self) -> Iterator[None]:
        # An optimizer's state goes by names such as linear_3.w_0, which count all that the process has built.
        with paddle.utils.unique_name.guard("checkpoint_"):
            yield
