"""A training step in Paddle, of the twin or under fleet."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import paddle
from paddle.distributed import fleet

from gen_tests.checks.frameworks.interface import Recipe, Trainer, call, require_mean
from gen_tests.checks.frameworks.paddle.precision import amp_for
from gen_tests.checks.frameworks.paddle.tensors import as_array, from_all_ranks


class PaddleTrainer(Trainer):
    def __init__(self, network: Any, recipe: Recipe) -> None:
        self.network = self.model = network
        self.recipe, self.amp = recipe, amp_for(recipe.precision)
        clip = None if recipe.clip_norm is None else paddle.nn.ClipGradByGlobalNorm(recipe.clip_norm)
        self.optimizer = recipe.optimizer(parameters=network.parameters(), grad_clip=clip)
        self.takes_clipping = self.optimizer._grad_clip is not None
        self.amp.prepare(network, self.optimizer)
        self.scaler = self.amp.scaler()
        self.gradients = {}
        self._names: dict[str, str] = {}
        self._record_gradients()

    def _record_gradients(self) -> None:
        update_one, update_all = self.optimizer._append_optimize_op, self.optimizer._append_optimize_multi_tensor_op

        def record(parameter: Any, gradient: Any) -> None:
            if parameter.name in self._names and gradient is not None:
                self.gradients[self._names[parameter.name]] = as_array(gradient).reshape(parameter.shape)

        def record_and_update_one(block: Any, pair: Any) -> Any:
            record(*(pair["params"] if isinstance(pair, dict) else pair))
            return update_one(block, pair)

        def record_and_update_all(block: Any, pairs: Any, **options: Any) -> Any:
            for pair in pairs["params"] if isinstance(pairs, dict) else pairs:
                record(*pair)
            return update_all(block, pairs, **options)

        self.optimizer._append_optimize_op = record_and_update_one
        self.optimizer._append_optimize_multi_tensor_op = record_and_update_all

    def step(self, inputs: Any, labels: Any) -> float:
        self.gradients = {}
        self._names = {parameter.name: name for name, parameter in self.network.named_parameters()}
        return float(as_array(self._train(inputs, labels)).item())

    def forward(self, inputs: Any, labels: Any) -> Any:
        with self.amp.forward():
            return self.recipe.loss(call(self.model, inputs), labels)

    def _train(self, inputs: Any, labels: Any) -> Any:
        loss = self.forward(inputs, labels)
        require_mean(loss)
        self.scaler.scale(loss).backward()
        self._before_update()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.clear_grad()
        return loss

    def _before_update(self) -> None:
        pass

    @contextlib.contextmanager
    def overflowing(self, among: Iterable[str]) -> Iterator[None]:
        parameters = dict(self.network.named_parameters())
        # No collective carries a split weight's gradient to the other mp ranks: only the scaler can tell them.
        victims = sorted((parameters[name] for name in among), key=lambda each: not each.is_distributed)[:1]
        with contextlib.ExitStack() as hooks:
            for victim in victims:
                hooks.callback(victim.register_hook(lambda gradient: paddle.full_like(gradient, float("inf"))).remove)
            yield

    def loss_scale(self) -> float:
        return float(self.scaler._scale) if self.scaler.is_enable() else 1.0

    def has_plain_updates(self) -> bool:
        return isinstance(self.optimizer, paddle.optimizer.SGD | paddle.optimizer.Momentum)


class TwinTrainer(PaddleTrainer):
    def _before_update(self) -> None:
        if self.recipe.clip_norm is not None:
            clipped = [each for each in self.network.parameters() if each.grad is not None and each.need_clip]
            self.unclipped_norm = float(np.linalg.norm([np.linalg.norm(as_array(each.grad)) for each in clipped]))


class FleetTrainer(PaddleTrainer):
    def __init__(self, network: Any, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self.model = fleet.distributed_model(network)
        self.optimizer = fleet.distributed_optimizer(self.optimizer)
        self.scaler = fleet.distributed_scaler(self.scaler)

    def step(self, inputs: Any, labels: Any) -> float:
        loss = super().step(inputs, labels)
        if hasattr(getattr(self.optimizer, "_inner_opt", None), "_slice_params"):
            self._join_slices()
        return loss

    def _join_slices(self) -> None:
        """With split_param, each sharding rank updates a flat slice of a parameter, and the last may be padded."""
        by_rank = from_all_ranks(self.gradients, fleet.get_hybrid_communicate_group().get_sharding_parallel_group())
        self.gradients = {}
        for name, parameter in self.network.named_parameters():
            if slices := [theirs[name].ravel() for theirs in by_rank if name in theirs]:
                self.gradients[name] = np.concatenate(slices)[: math.prod(parameter.shape)].reshape(parameter.shape)


class PipelineTrainer(FleetTrainer):
    def _train(self, inputs: Any, labels: Any) -> Any:
        with self.amp.forward():
            return self.model.train_batch([inputs, labels], self.optimizer, scaler=self.scaler)

    def gradient_factor(self) -> float:
        divides_afterwards = getattr(self.model, "_delay_scale_loss", False)
        return self.loss_scale() * (self.recipe.micro_batches if divides_afterwards else 1)

    def forward_passes(self) -> list[tuple[object, str]]:
        return [(self.network, "forward")]
