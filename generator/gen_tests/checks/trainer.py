"""Train one model, the twin or the parallel one, and keep the gradients that its optimizer applies."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import paddle
from paddle.distributed import fleet

from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.precision import Precision
from gen_tests.checks.problems import Array, as_array

SEED = 2024


def draw_batch(pair: ModelPair, step: int) -> tuple[Any, Any]:
    """The same on every rank, with arrays made into tensors."""
    batch = pair.batch(np.random.default_rng([SEED, step]))
    if not isinstance(batch, tuple | list) or len(batch) != 2:
        raise TypeError("batch must return two things, (inputs, labels)")
    inputs, labels = map_leaves(lambda leaf: paddle.to_tensor(leaf) if is_numeric(leaf) else leaf, batch)
    return inputs, labels


def is_numeric(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray) and leaf.dtype.kind in "biufc"


def map_leaves(change: Callable[..., Any], *nests: Any) -> Any:
    return paddle.utils.map_structure(change, *nests)


def call(network: Any, inputs: Any) -> Any:
    if isinstance(inputs, dict):
        return network(**inputs)
    return network(*inputs) if isinstance(inputs, tuple) else network(inputs)


class Trainer:
    def __init__(
        self,
        pair: ModelPair,
        network: Any,
        parameters: Mapping[str, Any],
        precision: Precision,
        clip_norm: float | None,
    ) -> None:
        self.network = self.model = network
        self.parameters = parameters
        self.precision = precision
        self.loss = pair.loss
        self.gradients: dict[str, Array] = {}
        """What the last step applied: after communication, unscaling and clipping. A sharded rank applies a part."""
        clip = None if clip_norm is None else paddle.nn.ClipGradByGlobalNorm(clip_norm)
        self.optimizer = pair.optimizer(parameters=network.parameters(), grad_clip=clip)
        precision.prepare(network, self.optimizer)
        self.scaler = precision.scaler()
        self._record_gradients()

    def _record_gradients(self) -> None:
        names = {parameter.name: name for name, parameter in self.parameters.items()}
        update = self.optimizer._append_optimize_op

        def record_and_update(block: Any, pair: Any) -> Any:
            parameter, gradient = pair["params"] if isinstance(pair, dict) else pair
            if parameter.name in names:
                self.gradients[names[parameter.name]] = as_array(gradient).reshape(parameter.shape)
            return update(block, pair)

        self.optimizer._append_optimize_op = record_and_update

    def weights(self) -> dict[str, Array]:
        return {name: as_array(parameter) for name, parameter in self.parameters.items()}

    def step(self, inputs: Any, labels: Any) -> float:
        self.gradients = {}
        return float(as_array(self._train(inputs, labels)).item())

    def _train(self, inputs: Any, labels: Any) -> Any:
        with self.precision.forward():
            loss = self.loss(call(self.model, inputs), labels)
        if loss.size != 1:
            raise ValueError(f"the loss has the shape {loss.shape}; return its mean")
        self.scaler.scale(loss).backward()
        self._before_update()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.clear_grad()
        return loss

    def _before_update(self) -> None:
        pass


class TwinTrainer(Trainer):
    unclipped_norm = 0.0

    def __init__(self, pair: ModelPair, precision: Precision, clip_norm: float | None = None) -> None:
        paddle.seed(SEED)
        network = pair.twin()
        self.first_weights = {name: as_array(parameter) for name, parameter in network.named_parameters()}
        super().__init__(pair, network, dict(network.named_parameters()), precision, clip_norm)

    def _before_update(self) -> None:
        clipped = [each for each in self.parameters.values() if each.grad is not None and each.need_clip]
        self.unclipped_norm = float(np.linalg.norm([np.linalg.norm(as_array(each.grad)) for each in clipped]))


class ParallelTrainer(Trainer):
    def __init__(
        self,
        pair: ModelPair,
        network: Any,
        parameters: Mapping[str, Any],
        precision: Precision,
        clip_norm: float | None,
    ) -> None:
        super().__init__(pair, network, parameters, precision, clip_norm)
        self.loss = pair.parallel_loss or pair.loss
        self.model = fleet.distributed_model(network)
        self.optimizer = fleet.distributed_optimizer(self.optimizer)
        self.scaler = fleet.distributed_scaler(self.scaler)

    def _train(self, inputs: Any, labels: Any) -> Any:
        if not isinstance(self.network, fleet.meta_parallel.PipelineLayer):
            return super()._train(inputs, labels)
        with self.precision.forward():
            return self.model.train_batch([inputs, labels], self.optimizer, scaler=self.scaler)
