"""The parallel model and its twin, started from the same weights and compared after every step."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from gen_tests.base.wording import some
from gen_tests.checks.degrees import Position, checked_degrees
from gen_tests.checks.failure.evidence import Evidence, Findings
from gen_tests.checks.failure.message import explain
from gen_tests.checks.frameworks.choice import framework_in_use
from gen_tests.checks.frameworks.interface import Framework, Recipe, raise_problems
from gen_tests.checks.judge import Judge
from gen_tests.checks.layers.trace import Trace
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models import batches
from gen_tests.checks.models.parallel import Parallel
from gen_tests.checks.models.trained import Snapshot
from gen_tests.checks.models.twin import Twin
from gen_tests.checks.numbers.errors import Array, largest
from gen_tests.checks.replicas import Drift, Replica, drifts, replicas_of
from gen_tests.checks.tolerances import Tolerances
from gen_tests.protocol import recorder

# unittest leaves this module's frames out of a failure's traceback, and so does pytest.
__unittest = __tracebackhide__ = True


class _AfterStep(NamedTuple):
    """What a rank tells the others before it can judge its own part."""

    position: Position
    problems: list[str]
    loss: float | None
    updated: list[str]
    replicas: list[Replica]


def require_option(framework: Framework, option: str) -> None:
    if option not in framework.options_of_checks:
        raise ValueError(f"{option} is not for {framework.title} models; leave it out")


class Comparison:
    def __init__(self, pair: ModelPair, degrees: Mapping[str, int], needs_mp: bool = False) -> None:
        self.framework = framework = framework_in_use()
        self.pair, self.degrees = pair, checked_degrees(degrees, framework.world_size(), needs_mp)
        self.step = 0
        self.remark = ""
        """For the message of a failure in the next step."""
        if pair.configure:
            require_option(framework, "configure")
        micro_batches = pair.micro_batches if self.degrees.pp > 1 else 1
        is_cut = self.degrees.replicas > 1 or self.degrees.pp > 1
        rows = batches.rows_of_a_micro_batch(framework, pair, self.degrees.replicas, micro_batches) if is_cut else 0
        self.position = framework.start(self.degrees, micro_batches, rows, pair.configure)
        self._recipe = Recipe(optimizer=pair.optimizer, loss=pair.loss, micro_batches=micro_batches)

    def first_step_in_float32(self) -> Snapshot:
        """Of a twin of its own, without clipping."""
        return Twin(self.framework, self.pair, Recipe(optimizer=self.pair.optimizer, loss=self.pair.loss)).step()

    def start(self, **recipe: Any) -> "Comparison":
        """Build both models. `recipe` has those fields of a Recipe that the check decides."""
        self._recipe = dataclasses.replace(self._recipe, **recipe)
        self.build_twin()
        self.start_parallel()
        return self

    def build_twin(self) -> None:
        self.twin = Twin(self.framework, self.pair, self._recipe)

    def start_parallel(self) -> None:
        self.build_parallel(batches.SEED, from_twin=True)
        epsilons, integers = self.parallel.storage_epsilons(), self.parallel.integer_buffers
        self.judge = Judge(self.twin.dtype, epsilons, integers, self.pair.tolerance)
        self.twin.draws_cast_weights = self.model.trainer.casts_weights
        self._tolerances = Tolerances(self.framework, self.twin, self.judge)
        self.compare()

    def build_parallel(self, seed: int, from_twin: bool) -> None:
        self.parallel = Parallel(self.framework, self.pair, self.twin, self.degrees, self.position, seed)
        if from_twin:
            self.parallel.take_twins_weights()
        self.model = self.parallel.wrapped(
            dataclasses.replace(self._recipe, loss=self.pair.parallel_loss or self.pair.loss)
        )

    def own_batch(self, step: int) -> tuple[Any, Any]:
        whole = batches.draw_batch(self.framework, self.pair, step)
        return batches.rows_of_replica(self.framework, whole, self.position.replica, self.degrees.replicas)

    def train(self, change_inputs: Callable[[Any], Any] | None = None) -> None:
        """Take one step on both sides."""
        self.step += 1
        self.twin.step()
        inputs, labels = self.own_batch(self.step)
        # Traced now, and not in a second run after a failure, since a fault may strike only once.
        with Trace(self.model) as self.trace:
            self.model.step((change_inputs(inputs) if change_inputs else inputs, labels))

    def train_with_overflow(self) -> None:
        """Take one step in which a gradient is infinite, in the twin and on `last_rank_with_loss`."""
        self.step += 1
        trained = [name for name, share in self.parallel.shares.items() if share.source in self._twins.gradients]
        self.twin.step(overflows=True)
        overflows_here = self.framework.rank() == self.last_rank_with_loss
        self.model.step(self.own_batch(self.step), trained if overflows_here else None)

    def train_and_compare(self) -> None:
        self.train()
        self.compare()

    def compare(self, problems: Iterable[str] = ()) -> None:
        """Raise on every rank if any rank differs from the twin or from its replicas, or has a problem."""
        problems, ours, buffers = list(problems), self.model.snapshot, self._buffers_to_compare()
        if self.step and not problems and not any(map(largest, self._twins.gradients.values())):
            problems.append("the twin applied no gradient, so the step compared nothing")
        own = _AfterStep(self.position, problems, ours.loss, list(ours.gradients), self._replicas(buffers))
        everyone: list[_AfterStep] = self.framework.gather(own)
        raise_problems([each.problems for each in everyone], self.step, AssertionError)
        self.last_rank_with_loss = max(rank for rank, each in enumerate(everyone) if each.loss is not None or not rank)

        peers = [each for each in everyone if each.position._replace(replica=0) == self.position._replace(replica=0)]
        losses = [each.loss for each in peers if each.loss is not None]
        loss = sum(losses) / len(losses) if losses else None
        self.judge.expect(self._twins, self.twin.model.trainer.has_plain_updates())
        observed = self.judge.observe(dataclasses.replace(ours, loss=loss, buffers=buffers), self.parallel.shares)
        one_sided = self._one_sided({name for each in peers for name in each.updated})
        findings = self._tolerances.findings(self.framework.gather((observed, one_sided)), self.step)
        drifted = drifts(each.replicas for each in everyone)
        if drifted or any(each.wrong or each.one_sided for each in findings):
            positions = [each.position for each in everyone]
            raise AssertionError(explain(self._evidence(positions, findings, drifted)))
        self.remark = ""

    @property
    def _twins(self) -> Snapshot:
        return self.twin.model.snapshot

    def _one_sided(self, updated: set[str]) -> dict[str, bool]:
        """The parameters that only one side has updated, and whether that was the twin."""
        ours, found = self.model.snapshot, {}
        for name in ours.weights:
            by_twin = self.parallel.shares[name].source in self._twins.gradients
            has_gradient = name in ours.gradients and ours.gradients[name].any()  # A reducer may fill in zeros.
            if (by_twin and name not in updated) or (has_gradient and not by_twin):
                found[name] = by_twin
        return found

    def _buffers_to_compare(self) -> dict[str, Array]:
        ours, buffers, left_out = self.model.snapshot, {}, defaultdict(list)
        for name, buffer in ours.buffers.items():
            source, part_of, _ = self.parallel.shares[name]
            is_constant, twins = source in self._twins.unchanged_buffers, self._twins.buffers.get(source)
            if is_constant and name in ours.unchanged_buffers and name in self.parallel.integer_buffers:
                continue  # Such as a rank's own offset into the vocabulary.
            if not is_constant and self._recipe.micro_batches > 1:
                left_out["each micro-batch changes them"].append(name)
            elif twins is None or part_of(twins).shape != buffer.shape:
                left_out["they have grown to another shape than the twin's"].append(name)
            else:
                buffers[name] = buffer
        for reason, names in left_out.items():
            recorder.note(f"buffers not compared, since {reason}: {some(names, 3)}")
        return buffers

    def _replicas(self, buffers: dict[str, Array]) -> list[Replica]:
        # A GPU's kernels need not repeat their bits. Data-parallel replicas still do, with one all-reduce's gradients.
        circle = None if self.framework.is_on_cpu() or not self.step else self.position._replace(replica=0)
        return replicas_of(self.model.snapshot.weights | buffers, self.parallel.shares, circle)

    def _evidence(self, positions: list[Position], findings: list[Findings], drifted: list[Drift]) -> Evidence:
        return Evidence(
            framework=self.framework,
            step=self.step,
            degrees=self.degrees,
            positions=positions,
            recipe=self._recipe,
            twin=self.twin,
            model=self.model,
            shares=self.parallel.shares,
            judge=self.judge,
            trace=self.trace if self.step else None,
            findings=findings,
            drifts=drifted,
            remark=self.remark,
        )
