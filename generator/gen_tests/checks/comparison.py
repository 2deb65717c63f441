"""The parallel model and its twin, started from the same weights and compared after every step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import paddle

from gen_tests.checks.degrees import Degrees, start_fleet, strategy_for
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.precision import Precision
from gen_tests.checks.problems import Array, from_all_ranks, largest, relative_error, require_none
from gen_tests.checks.trainer import SEED, ParallelTrainer, TwinTrainer, draw_batch, map_leaves


def least_scale(tensors: Mapping[str, Array]) -> float:
    """Some gradients are zero but for rounding (an attention key's bias), and have no scale of their own."""
    return max(map(largest, tensors.values()), default=0) / 100


def split_axis(part: Sequence[int], whole: Sequence[int], parts: int) -> int | None:
    """The axis along which `whole` was cut into equal parts, if that gives `part`."""
    cuts = [axis for axis in range(len(whole)) if whole[axis] % parts == 0 and parts > 1]
    return next(
        (axis for axis in cuts if [*whole[:axis], whole[axis] // parts, *whole[axis + 1 :]] == list(part)), None
    )


def batch_size(batch: Any) -> int:
    sizes = {leaf.shape[0] for leaf in paddle.utils.flatten(batch) if paddle.is_tensor(leaf) and leaf.ndim}
    if len(sizes) != 1:
        raise ValueError(f"the batch is cut along the first axis, where its tensors need one size, not {sorted(sizes)}")
    return int(sizes.pop())


class Comparison:
    def __init__(
        self, pair: ModelPair, degrees: Degrees, precision: Precision | None = None, clip_norm: float | None = None
    ) -> None:
        precision = precision or Precision()
        self.pair, self.degrees, self.step = pair, degrees, 0
        self.tolerance = precision.tolerance if pair.tolerance is None else pair.tolerance
        self._unsteady: dict[str, Any] = {}
        self.groups = start_fleet(degrees, self._strategy())
        self.twin = TwinTrainer(pair, precision, clip_norm)
        pair.seed(SEED)
        network = pair.parallel()
        named = [(pair.twin_name(name), parameter) for name, parameter in network.named_parameters()]
        self.parameters = dict(named)
        require_none(self._unmatched([name for name, _ in named]), error=ValueError)
        for name, parameter in self.parameters.items():
            parameter.set_value(paddle.to_tensor(self.share(name, self.twin.first_weights[name]), parameter.dtype))
        self.parallel = ParallelTrainer(pair, network, self.parameters, precision, clip_norm)

    def _strategy(self) -> Any:
        strategy = strategy_for(self.degrees)
        micro_batches = self.pair.micro_batches if self.degrees.pp > 1 else 1
        parts = self.degrees.replicas * micro_batches
        if parts > 1 or self.degrees.pp > 1:
            size = batch_size(draw_batch(self.pair, 1))
            if size % parts:
                raise ValueError(
                    f"a batch of {size} does not divide into {self.degrees.replicas} replicas "
                    f"x {micro_batches} micro-batches; draw a multiple of {parts}"
                )
            strategy.pipeline_configs = {"accumulate_steps": micro_batches, "micro_batch_size": size // parts}
        if self.pair.configure:
            self.pair.configure(strategy)
        return strategy

    def _unmatched(self, names: Sequence[str]) -> Iterator[str]:
        twin, mp = self.twin.first_weights, self.degrees.mp
        split = [name for name in names if name in twin and tuple(self.parameters[name].shape) != twin[name].shape]
        everyone = from_all_ranks((names, split))
        for name, parameter in self.parameters.items():
            if name not in twin:
                yield f"the twin has no parameter {name}; name them alike, or pass twin_name"
            elif names.count(name) > 1:
                yield f"twin_name gives the name {name} to {names.count(name)} parameters"
            elif name in split and split_axis(parameter.shape, twin[name].shape, mp) is None:
                whole = list(twin[name].shape)
                yield f"{name} has the shape {parameter.shape}, which is not the twin's {whole} cut in mp={mp}"
        for name in twin:
            if not any(name in theirs for theirs, _ in everyone):
                yield f"no rank has the twin's parameter {name}"
        if mp > 1 and not any(theirs for _, theirs in everyone):
            yield f"mp={mp}, but no parameter is split; build the parallel model from fleet's parallel layers"

    def share(self, name: str, whole: Array) -> Array:
        """This rank's part of one of the twin's weights or gradients."""
        axis = split_axis(self.parameters[name].shape, whole.shape, self.degrees.mp)
        return whole if axis is None else np.split(whole, self.degrees.mp, axis)[self.groups.get_model_parallel_rank()]

    def own_batch(self, step: int) -> tuple[Any, Any]:
        """This replica's rows of the batch."""
        replicas = self.degrees.replicas
        replica = (
            self.groups.get_data_parallel_rank() * self.degrees.sharding + self.groups.get_sharding_parallel_rank()
        )

        def rows(leaf: Any) -> Any:
            is_cut = replicas > 1 and paddle.is_tensor(leaf) and leaf.ndim
            return paddle.split(leaf, replicas)[replica].clone() if is_cut else leaf

        inputs, labels = map_leaves(rows, draw_batch(self.pair, step))
        return inputs, labels

    def train(self, change_inputs: Callable[[Any], Any] | None = None) -> Iterator[str]:
        """Take one step on both sides, and return the differences for `require_none`."""
        self.step += 1
        expected = self.twin.step(*draw_batch(self.pair, self.step))
        self._mark_unsteady()
        inputs, labels = self.own_batch(self.step)
        loss = self.parallel.step(change_inputs(inputs) if change_inputs else inputs, labels)
        place = (self.groups.get_model_parallel_rank(), self.groups.get_stage_id())
        everyone = from_all_ranks((place, loss, list(self.parallel.gradients)))
        mean_loss = float(np.mean([theirs for where, theirs, _ in everyone if where == place]))
        updated = {name for where, _, names in everyone if where == place for name in names}
        return self._differences(mean_loss, expected, updated)

    def train_and_compare(self) -> None:
        require_none(self.train(), self.step)

    def _differences(self, loss: float, expected: float, updated: set[str]) -> Iterator[str]:
        if not any(map(largest, self.twin.gradients.values())):
            yield "the twin applied no gradient, so the step compared nothing"
        yield from self._judge("loss", relative_error(np.array(loss), np.array(expected)))
        for name in self.parameters:
            if name in self.twin.gradients and name not in updated:
                yield f"the twin updated {name}, but the parallel model did not"
            elif name in self.parallel.gradients and name not in self.twin.gradients:
                yield f"the parallel model updated {name}, but the twin did not"
        yield from self._compare("gradient of", self.parallel.gradients, self.twin.gradients)
        twin_weights = self.twin.weights()
        weights = {
            name: np.where(self._unsteady.get(name, False), self.share(name, twin_weights[name]), weight)
            for name, weight in self.parallel.weights().items()
        }
        yield from self._compare("weight", weights, twin_weights)

    def _mark_unsteady(self) -> None:
        """Adam and its kind divide a gradient by its size, so rounding steers the weights whose gradient is tiny."""
        if isinstance(self.twin.optimizer, paddle.optimizer.SGD | paddle.optimizer.Momentum):
            return
        floor = least_scale(self.twin.gradients)
        for name, whole in self.twin.gradients.items():
            if name in self.parameters:
                gradient = self.share(name, whole)
                is_tiny = np.abs(gradient) < self.tolerance**0.5 * max(largest(gradient), floor)
                self._unsteady[name] = is_tiny | self._unsteady.get(name, False)

    def errors(self, actual: Mapping[str, Array], twins: Mapping[str, Array]) -> dict[str, float]:
        """The error of each tensor that both sides have."""
        floor = least_scale(twins)
        return {
            name: relative_error(array, self.share(name, twins[name]), floor)
            for name, array in actual.items()
            if name in twins
        }

    def _compare(self, title: str, actual: Mapping[str, Array], twins: Mapping[str, Array]) -> Iterator[str]:
        for name, error in self.errors(actual, twins).items():
            yield from self._judge(f"{title} {name}", error)

    def _judge(self, tensor: str, error: float) -> Iterator[str]:
        if not error <= self.tolerance:  # NaN too.
            yield f"{tensor} differs from the twin's: error {error:.1e}, tolerance {self.tolerance:.1e}"
