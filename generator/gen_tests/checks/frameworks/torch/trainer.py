"""A training step in PyTorch, which leaves the loop to its users: of the twin, of a wrapped model, of a pipeline."""

import contextlib
import inspect
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from unittest import mock

import torch
import torch.distributed as dist
from torch.utils._pytree import tree_map_only

from gen_tests.checks.frameworks.interface import Recipe, Trainer, as_arguments, call, first_names, require_mean
from gen_tests.checks.frameworks.torch import networks
from gen_tests.checks.frameworks.torch.tensors import as_array, local, own_device, reduced_gradient


class TwinTrainer(Trainer):
    def __init__(self, network: Any, recipe: Recipe) -> None:
        self.network, self.recipe, self.device = network, recipe, own_device()
        modules = networks.modules_of(network)
        self.model = modules[0] if len(modules) == 1 else torch.nn.ModuleList(modules)
        parameters = list(self._parameters().values())
        takes = inspect.signature(recipe.optimizer).parameters
        if "parameters" in takes:  # As for Paddle. PyTorch's optimizers do not clip.
            self.optimizer = recipe.optimizer(parameters=parameters, **dict.fromkeys(takes.keys() & {"grad_clip"}))
        else:
            self.optimizer = recipe.optimizer(parameters)
        self.gradients = {}
        self._scale = float(recipe.precision.loss_scale)

    def step(self, inputs: Any, labels: Any) -> float | None:
        loss = self._forward_and_backward(inputs, labels)
        parameters = {name: each for name, each in self._parameters().items() if each.grad is not None}
        for parameter in parameters.values():
            parameter.grad = reduced_gradient(parameter)
        self.gradients = {}
        if self._unscale([local(each.grad) for each in parameters.values()]):
            if self.recipe.clip_norm is not None:
                self._clip(parameters, self.recipe.clip_norm)
            held = {id(each) for group in self.optimizer.param_groups for each in group["params"]}
            self.gradients = {name: as_array(each.grad) for name, each in parameters.items() if id(each) in held}
            self.optimizer.step()
        self.model.zero_grad()
        return loss

    def forward(self, inputs: Any, labels: Any) -> Any:
        with self._autocast():
            model = self._with_half_weights if self.recipe.casts_weights else self.model
            return self.recipe.loss(call(model, inputs), labels)

    def _with_half_weights(self, *args: Any, **kwargs: Any) -> Any:
        dtype = getattr(torch, self.recipe.precision.dtype)
        weights = dict(self.model.named_parameters())
        weights, args, kwargs = tree_map_only(
            torch.Tensor, lambda each: each.to(dtype) if each.is_floating_point() else each, (weights, args, kwargs)
        )
        return torch.func.functional_call(self.model, weights, args, kwargs)

    def _forward_and_backward(self, inputs: Any, labels: Any) -> float | None:
        loss = self.forward(inputs, labels)
        require_mean(loss)
        torch.autograd.backward(self._scaled(loss))
        return float(as_array(loss).item())

    def _parameters(self) -> dict[str, Any]:
        return first_names(networks.named_parameters(self.network))

    def _autocast(self) -> contextlib.AbstractContextManager[object]:
        if not self.recipe.precision.level:
            return contextlib.nullcontext()
        dtype = getattr(torch, self.recipe.precision.dtype)
        autocast: contextlib.AbstractContextManager[object] = torch.autocast(
            self.device.type, dtype, cache_enabled=False
        )
        return autocast

    def _scaled(self, loss: torch.Tensor) -> torch.Tensor:
        return loss.float() * self._scale if self.recipe.precision.level else loss

    def _unscale(self, gradients: list[torch.Tensor]) -> bool:
        """Return whether to take the step. GradScaler would not tell the other stages of an overflow."""
        if not self.recipe.precision.level:
            return True
        for gradient in gradients:
            gradient.div_(self._scale)
        overflows = torch.zeros((), device=self.device) + sum(~each.to_dense().isfinite().all() for each in gradients)
        if self._summed(overflows) == 0:
            return True
        if self.recipe.precision.has_dynamic_scale:
            self._scale /= 2
        return False

    def _summed(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor

    def _clip(self, parameters: Mapping[str, Any], clip_norm: float) -> None:
        self.unclipped_norm = float(torch.nn.utils.clip_grad_norm_(parameters.values(), clip_norm))

    @contextlib.contextmanager
    def overflowing(self, among: Iterable[str]) -> Iterator[None]:
        # A hook on a parameter would miss FSDP, whose gradients go to a gathered copy.
        with mock.patch.object(self, "_scaled", lambda loss: loss * math.inf):
            yield

    def loss_scale(self) -> float:
        return self._scale

    def has_plain_updates(self) -> bool:
        return isinstance(self.optimizer, torch.optim.SGD)


class ParallelTrainer(TwinTrainer):
    def __init__(self, network: Any, recipe: Recipe, holders: Mapping[str, int]) -> None:
        super().__init__(network, recipe)
        self._holders = holders
        self.casts_weights = bool(recipe.precision.level) and networks.has_half_weights(network)

    def _summed(self, tensor: torch.Tensor) -> torch.Tensor:
        dist.all_reduce(tensor)
        return tensor

    def _clip(self, parameters: Mapping[str, Any], clip_norm: float) -> None:
        if self.recipe.clip:
            self.recipe.clip(list(self._parameters().values()), clip_norm)
            return
        # clip_grad_norm_ knows nothing of other stages, or of weights that were split by hand.
        gradients = {name: local(each.grad) for name, each in parameters.items()}
        squares = sum(each.double().square().sum() / self._holders[name] for name, each in gradients.items())
        norm = self._summed(torch.zeros((), dtype=torch.float64, device=self.device) + squares).sqrt()
        for gradient in gradients.values():
            gradient.mul_(min(1.0, clip_norm / (float(norm) + 1e-6)))  # The 1e-6 is clip_grad_norm_'s.


class PipelineTrainer(ParallelTrainer):
    """Its network is a schedule."""

    def _forward_and_backward(self, inputs: Any, labels: Any) -> float | None:
        schedule, stages = self.network, networks.stages_of(self.network)
        args, kwargs = as_arguments(inputs)
        losses: list[torch.Tensor] = []
        own_loss = schedule._loss_fn

        def scaled_loss(*given: Any, **named: Any) -> torch.Tensor:
            loss = own_loss(*given, **named)
            require_mean(loss)
            losses.append(local(loss).clone())
            return self._scaled(loss)

        is_first, is_last = any(each.is_first for each in stages), any(each.is_last for each in stages)
        with mock.patch.object(schedule, "_loss_fn", scaled_loss), self._autocast():
            schedule.step(*(args if is_first else ()), target=labels if is_last else None, **kwargs)
        # The first step begins with a trial run, to learn the shapes.
        own = [float(each) for each in losses[-self.recipe.micro_batches :]]
        return sum(own) / (len(own) if schedule.scale_grads else 1) if own else None

    def gradient_factor(self) -> float:
        return self.loss_scale() * (self.recipe.micro_batches if self.network.scale_grads else 1)

    def forward_passes(self) -> list[tuple[object, str]]:
        return [(stage, "forward_one_chunk") for stage in networks.stages_of(self.network)]
