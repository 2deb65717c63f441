"""This rank's part of the model: built, matched with the twin, and given the twin's first weights."""

import contextlib
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from gen_tests.base.wording import some
from gen_tests.checks.degrees import Degrees, Position
from gen_tests.checks.frameworks.interface import Framework, Recipe, first_names, raise_problems
from gen_tests.checks.model_pair import ModelPair
from gen_tests.checks.models.shares import MisfitError, Share, digest, share_for
from gen_tests.checks.models.trained import Trained
from gen_tests.checks.models.twin import Twin
from gen_tests.checks.numbers.errors import EPSILON
from gen_tests.protocol import recorder


class _AsBuilt(NamedTuple):
    """What a rank tells the others of its parameters."""

    position: Position
    problems: list[str]
    parts: list[tuple[str, Hashable, bytes]]  # the twin's name, the part, and a digest of its first values


class Parallel:
    def __init__(
        self, framework: Framework, pair: ModelPair, twin: Twin, degrees: Degrees, position: Position, seed: int
    ) -> None:
        self._framework, self._pair, self._twin = framework, pair, twin
        self._degrees, self._position = degrees, position
        pair.seed(seed)
        self.network = pair.parallel()
        if not framework.is_network(self.network):
            raise TypeError(f"parallel() returned a {type(self.network).__name__}, which is no {framework.title} model")
        self._parameters = first_names(framework.parameters(self.network))
        self.names: dict[str, str] = {}
        """The twin's name for each parameter, and for each buffer that is compared."""
        self.shares: dict[str, Share] = {}
        """By the twin's name."""
        self.integer_buffers: set[str] = set()
        problems = list(self._match_parameters())
        self._digests = {own: digest(framework.as_array(self._parameters[own])) for own in self.names}
        parts = [(*self._part_of(own), first) for own, first in self._digests.items()]
        self._everyone: list[_AsBuilt] = framework.gather(_AsBuilt(position, problems, parts))
        self.split_among_mp = self._split_among_mp()
        """The twin's parameters of which tensor-parallel ranks hold different parts."""
        by_rank = [each.problems for each in self._everyone]
        raise_problems(by_rank if any(by_rank) else [list(self._unheld())], None, ValueError)
        self._match_buffers()

    def take_twins_weights(self) -> None:
        """A replica that was built with other values than the first keeps them, for the framework to broadcast over."""
        firsts: dict[tuple[str, Hashable], tuple[int, bytes]] = {}
        for rank, theirs in enumerate(self._everyone):
            for source, part, values in theirs.parts:
                firsts.setdefault((source, part), (rank, values))
        for own, parameter in self._parameters.items():
            first_rank, first_values = firsts[self._part_of(own)]
            if first_rank == self._framework.rank() or first_values == self._digests[own]:
                share = self.shares[self.names[own]]
                self._framework.assign(parameter, share.of(self._twin.first_weights[share.source]))

    def wrapped(self, recipe: Recipe) -> Trained:
        holders = self._holders()
        copies = {own: holders[self._part_of(own)] for own in self._parameters}
        trainer = self._framework.parallel_trainer(self.network, recipe, self._degrees, copies)
        return Trained(self._framework, self.network, trainer, self.names)

    def storage_epsilons(self) -> dict[str, float]:
        """The rounding of each weight as it is stored, which AMP may have changed."""
        dtypes = {self.names[own]: self._framework.dtype_name(each) for own, each in self._parameters.items()}
        return {name: EPSILON.get(dtype, EPSILON["float32"]) for name, dtype in dtypes.items()}

    def _part_of(self, own: str) -> tuple[str, Hashable]:
        share = self.shares[self.names[own]]
        return share.source, share.part

    def _holders(self) -> Counter[tuple[str, Hashable]]:
        return Counter((source, part) for each in self._everyone for source, part, _ in each.parts)

    def _match_parameters(self) -> Iterator[str]:
        names = {own: self._pair.twin_name(own) for own in self._parameters}
        uses = Counter(names.values())
        for own, name in names.items():
            if self._twin.first_name.get(name) not in self._twin.first_weights:
                yield f"the twin has no parameter {name}; name them alike, or pass twin_name"
            elif uses[name] > 1:
                yield f"twin_name gives the name {name} to {uses[name]} parameters"
            else:
                try:
                    self._match(own, name, self._parameters[own])
                except MisfitError as error:
                    yield str(error)

    def _match_buffers(self) -> None:
        """One model may well have a buffer that the other lacks, so that is no mistake."""
        buffers = first_names(self._framework.buffers(self.network))
        for own, buffer in buffers.items():
            name = own
            with contextlib.suppress(Exception):  # It may know only the parameters' names.
                name = self._pair.twin_name(own)
            if self._twin.first_name.get(name) in self._twin.first_buffers and name not in self.shares:
                with contextlib.suppress(MisfitError):
                    self._match(own, name, buffer)
                if "float" not in self._framework.dtype_name(buffer).lower():
                    self.integer_buffers.add(name)
        if unmatched := [own for own in buffers if own not in self.names]:
            recorder.note(f"buffers not compared, for want of their like in the twin: {some(unmatched, 3)}")

    def _match(self, own: str, name: str, tensor: Any) -> None:
        source = self._twin.first_name[name]
        whole = self._twin.first_weights.get(source, self._twin.first_buffers.get(source))
        assert whole is not None
        shard, mp_rank, mp = self._framework.shard(tensor), self._position.mp_rank, self._degrees.mp
        self.shares[name] = share_for(
            name, source, whole.shape, tuple(tensor.shape), shard, self._pair.share, mp_rank, mp
        )
        self.names[own] = name

    def _unheld(self) -> Iterator[str]:
        held = {source for source, _ in self._holders()}
        yield from (f"no rank has the twin's parameter {name}" for name in self._twin.first_weights if name not in held)
        if self._degrees.mp > 1 and not self.split_among_mp:
            yield f"mp={self._degrees.mp}, but no parameter is split; build the parallel model from parallel layers"

    def _split_among_mp(self) -> set[str]:
        holders = Counter(
            (each.position._replace(mp_rank=0), source, part)
            for each in self._everyone
            for source, part in {(source, part) for source, part, _ in each.parts}
        )
        return {source for (_, source, _), count in holders.items() if count < self._degrees.mp}
