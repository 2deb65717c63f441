"""The whole model in one process. It needs no other rank, so its steps can be taken again."""

import contextlib
import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from gen_tests.checks.frameworks.interface import Framework, Recipe, first_names
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models.batches import SEED, draw_batch
from gen_tests.checks.models.trained import Snapshot, Trained
from gen_tests.checks.numbers.errors import EPSILON
from gen_tests.checks.numbers.noise import perturbed

# Fleet and PyTorch add this to the norm by which they divide. Plain Paddle does not, and both ways are right.
_CLIPPING_GUARD = 1e-6


class _Step(NamedTuple):
    random_state: Any
    overflowing: list[str] | None


class Twin:
    def __init__(self, framework: Framework, pair: ModelPair, recipe: Recipe) -> None:
        self._framework, self._pair, self._recipe = framework, pair, recipe
        self._steps: list[_Step] = []
        self.draws_cast_weights = False
        """So that they have the noise of a parallel model that rounds more than the twin does."""
        network = self._build()
        if not framework.is_network(network):
            raise TypeError(f"twin() returned a {type(network).__name__}, which is no {framework.title} model")
        parameters, buffers = framework.parameters(network), framework.buffers(network)
        distinct = first_names(parameters) | first_names(buffers)
        names = {id(tensor): name for name, tensor in distinct.items()}
        self.first_name = {alias: names[id(tensor)] for alias, tensor in (parameters | buffers).items()}
        """For each name of a parameter or buffer, the one that it goes by. They differ where tensors are tied."""
        self.first_weights = {name: framework.as_array(each) for name, each in distinct.items() if name in parameters}
        self.first_buffers = {name: framework.as_array(each) for name, each in distinct.items() if name in buffers}
        dtypes = {recipe.precision.dtype, *map(framework.dtype_name, parameters.values())}
        self.dtype = max(dtypes & EPSILON.keys(), key=EPSILON.__getitem__)
        """The coarsest in which it computes."""
        self.model = self._trained(network, recipe)

    def step(self, overflows: bool = False) -> Snapshot:
        """It draws the random numbers that the parallel model is about to draw."""
        overflowing = list(self.model.snapshot.gradients) if overflows else None
        self._steps.append(_Step(self._framework.random_state(), overflowing))
        return self.catch_up(self.model)

    def another(self, draw: int | None = None) -> Trained:
        """A new model before its first step. With the number of a draw of noise, it is perturbed."""
        weights, recipe = self.first_weights, self._recipe
        if draw is not None:
            weights = perturbed(weights, self.dtype, draw)
            recipe = replace(recipe, casts_weights=self.draws_cast_weights)
            if recipe.clip_norm and (norm := self.model.trainer.unclipped_norm) > recipe.clip_norm:
                recipe = replace(recipe, clip_norm=recipe.clip_norm * (norm / (norm + _CLIPPING_GUARD)) ** (-1) ** draw)
        with self._random_state_kept():
            network = self._build()
        in_use = set(map(id, self._framework.parameters(self.model.network).values()))
        if in_use.intersection(map(id, self._framework.parameters(network).values())):
            network = copy.deepcopy(network)  # twin() returns one model again and again
        tensors = self._framework.parameters(network) | self._framework.buffers(network)
        for name, array in {**weights, **self.first_buffers}.items():
            if name in tensors and tuple(tensors[name].shape) == array.shape:
                self._framework.assign(tensors[name], array)
        return self._trained(network, recipe)

    def catch_up(self, model: Trained, but_for: int = 0) -> Snapshot:
        """Have a model take the twin's steps that it has not taken yet, but for the last few."""
        with self._random_state_kept():
            for step in self._steps[model.steps : len(self._steps) - but_for]:
                self._framework.set_random_state(step.random_state)
                model.step(draw_batch(self._framework, self._pair, model.steps + 1), step.overflowing)
        return model.snapshot

    def _build(self) -> Any:
        self._framework.seed_twin(SEED)
        return self._pair.twin()

    def _trained(self, network: Any, recipe: Recipe) -> Trained:
        names = {name: name for name in self.first_name.values()}
        return Trained(self._framework, network, self._framework.twin_trainer(network, recipe), names)

    @contextlib.contextmanager
    def _random_state_kept(self) -> Iterator[None]:
        state = self._framework.random_state()
        try:
            yield
        finally:
            self._framework.set_random_state(state)
